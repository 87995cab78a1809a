// Runs a SavedModel at several batch sizes, and prints its first output. The
// model's last input takes floats, and any others have defaults.

#include <treadle/CAPI/Graph.h>

#include <stdio.h>
#include <stdlib.h>

static void check(TreadleStatus *status) {
  if (status) {
    fprintf(stderr, "%s\n", treadleStatusGetMessage(status));
    exit(1);
  }
}

static size_t countElements(TreadleTensorType type) {
  size_t count = 1;
  for (int axis = 0; axis < type.rank; ++axis)
    count *= type.dimensions[axis];
  return count;
}

static TreadleTensor *makeBatch(TreadlePlatform *platform,
                                const TreadleGraphPort *input, int64_t batch) {
  int64_t sizes[64];
  for (int axis = 0; axis < input->rank; ++axis)
    sizes[axis] = input->sizes[axis] < 0 ? batch : input->sizes[axis];
  TreadleTensorType type = {TreadleF32, input->rank, sizes, NULL};
  size_t count = countElements(type);
  float *data = malloc(count * sizeof(float));
  for (size_t i = 0; i < count; ++i)
    data[i] = (float)(i % 17) / 7 - 1;
  TreadleTensor *tensor;
  check(treadleTensorUpload(platform, -1, &type, data, NULL, &tensor));
  free(data);
  return tensor;
}

static void print(const char *name, TreadleTensor *tensor) {
  size_t count = countElements(treadleTensorGetType(tensor));
  float *data = malloc(count * sizeof(float));
  check(treadleTensorDownload(tensor, data, count * sizeof(float)));
  printf("%s:", name);
  for (size_t i = 0; i < count; ++i)
    printf(" %.9g", data[i]);
  printf("\n");
  free(data);
}

int main(int argc, char **argv) {
  TreadlePlatform *platform;
  check(treadlePlatformCreate("cpu", NULL, &platform));

  TreadleGraph *graph;
  TreadleGraphOptions options = {.path = argc > 1 ? argv[1] : "model"};
  check(treadleGraphImport(platform, NULL, 0, &options, &graph));
  size_t last = 0;
  while (treadleGraphGetInput(graph, last + 1))
    ++last;
  TreadleTensor **feeds = calloc(last + 1, sizeof(TreadleTensor *));

  for (int64_t batch = 1; batch < 10; batch *= 3) {
    feeds[last] = makeBatch(platform, treadleGraphGetInput(graph, last), batch);
    TreadleGraphResults *results;
    TreadleEvent *done;
    check(treadleGraphLaunch(graph, last + 1, feeds, NULL, &results, &done));
    check(treadleEventWait(done));
    TreadleTensor *y = treadleGraphResultsGetTensor(results, 0);
    print(treadleGraphResultsGetName(results, 0), y);

    treadleTensorDestroy(y);
    treadleEventDestroy(done);
    treadleGraphResultsDestroy(results);
    treadleTensorDestroy(feeds[last]);
  }
  free(feeds);
  treadleGraphDestroy(graph);
  treadlePlatformDestroy(platform);
}
