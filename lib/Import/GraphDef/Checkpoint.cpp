//===- Checkpoint.cpp - The tensors in a checkpoint of TensorFlow's -------===//

#include "Import/GraphDef/Checkpoint.h"

#include "Dialect/Treadle/IR/Signature.h"
#include "Import/GraphDef/Attributes.h"
#include "Import/GraphDef/Table.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;

namespace treadle::graph {

Expected<std::shared_ptr<llvm::MemoryBuffer>> mapModelFile(const Twine &path) {
  // Opening a pipe would wait for its writer.
  if (llvm::sys::fs::exists(path) && !llvm::sys::fs::is_regular_file(path))
    return createStringError(path + ": not a regular file");
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                          /*RequiresNullTerminator=*/false);
  if (!file)
    return createStringError(path + ": " + file.getError().message());
  return std::move(*file);
}

static bool parseEntry(StringRef bytes, google::protobuf::Message &message) {
  return bytes.size() <= INT32_MAX &&
         message.ParseFromArray(bytes.data(), bytes.size());
}

Expected<Checkpoint> Checkpoint::open(std::string prefix) {
  Checkpoint checkpoint;
  std::string path = prefix + ".index";
  checkpoint.prefix = std::move(prefix);
  if (Error error = mapModelFile(path).moveInto(checkpoint.index))
    return error;
  if (Error error =
          readTable(checkpoint.index->getBuffer()).moveInto(checkpoint.entries))
    return createStringError(path + ": " + toString(std::move(error)));
  schema::BundleHeader header;
  if (!parseEntry(checkpoint.entries.lookup(""), header) ||
      header.num_shards() < 1)
    return createStringError(path + ": the index has no valid header");
  if (header.endianness() != 0)
    return createStringError(path +
                             ": a big-endian checkpoint is not supported");
  checkpoint.numShards = header.num_shards();
  return checkpoint;
}

Error Checkpoint::refuse(StringRef key, const Twine &problem) const {
  return createStringError(prefix + ".index: '" + key + "': " + problem);
}

Expected<schema::BundleEntry> Checkpoint::findEntry(StringRef key,
                                                    StringRef name) const {
  schema::BundleEntry entry;
  if (key.empty() || !entries.contains(key))
    return refuse(name, key == name ? "the checkpoint has no such tensor"
                                    : "the checkpoint lacks one of its slices");
  if (!parseEntry(entries.lookup(key), entry))
    return refuse(name, "its entry is damaged");
  return entry;
}

Expected<StoredBytes> Checkpoint::readPlain(StringRef name,
                                            const schema::BundleEntry &entry,
                                            RankedTensorType type) {
  if (entry.shard_id() < 0 || entry.shard_id() >= numShards)
    return refuse(name, "expected a shard below " + Twine(numShards) +
                            ", but got " + Twine(entry.shard_id()));
  if (entry.offset() < 0)
    return refuse(name, "its offset is negative");
  if (entry.size() != countBytes(type))
    return refuse(name, "expected " + Twine(countBytes(type)) +
                            " bytes, as its shape says, but got " +
                            Twine(entry.size()));
  std::string path = llvm::formatv("{0}.data-{1:d5}-of-{2:d5}", prefix,
                                   entry.shard_id(), numShards);
  std::shared_ptr<llvm::MemoryBuffer> &shard = shards[entry.shard_id()];
  if (!shard) {
    if (Error error = mapModelFile(path).moveInto(shard))
      return error;
    mappedBytes += std::ssize(shard->getBuffer());
  }
  StringRef bytes = shard->getBuffer().substr(entry.offset(), entry.size());
  if (std::ssize(bytes) != entry.size())
    return createStringError(
        path + ": truncated: '" + name + "' ends at byte " +
        Twine(static_cast<uint64_t>(entry.offset()) + entry.size()) +
        ", but the file has " + Twine(shard->getBufferSize()));
  if (!matchesChecksum(bytes, entry.crc32c()))
    return createStringError(path + ": damaged: '" + name +
                             "' does not match its checksum");
  return StoredBytes{name.str(), type, bytes, shard,
                     shard->getBufferKind() ==
                         llvm::MemoryBuffer::MemoryBuffer_MMap};
}

//===----------------------------------------------------------------------===//
// Slices
//===----------------------------------------------------------------------===//

namespace {
/// A part of a tensor. As it is stored, a size of -1 is the whole dimension.
struct Box {
  bool operator==(const Box &) const = default;

  /// Fills in the whole dimensions, and says whether it is inside the shape.
  bool resolve(ArrayRef<int64_t> shape) {
    if (sizes.size() != shape.size())
      return false;
    for (auto [start, size, whole] : llvm::zip(starts, sizes, shape)) {
      size = size == -1 ? whole : size;
      if (start < 0 || size < 0 || start > whole - size)
        return false;
    }
    return true;
  }

  SmallVector<int64_t> starts, sizes;
};
} // namespace

/// A slice's key is in a code whose bytes sort as its values do. A signed
/// number begins with its length in unary, inverted if it is negative.
static void appendOrdered(std::string &key, int64_t number) {
  APInt bits(80, number, /*isSigned=*/true);
  unsigned length = llvm::divideCeil(bits.getSignificantBits(), 7);
  bits ^= APInt::getBitsSet(80, 7 * length, 8 * length);
  while (length-- > 0)
    key += static_cast<char>(bits.extractBitsAsZExtValue(8, 8 * length));
}

static std::string getSliceKey(StringRef name, const Box &box) {
  std::string key(1, '\0');
  for (char c : name) {
    key += c;
    if (c == '\0' || c == '\xff')
      key += static_cast<char>(~c);
  }
  key.append("\0\1", 2);
  // The rank is unsigned, and follows the number of its bytes.
  key += static_cast<char>(box.sizes.empty() ? 0 : 1);
  if (!box.sizes.empty())
    key += static_cast<char>(box.sizes.size());
  for (auto [start, size] : llvm::zip(box.starts, box.sizes)) {
    appendOrdered(key, start);
    appendOrdered(key, size);
  }
  return key;
}

