// Answers each line of its input, greedily, until the context is full.
//
//   chat WEIGHTS [MOST_TOKENS_IN_AN_ANSWER]

#include "model.h"
#include "tokenizer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The program's arguments, apart from the weights, and its results.
enum { kTokens, kStart, kKeys, kValues, kArguments };
enum { kLogits, kNewKeys, kNewValues, kResults };
enum { kContext = MODEL_IN_TOKENS_MAX_0 };

static TreadlePlatform *platform;
static TreadleProgram *program;
static TreadleTensor *arguments[kArguments];
// The conversation, of which the cache has the first `numRead` tokens.
static int32_t tokens[kContext], numTokens, numRead;

static void fail(const char *message) {
  fprintf(stderr, "%s\n", message);
  exit(1);
}

static void check(TreadleStatus *status) {
  if (status)
    fail(treadleStatusGetMessage(status));
}

/// Replaces an argument. Null `dimensions` stand for those of its type.
static void upload(int position, const int64_t *dimensions, const void *data) {
  TreadleTensorType type =
      treadleProgramGetExecutable(program)->argumentTypes[position];
  if (dimensions)
    type.dimensions = dimensions;
  treadleTensorDestroy(arguments[position]);
  check(treadleTensorUpload(platform, -1, &type, data, NULL,
                            &arguments[position]));
}

/// Reads the tokens that are new, however many, and gives the likeliest next.
static int32_t predict(void) {
  upload(kTokens, (int64_t[]){numTokens - numRead}, tokens + numRead);
  upload(kStart, NULL, &numRead);
  // As the cache is donated, the results update it where it lies.
  bool donated[kArguments] = {[kKeys] = true, [kValues] = true};
  TreadleTensor *results[kResults];
  check(treadleProgramLaunch(program, -1, kArguments, arguments, donated,
                             kResults, results, NULL));
  treadleTensorDestroy(arguments[kKeys]);
  treadleTensorDestroy(arguments[kValues]);
  arguments[kKeys] = results[kNewKeys];
  arguments[kValues] = results[kNewValues];
  numRead = numTokens;

  static float logits[MODEL_OUT_LOGITS_ELEMENTS];
  check(treadleTensorDownload(results[kLogits], logits, sizeof logits));
  treadleTensorDestroy(results[kLogits]);
  int32_t best = 0;
  for (int32_t token = 1; token < MODEL_OUT_LOGITS_ELEMENTS; ++token)
    if (logits[token] > logits[best])
      best = token;
  return best;
}

static void append(int32_t token) {
  if (numTokens == kContext)
    fail("the conversation has filled the context");
  tokens[numTokens++] = token;
}

static void appendText(const char *text) {
  int32_t *found = calloc(strlen(text) + 1, sizeof *found);
  if (!found)
    fail("out of memory");
  for (size_t i = 0, count = tokenize(text, found); i < count; ++i)
    append(found[i]);
  free(found);
}

static void beginTurn(const char *role) {
  append(findToken("<|im_start|>"));
  appendText(role);
  appendText("\n");
}

static void endTurn(void) {
  append(findToken("<|im_end|>"));
  appendText("\n");
}

int main(int argc, char **argv) {
  long limit = argc == 3 ? strtol(argv[2], NULL, 10) : 256;
  if (argc < 2 || argc > 3 || limit < 1)
    fail("usage: chat WEIGHTS [MOST_TOKENS_IN_AN_ANSWER]");
  TreadleProgram *unbound;
  TreadleWeights *weights;
  check(treadlePlatformCreate("cpu", NULL, &platform));
  check(treadleProgramLoad(platform, &model_executable, &unbound));
  check(treadleWeightsOpen(argv[1], &weights));
  check(treadleProgramBind(unbound, weights, &program));
  treadleWeightsDestroy(weights);
  treadleProgramDestroy(unbound);

  static uint16_t zeros[MODEL_IN_KEYS_ELEMENTS];
  upload(kKeys, NULL, zeros);
  upload(kValues, NULL, zeros);
  beginTurn("system");
  appendText("You are a helpful AI assistant named SmolLM, trained by Hugging "
             "Face");
  endTurn();

  char *line = NULL;
  for (size_t size = 0; getline(&line, &size, stdin) >= 0;) {
    line[strcspn(line, "\r\n")] = 0;
    beginTurn("user");
    appendText(line);
    endTurn();
    beginTurn("assistant");
    for (long count = 0; count < limit; ++count) {
      int32_t token = predict();
      if (token == findToken("<|im_end|>"))
        break;
      fputs(getPiece(token), stdout);
      fflush(stdout);
      append(token);
    }
    endTurn();
    puts("");
    fflush(stdout);
  }

  free(line);
  for (int position = 0; position < kArguments; ++position)
    treadleTensorDestroy(arguments[position]);
  treadleProgramDestroy(program);
  treadlePlatformDestroy(platform);
}
