// Byte-level byte-pair encoding, with the vocabulary that export_chat.py
// writes.

#include <stddef.h>
#include <stdint.h>

/// Returns the token that is exactly `piece`, or -1.
int32_t findToken(const char *piece);
const char *getPiece(int32_t token);
/// Writes the tokens of `text`, at most one for each byte, and counts them. No
/// text gives a control token.
size_t tokenize(const char *text, int32_t *tokens);