static std::optional<Box> parseSlice(StringRef text, ArrayRef<int64_t> shape) {
  if (text.empty())
    return Box{SmallVector<int64_t>(shape.size()), llvm::to_vector(shape)};
  for (int64_t expected : shape)
    if (int64_t size = 0; text.consumeInteger(10, size) || size != expected ||
                          !text.consume_front(" "))
      return std::nullopt;
  Box box;
  for (StringRef extent : llvm::split(text, ':')) {
    int64_t &start = box.starts.emplace_back(0);
    int64_t &size = box.sizes.emplace_back(-1);
    auto [first, second] = extent.split(',');
    if (extent != "-" &&
        (first.getAsInteger(10, start) || second.getAsInteger(10, size)))
      return std::nullopt;
  }
  return box.resolve(shape) ? std::optional(box) : std::nullopt;
}

/// Calls back for each row that two boxes have in common, with its position
/// among the elements of each, and its length.
static void
forEachSharedRow(const Box &from, const Box &to,
                 function_ref<void(int64_t, int64_t, int64_t)> row) {
  Box shared;
  for (size_t axis : llvm::seq(to.sizes.size())) {
    int64_t start = std::max(from.starts[axis], to.starts[axis]);
    int64_t end = std::min(from.starts[axis] + from.sizes[axis],
                           to.starts[axis] + to.sizes[axis]);
    if (start >= end)
      return;
    shared.starts.push_back(start);
    shared.sizes.push_back(end - start);
  }
  int64_t length =
      shared.sizes.empty() ? 1 : std::exchange(shared.sizes.back(), 1);
  SmallVector<int64_t> strides = computeStrides(shared.sizes);
  for (int64_t number : llvm::seq(llvm::product_of(shared.sizes))) {
    int64_t source = 0, target = 0;
    for (auto [axis, stride] : llvm::enumerate(strides)) {
      int64_t index =
          shared.starts[axis] + number / stride % shared.sizes[axis];
      source = source * from.sizes[axis] + index - from.starts[axis];
      target = target * to.sizes[axis] + index - to.starts[axis];
    }
    row(source, target, length);
  }
}

/// Returns whether the pieces have each of the wanted elements just once.
static bool join(ArrayRef<std::pair<Box, StoredBytes>> pieces,
                 const Box &wanted, RankedTensorType type, std::string &bytes) {
  bytes.resize(countBytes(type));
  int64_t width = countBytes(type.clone(ArrayRef<int64_t>()));
  std::vector<bool> isFilled(type.getNumElements());
  int64_t numCopied = 0;
  for (const auto &[box, piece] : pieces)
    forEachSharedRow(box, wanted, [&](int64_t from, int64_t to, int64_t size) {
      std::memcpy(&bytes[to * width], piece.bytes.data() + from * width,
                  size * width);
      std::fill_n(isFilled.begin() + to, size, true);
      numCopied += size;
    });
  return numCopied == type.getNumElements() &&
         !llvm::is_contained(isFilled, false);
}

Expected<StoredBytes> Checkpoint::read(StringRef key, StringRef slice,
                                       MLIRContext &context) {
  schema::BundleEntry entry;
  if (Error error = findEntry(key, key).moveInto(entry))
    return error;
  Builder builder(&context);
  RankedTensorType type;
  if (Error error = importStaticType(builder, entry.dtype(), entry.shape())
                        .moveInto(type))
    return refuse(key, toString(std::move(error)));
  if (auto named = dyn_cast<NamedType>(type.getElementType()))
    return refuse(key, "variables of type " + named.getSpelling() +
                           " are not supported");
  std::optional<Box> wanted = parseSlice(slice, type.getShape());
  if (!wanted)
    return refuse(key, "it has no slice '" + slice + "'");

  SmallVector<std::pair<Box, schema::BundleEntry>, 1> parts;
  if (entry.slices().empty())
    parts.emplace_back(*parseSlice("", type.getShape()), entry);
  for (const schema::TensorSlice &stored : entry.slices()) {
    auto &[box, own] = parts.emplace_back();
    for (const auto &extent : stored.extent()) {
      box.starts.push_back(extent.start());
      box.sizes.push_back(extent.has_length() ? extent.length() : -1);
    }
    if (Error error = findEntry(getSliceKey(key, box), key).moveInto(own))
      return error;
    if (!box.resolve(type.getShape()))
      return refuse(key, "one of its slices is outside it");
  }
  for (const auto &[box, own] : parts)
    if (box == *wanted)
      return readPlain(key, own, type.clone(box.sizes));

  // The parts are read first, so that only real bytes can ask for memory.
  SmallVector<std::pair<Box, StoredBytes>, 1> pieces;
  type = type.clone(wanted->sizes);
  int64_t bytesRead = 0;
  for (const auto &[box, own] : parts) {
    StoredBytes &piece = pieces.emplace_back(box, StoredBytes()).second;
    if (Error error =
            readPlain(key, own, type.clone(box.sizes)).moveInto(piece))
      return error;
    if ((bytesRead += std::ssize(piece.bytes)) > mappedBytes)
      return refuse(key, "its slices have more bytes than their shards");
  }
  auto joined = std::make_shared<std::string>();
  if (bytesRead < countBytes(type) || !join(pieces, *wanted, type, *joined))
    return refuse(key, "its slices overlap or leave a gap");
  return StoredBytes{key.str(), type, *joined, joined, /*isMapped=*/false};
}

} // namespace treadle::graph
