//===- TraceText.cpp - The words that every form of a trace uses ----------===//

#include "Runtime/TraceText.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

#include <algorithm>
#include <bit>

using namespace treadle;

/// Returns the length in bytes of the first character, or 0 if it is a control
/// character or is not valid UTF-8.
static size_t measurePlainCharacter(absl::string_view text) {
  auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80)
    return absl::ascii_isprint(lead);
  size_t size = std::countl_one(lead);
  if (size < 2 || size > 4 || size > text.size())
    return 0;
  uint32_t code = lead & (0x7f >> size);
  for (char next : text.substr(1, size - 1)) {
    if ((next & 0xc0) != 0x80)
      return 0;
    code = code << 6 | (next & 0x3f);
  }
  constexpr uint32_t kMinCodeOfSize[] = {0, 0, 0xa0, 0x800, 0x10000};
  bool isSurrogate = code >= 0xd800 && code < 0xe000;
  return code >= kMinCodeOfSize[size] && code <= 0x10ffff && !isSurrogate ? size
                                                                          : 0;
}

std::string trace::toPlainText(absl::string_view text) {
  std::string plain;
  while (!text.empty()) {
    size_t size = measurePlainCharacter(text);
    if (size == 0)
      absl::StrAppendFormat(&plain, "\\%02X", static_cast<uint8_t>(text[0]));
    else
      plain.append(text.data(), size);
    text.remove_prefix(std::max<size_t>(size, 1));
  }
  return plain;
}

const char *trace::getKindName(Kind kind) {
  static constexpr const char *kNames[] = {"run", "kernel", "call", "transfer",
                                           "wait"};
  return kNames[static_cast<int>(kind)];
}

std::map<int64_t, std::string> trace::nameTracks(const Recording &recording) {
  std::map<int64_t, std::string> names;
  for (const Recording::Interval &interval : recording.intervals)
    if (std::string &device = names[interval.track]; device.empty())
      device = interval.activity->device;
  for (auto &[track, name] : names)
    name = track < 0
               ? absl::StrCat("thread ", -track)
               : absl::StrCat(name, name.empty() ? "" : ", ", "stream ", track);
  return names;
}
