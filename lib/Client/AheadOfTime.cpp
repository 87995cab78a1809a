//===- AheadOfTime.cpp - Writes an executable for C programs --------------===//

#include "Client/AheadOfTime.h"

#include "Compiler/JIT.h"
#include "treadle/Runtime/Shape.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"

#include <dlfcn.h>

using namespace llvm;
using namespace treadle;

static constexpr StringLiteral kHeaderMark = "/* Written by treadle-compile.";

/// The placeholders are the name, the signature, the parameters and the body.
static constexpr char kHeaderTemplate[] = R"( Do not edit. */

#ifndef TREADLE_PROGRAM_{0}_H
#define TREADLE_PROGRAM_{0}_H

#include <treadle/CAPI/Runtime.h>

#if TREADLE_LATEST_ABI_VERSION < {4}
#error "{0} was compiled for version {4} of Treadle's ABI"
#endif

#ifdef __cplusplus
extern "C" {{
#endif

/* For treadleProgramLoad. */
extern const TreadleExecutable {0}_executable;

/* Runs the loaded program, and waits. Arrays are dense and row-major.
{1} */
static inline TreadleStatus *{0}_call(
    const TreadleProgram *program{2}) {{
{3}}

#ifdef __cplusplus
}
#endif

#endif
)";

static StringRef getCType(int elementType) {
  static constexpr std::pair<int, StringLiteral> kTypes[] = {
      {TreadleBool, "bool"},    {TreadleI8, "int8_t"},
      {TreadleI16, "int16_t"},  {TreadleI32, "int32_t"},
      {TreadleI64, "int64_t"},  {TreadleU8, "uint8_t"},
      {TreadleU16, "uint16_t"}, {TreadleU32, "uint32_t"},
      {TreadleU64, "uint64_t"}, {TreadleF32, "float"},
      {TreadleF64, "double"}};
  for (auto [code, name] : kTypes)
    if (code == elementType)
      return name;
  return "void";
}

static std::string writeHeader(StringRef name,
                               const TreadleExecutable &executable) {
  std::string signature, parameters, body;
  auto add = [&](StringRef role, StringRef qualifier,
                 ArrayRef<TreadleTensorType> types,
                 const TreadleShardLayout *shards) {
    body += formatv("  {0}void *{1}s[] = {{", qualifier, role);
    for (auto [number, type] : enumerate(types)) {
      std::string array = formatv("{0}{1}", role, number);
      // A sharded program declares its shards, but is called on whole arrays.
      TreadleTensorType whole = type;
      if (executable.partitions > 1)
        whole = {type.elementType, static_cast<int32_t>(shards[number].rank),
                 shards[number].dimensions, type.layout};
      signature +=
          formatv(" *   {0}: {1}\n", array, Shape::array(whole)->toString());
      parameters += formatv(",\n    {0}{1} *{2}", qualifier,
                            getCType(type.elementType), array);
      body += array + ", ";
    }
    // C has no empty arrays.
    body += "NULL};\n";
  };
  add("argument", "const ",
      ArrayRef(executable.argumentTypes, executable.numArguments),
      executable.argumentShards);
  add("result", "", ArrayRef(executable.resultTypes, executable.numResults),
      executable.resultShards);
  body += formatv(
      "  return treadleProgramCall(program, {0}, arguments, {1}, results);\n",
      executable.numArguments, executable.numResults);
  return (kHeaderMark + formatv(kHeaderTemplate, name, signature, parameters,
                                body, executable.abiVersion))
      .str();
}

static std::string findLibraryOf(const char *symbol) {
  Dl_info library{};
  dladdr(dlsym(RTLD_DEFAULT, symbol), &library);
  return library.dli_fname ? library.dli_fname : symbol;
}

static Error write(StringRef path, StringRef bytes) {
  return writeToOutput(path, [&](raw_ostream &os) {
    os << bytes;
    return Error::success();
  });
}

/// SLEEF's functions are left undefined. The runtime has them, whether it is a
/// shared library or a part of the program, so the object names neither.
static Expected<std::string> linkShared(StringRef object) {
  ErrorOr<std::string> linker = sys::findProgramByName("ld");
  if (!linker)
    return createStringError(
        "error: a shared object needs the linker 'ld' of binutils on PATH");
  SmallString<128> input, output;
  std::error_code failure = sys::fs::createTemporaryFile("treadle", "o", input);
  FileRemover removeInput(input);
  if (!failure)
    failure = sys::fs::createTemporaryFile("treadle", "so", output);
  FileRemover removeOutput(output);
  if (failure)
    return createStringError("error: cannot create a temporary file: " +
                             failure.message());
  if (Error error = write(input, object))
    return error;
  if (sys::ExecuteAndWait(*linker,
                          {*linker, "-shared", "-Bsymbolic", "-znoexecstack",
                           "-o", output, input, "--as-needed",
                           findLibraryOf("fmod"), findLibraryOf("dlopen")}))
    return createStringError("error: " + *linker + " failed");
  auto linked = MemoryBuffer::getFile(output);
  if (!linked)
    return createFileError(output, linked.getError());
  return (*linked)->getBuffer().str();
}

static bool isIdentifierPart(char c) { return isAlnum(c) || c == '_'; }

static Error chooseNames(AheadOfTimeOptions &files) {
  bool isFile = files.output != "-" && (!sys::fs::exists(files.output) ||
                                        sys::fs::is_regular_file(files.output));
  if (files.name.empty()) {
    files.name = isFile ? sys::path::stem(files.output) : "program";
    std::ranges::replace_if(files.name, std::not_fn(isIdentifierPart), '_');
    if (files.name.empty() || !isAlpha(files.name[0]))
      files.name.insert(0, "program_");
  }
  if (!isAlpha(files.name[0]) || !all_of(files.name, isIdentifierPart))
    return createStringError(
        "error: expected a C identifier as the name, but got '" + files.name +
        "'");
  if (files.header.empty() && isFile) {
    SmallString<128> header(files.output);
    sys::path::replace_extension(header, "h");
    files.header = header.str();
    auto existing = MemoryBuffer::getFile(header);
    if (existing && !(*existing)->getBuffer().starts_with(kHeaderMark))
      return createStringError(
          header +
          ": error: will not overwrite a header that treadle-compile did "
          "not write; name another with --header");
  }
  if (files.header == files.output)
    return createStringError(files.output +
                             ": error: the header has the same name");
  return Error::success();
}

Error treadle::compileAheadOfTime(Program program, CompileOptions options,
                                  AheadOfTimeOptions files) {
  if (Error error = chooseNames(files))
    return error;
  Expected<std::string> object =
      compileToObject(program, options, files.name + "_executable");
  if (!object)
    return object.takeError();
  // This runs none of the code, which may be for another CPU.
  auto executable = loadObjects({.files = {*object}});
  if (!executable)
    return executable.takeError();
  Expected<std::string> code =
      files.isShared ? linkShared(*object) : std::move(*object);
  if (!code)
    return code.takeError();
  if (Error error = write(files.output, *code))
    return error;
  if (files.header.empty())
    return Error::success();
  return write(files.header, writeHeader(files.name, **executable));
}
