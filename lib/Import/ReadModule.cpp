//===- ReadModule.cpp - From a file, as users save it, to a module --------===//

#include "Import/ReadModule.h"
#include "Import/Bytecode.h"
#include "Import/Hlo.h"
#include "Import/JaxExport.h"
#include "Import/Limits.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/SmallVectorMemoryBuffer.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using llvm::Expected;
using llvm::MemoryBuffer;
namespace fs = llvm::sys::fs;

namespace treadle {

static constexpr char kTooLarge[] = "a program must be smaller than 2 GiB";

static Expected<std::unique_ptr<MemoryBuffer>> readOpened(fs::file_t file,
                                                          StringRef name) {
  fs::file_status status;
  if (std::error_code failure = fs::status(file, status))
    return llvm::errorCodeToError(failure);
  if (status.getSize() > kMaxProgramBytes)
    return llvm::createStringError(kTooLarge);
  if (fs::is_regular_file(status))
    return errorOrToExpected(MemoryBuffer::getOpenFile(
        file, name, status.getSize(), /*RequiresNullTerminator=*/false));
  SmallVector<char, 0> contents;
  for (std::array<char, 1 << 16> chunk; contents.size() <= kMaxPipedBytes;) {
    Expected<size_t> size = fs::readNativeFile(file, chunk);
    if (!size)
      return size.takeError();
    if (*size == 0)
      return std::make_unique<llvm::SmallVectorMemoryBuffer>(
          std::move(contents), name);
    contents.append(chunk.begin(), chunk.begin() + *size);
  }
  return llvm::createStringError("a program of more than 256 MiB must be in a "
                                 "regular file");
}

Expected<std::unique_ptr<MemoryBuffer>> openProgram(StringRef path) {
  if (path == "-")
    return readOpened(fs::getStdinHandle(), "<stdin>");
  Expected<fs::file_t> file = fs::openNativeFileForRead(path);
  if (!file)
    return file.takeError();
  llvm::scope_exit close([&] { (void)fs::closeFile(*file); });
  return readOpened(*file, path);
}

/// The number of elements, if `rest` begins like `"> : tensor<3x5xi1>`.
static std::optional<uint64_t> countBooleans(StringRef rest) {
  for (StringRef token : {"\"", ">", ":", "tensor", "<"}) {
    if (!rest.consume_front(token))
      return std::nullopt;
    rest = rest.ltrim();
  }
  uint64_t count = 1;
  for (uint64_t size = 0;
       !rest.consumeInteger(10, size) && rest.consume_front("x");)
    count = llvm::SaturatingMultiply(count, size);
  return rest.starts_with("i1>") ? std::optional(count) : std::nullopt;
}

/// A long constant is printed in hexadecimal. The MLIR in JAX gives each
/// boolean a byte there, and ours expects a bit. This packs such constants in
/// place, and pads them with spaces so that no location changes.
static void packBooleanConstants(MutableArrayRef<char> text) {
  static constexpr StringRef kOpening = "dense<\"0x";
  StringRef all(text.data(), text.size());
  for (size_t start = 0;
       (start = all.find(kOpening, start)) != StringRef::npos;) {
    start += kOpening.size();
    StringRef digits = all.slice(start, all.find('"', start));
    std::optional<uint64_t> count =
        countBooleans(all.substr(start + digits.size()));
    std::string bytes;
    if (!count || *count < 2 || digits.size() % 2 != 0 ||
        digits.size() / 2 != *count || !llvm::tryGetFromHex(digits, bytes))
      continue;
    llvm::SmallVector<uint8_t> bits(llvm::divideCeil(*count, 8));
    for (auto [i, byte] : llvm::enumerate(bytes))
      bits[i / 8] |= (byte != 0) << i % 8;
    std::string packed = llvm::toHex(bits) + '"';
    packed.resize(digits.size() + 1, ' ');
    llvm::copy(packed, &text[start]);
  }
}

/// Like `prepareForParser`, and gives the platforms of a jax.export.
static std::unique_ptr<MemoryBuffer>
prepareProgram(llvm::MemoryBufferRef program, MLIRContext *context,
               SmallVectorImpl<StringRef> &platforms) {
  StringRef text = program.getBuffer(), name = program.getBufferIdentifier();
  auto refuseFile = [&](const Twine &message) {
    emitError(FileLineColLoc::get(context, name, 0, 0), message);
    return nullptr;
  };
  if (isHlo(text))
    return refuseFile("expected StableHLO, but this is XLA's HLO. To convert "
                      "it, run: python -m treadle.from_hlo INPUT OUTPUT.mlir");
  if (isJaxExport(text)) {
    Expected<JaxExport> parts = readJaxExport(text);
    if (!parts)
      return refuseFile(toString(parts.takeError()));
    program = {parts->module, name};
    platforms = parts->platforms;
  }
  if (isBytecode(program)) {
    if (llvm::Error error = checkFraming(program.getBuffer()))
      return refuseFile(toString(std::move(error)));
    return MemoryBuffer::getMemBuffer(program,
                                      /*RequiresNullTerminator=*/false);
  }
  auto refuse = [&](size_t at, const Twine &message) {
    StringRef before = text.take_front(at);
    emitError(FileLineColLoc::get(context, name, before.count('\n') + 1,
                                  at - before.rfind('\n')),
              message);
    return nullptr;
  };
  if (text.size() > kMaxProgramBytes)
    return refuse(0, kTooLarge);
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    return refuse(0, "expected UTF-8 text, but got UTF-16");
  text.consume_front("\xEF\xBB\xBF");
  if (size_t at = text.find('\0'); at != StringRef::npos)
    return refuse(at, "expected text or bytecode, but got a zero byte");
  if (std::optional<ExcessNesting> excess = findExcessNesting(text))
    return refuse(excess->position, excess->reason);
  auto copy =
      llvm::WritableMemoryBuffer::getNewUninitMemBuffer(text.size(), name);
  if (!copy)
    return refuse(0, "there is no memory to read the program into");
  llvm::copy(text, copy->getBufferStart());
  packBooleanConstants(copy->getBuffer());
  return copy;
}

std::unique_ptr<MemoryBuffer> prepareForParser(llvm::MemoryBufferRef program,
                                               MLIRContext *context) {
  SmallVector<StringRef> platforms;
  return prepareProgram(program, context, platforms);
}

OwningOpRef<ModuleOp> readModule(llvm::MemoryBufferRef program,
                                 MLIRContext *context, StringRef platform) {
  SmallVector<StringRef> platforms;
  std::unique_ptr<MemoryBuffer> buffer =
      prepareProgram(program, context, platforms);
  if (!buffer)
    return nullptr;
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(std::move(buffer), SMLoc());
  ParserConfig config(context, /*verifyAfterParse=*/false);
  guardEntries(config.getBytecodeReaderConfig());
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(sources, config);
  if (!module || failed(checkLimits(*module)))
    return nullptr;
  // Even a walk over the module's ops assumes that it has one block.
  if (module->getOperation()->getNumRegions() != 1 ||
      !module->getBodyRegion().hasOneBlock()) {
    emitError(module->getLoc(), "expected a module of one block");
    return nullptr;
  }
  if (!platform.empty() &&
      failed(fixPlatformIndex(*module, platforms, platform)))
    return nullptr;
  return module;
}

} // namespace treadle
