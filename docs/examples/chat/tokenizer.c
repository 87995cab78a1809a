// Splits text into words as GPT-2 does, except that each digit stands alone and
// every character beyond ASCII counts as a letter. Within a word, it merges the
// pair that gives the lowest token, as tokens are numbered in order of merging.

#include "tokenizer.h"

#include <ctype.h>
#include <search.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static char *const kPieces[] = {
#include "vocabulary.h"
};
enum { kTokens = sizeof kPieces / sizeof *kPieces, kMaxPieceBytes = 256 };

int32_t findToken(const char *piece) {
  static bool isIndexed;
  if (!isIndexed && (isIndexed = hcreate(2 * kTokens)))
    for (intptr_t token = 0; token < kTokens; ++token)
      hsearch((ENTRY){kPieces[token], (void *)token}, ENTER);
  ENTRY *found = isIndexed ? hsearch((ENTRY){(char *)piece, NULL}, FIND) : NULL;
  return found ? (int32_t)(intptr_t)found->data : -1;
}

const char *getPiece(int32_t token) {
  return token < kTokens ? kPieces[token] : "";
}

enum Kind { kEnd, kSpace, kLetter, kDigit, kOther };

static enum Kind getKind(unsigned char c) {
  if (c >= 128 || isalpha(c))
    return kLetter;
  return !c ? kEnd : isspace(c) ? kSpace : isdigit(c) ? kDigit : kOther;
}

static size_t measureWord(const char *text) {
  static const char *const kEndings[] = {"'s", "'t",  "'re", "'ve",
                                         "'m", "'ll", "'d",  NULL};
  for (const char *const *ending = kEndings; *ending; ++ending)
    if (!strncmp(text, *ending, strlen(*ending)))
      return strlen(*ending);
  size_t length = text[0] == ' ' &&
                  (getKind(text[1]) == kLetter || getKind(text[1]) == kOther);
  enum Kind kind = getKind(text[length++]);
  while (kind != kDigit && getKind(text[length]) == kind)
    ++length;
  // The last of several spaces belongs to the next word.
  enum Kind next = getKind(text[length]);
  return length -
         (kind == kSpace && length > 1 && (next == kLetter || next == kOther));
}

static size_t mergePairs(int32_t *tokens, size_t count) {
  while (true) {
    int32_t best = kTokens;
    size_t at = 0;
    for (size_t i = 0; i + 1 < count; ++i) {
      char pair[2 * kMaxPieceBytes];
      snprintf(pair, sizeof pair, "%s%s", kPieces[tokens[i]],
               kPieces[tokens[i + 1]]);
      int32_t merged = findToken(pair);
      if (merged >= 0 && merged < best) {
        best = merged;
        at = i;
      }
    }
    if (best == kTokens)
      return count;
    tokens[at] = best;
    --count;
    memmove(tokens + at + 1, tokens + at + 2,
            (count - at - 1) * sizeof *tokens);
  }
}

size_t tokenize(const char *text, int32_t *tokens) {
  size_t count = 0;
  while (*text) {
    size_t bytes = 0;
    // A few control characters have no token, and are left out.
    for (const char *end = text + measureWord(text); text != end; ++text)
      if ((tokens[count + bytes] = findToken((char[]){*text, 0})) >= 0)
        ++bytes;
    count += mergePairs(tokens + count, bytes);
  }
  return count;
}
