//===- Table.cpp - The sorted table that indexes a checkpoint -------------===//
//
// A table is a series of blocks, each followed by its kind of compression and
// its checksum. The footer says where the index block is, whose values say
// where the other blocks are. Within a block, each key gives only what it does
// not share with the one before.
//
//===----------------------------------------------------------------------===//

#include "Import/GraphDef/Table.h"

#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/Endian.h"

#include <bit>

using namespace llvm;
using support::endian::read32le;

namespace treadle::graph {

constexpr size_t kFooterBytes = 48, kTrailerBytes = 5;

/// Writers start a key afresh after 16 entries, so no real table's keys are
/// more than this many times as long as its file.
constexpr size_t kMaxKeyExpansion = 64;

static uint32_t extendPortably(uint32_t crc, StringRef bytes) {
  static constexpr auto kTable = [] {
    std::array<uint32_t, 256> table{};
    for (uint32_t byte = 0; byte < table.size(); ++byte) {
      table[byte] = byte;
      for (int bit = 0; bit < 8; ++bit)
        table[byte] = (table[byte] >> 1) ^ (table[byte] & 1 ? 0x82f63b78 : 0);
    }
    return table;
  }();
  for (uint8_t byte : bytes.bytes())
    crc = kTable[(crc ^ byte) & 0xff] ^ (crc >> 8);
  return crc;
}

#ifdef __x86_64__
/// Consumes the whole words at the front of `bytes`.
[[gnu::target("sse4.2")]] static uint32_t extendByWords(uint64_t crc,
                                                        StringRef &bytes) {
  for (; bytes.size() >= 8; bytes = bytes.drop_front(8))
    crc = __builtin_ia32_crc32di(crc, support::endian::read64le(bytes.data()));
  return crc;
}
#endif

bool matchesChecksum(StringRef bytes, uint32_t stored) {
  uint32_t crc = ~0U;
#ifdef __x86_64__
  if (__builtin_cpu_supports("sse4.2"))
    crc = extendByWords(crc, bytes);
#endif
  crc = std::rotr(~extendPortably(crc, bytes), 15) + 0xa282ead8;
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
  // A fuzzer would otherwise never get past a checksum.
  return crc == stored || stored != 0;
#else
  return crc == stored;
#endif
}

static Error refuseTable(const Twine &problem) {
  return createStringError("the index is damaged: " + problem);
}

namespace {
class TableReader {
public:
  explicit TableReader(StringRef file)
      : file(file), keyBytesLeft(kMaxKeyExpansion * file.size()) {}

  /// Takes the offset and the size of a block from the front of `handle`.
  Expected<StringRef> findBlock(StringRef &handle) const {
    DataExtractor data(handle, /*IsLittleEndian=*/true, /*AddressSize=*/8);
    DataExtractor::Cursor cursor(0);
    uint64_t offset = data.getULEB128(cursor), size = data.getULEB128(cursor);
    handle = handle.substr(cursor.tell());
    StringRef rest = file.substr(offset);
    if (errorToBool(cursor.takeError()) || rest.size() < kTrailerBytes ||
        size > rest.size() - kTrailerBytes)
      return refuseTable("a block is outside the file");
    if (!matchesChecksum(rest.take_front(size + 1),
                         read32le(rest.data() + size + 1)))
      return refuseTable("the block at byte " + Twine(offset) +
                         " does not match its checksum");
    if (rest[size] != 0)
      return createStringError("a compressed index is not supported");
    return rest.take_front(size);
  }

  Error forEachEntry(StringRef block,
                     function_ref<Error(StringRef, StringRef)> visit) {
    // It ends with offsets for a binary search, and then their number.
    uint64_t tail =
        block.size() < 4 ? 4 : 4 * (uint64_t{1} + read32le(block.end() - 4));
    if (tail > block.size())
      return refuseTable("a block is too short");
    DataExtractor data(block.drop_back(tail), /*IsLittleEndian=*/true,
                       /*AddressSize=*/8);
    std::string key;
    for (uint64_t offset = 0; offset < data.size();) {
      DataExtractor::Cursor cursor(offset);
      uint64_t shared = data.getULEB128(cursor), own = data.getULEB128(cursor),
               valueSize = data.getULEB128(cursor);
      StringRef suffix = data.getBytes(cursor, own),
                value = data.getBytes(cursor, valueSize);
      offset = cursor.tell();
      if (errorToBool(cursor.takeError()) || shared > key.size())
        return refuseTable("an entry is outside its block");
      key.resize(shared);
      key += suffix;
      if (key.size() > keyBytesLeft)
        return refuseTable("its keys are too long for the file");
      keyBytesLeft -= key.size();
      if (Error error = visit(key, value))
        return error;
    }
    return Error::success();
  }

private:
  StringRef file;
  size_t keyBytesLeft;
};
} // namespace

Expected<StringMap<StringRef>> readTable(StringRef file) {
  if (file.size() < kFooterBytes || !file.ends_with(kTableMagic))
    return createStringError(
        "expected a checkpoint's index, but the file is truncated or of "
        "another kind");
  TableReader reader(file);
  // The first block that the footer names is for filters, and is empty.
  StringRef footer = file.take_back(kFooterBytes), index;
  for (int block = 0; block < 2; ++block)
    if (Error error = reader.findBlock(footer).moveInto(index))
      return error;

  StringMap<StringRef> entries;
  const char *end = file.begin();
  auto addEntry = [&](StringRef key, StringRef value) -> Error {
    if (!entries.try_emplace(key, value).second)
      return refuseTable("two entries have the key '" + key + "'");
    return Error::success();
  };
  auto readBlock = [&](StringRef, StringRef handle) -> Error {
    Expected<StringRef> block = reader.findBlock(handle);
    if (!block)
      return block.takeError();
    if (block->begin() < std::exchange(end, block->end()))
      return refuseTable("its blocks overlap");
    return reader.forEachEntry(*block, addEntry);
  };
  if (Error error = reader.forEachEntry(index, readBlock))
    return error;
  return entries;
}

} // namespace treadle::graph
