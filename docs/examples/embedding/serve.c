#include "classify.h"

#include <stdio.h>
#include <stdlib.h>

static void check(TreadleStatus *status) {
  if (status) {
    fprintf(stderr, "%s\n", treadleStatusGetMessage(status));
    exit(1);
  }
}

int main(void) {
  TreadlePlatform *platform;
  TreadleWeights *weights;
  TreadleProgram *unbound, *program;
  check(treadlePlatformCreate("cpu", NULL, &platform));
  check(treadleProgramLoad(platform, &classify_executable, &unbound));
  check(treadleWeightsOpen("weights.npz", &weights));
  check(treadleProgramBind(unbound, weights, &program));

  float x[2][CLASSIFY_IN_X_SIZE_1] = {{1, 2, 3}, {3, 2, 1}};
  float scores[CLASSIFY_OUT_SCORES_ELEMENTS];
  int64_t xShape[2] = {2, CLASSIFY_IN_X_SIZE_1}, scoresShape[2];
  check(classify_call(program, x[0], xShape, scores, scoresShape));
  for (int64_t row = 0; row < scoresShape[0]; ++row)
    printf("%.4f %.4f\n", scores[2 * row], scores[2 * row + 1]);

  treadleProgramDestroy(program);
  treadleProgramDestroy(unbound);
  treadleWeightsDestroy(weights);
  treadlePlatformDestroy(platform);
}
