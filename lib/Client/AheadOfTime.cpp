//===- AheadOfTime.cpp - Writes an executable for C programs --------------===//

#include "Client/AheadOfTime.h"

#include "Client/CHeader.h"
#include "Compiler/JIT.h"
#include "Runtime/StatusMacros.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"

#include <dlfcn.h>
#include <set>

using namespace llvm;
using namespace treadle;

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

/// Writes the constants, and beside them the arrays of any weights that were
/// given, so that the program needs just one file.
static absl::Status writeWeights(const AheadOfTimeOptions &files,
                                 ArrayRef<ExtractedConstant> constants,
                                 const TreadleExecutable &executable) {
  std::vector<NamedArray> arrays;
  std::set<std::string> written;
  for (const ExtractedConstant &constant : constants) {
    TREADLE_ASSIGN_OR_RETURN(
        Shape shape, Shape::array(constant.elementType, constant.sizes));
    arrays.push_back({constant.name, std::move(shape), constant.bytes.data()});
    written.insert(constant.name);
  }
  std::vector<HostTensor> given;
  for (const TreadleWeight &weight :
       ArrayRef(executable.weights, executable.numWeights)) {
    if (!files.weights || !written.insert(weight.name).second)
      continue;
    TREADLE_ASSIGN_OR_RETURN(HostTensor array, files.weights->read(weight));
    TREADLE_ASSIGN_OR_RETURN(std::byte * data, array.buffer->materialize());
    arrays.push_back({weight.name, array.shape, data});
    given.push_back(std::move(array));
  }
  return writeSafetensors(files.weightsOutput, arrays);
}

Error treadle::compileAheadOfTime(Program program, CompileOptions options,
                                  AheadOfTimeOptions files) {
  if (Error error = chooseNames(files))
    return error;
  std::string extracted;
  std::vector<ExtractedConstant> constants;
  if (!files.weightsOutput.empty()) {
    if (files.weightsOutput == files.output ||
        files.weightsOutput == files.header)
      return createStringError(
          files.weightsOutput +
          ": error: the weights have the name of another output");
    if (Error error =
            extractConstants(program, options, constants).moveInto(extracted))
      return error;
    program.contents = extracted;
  }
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
  absl::Status weights;
  if (!files.weightsOutput.empty())
    weights = writeWeights(files, constants, **executable);
  else if (files.weights)
    weights = files.weights->check(**executable);
  if (!weights.ok())
    return createStringError(std::string(weights.message()));
  if (Error error = write(files.output, *code))
    return error;
  if (files.header.empty())
    return Error::success();
  return write(files.header, formatHeader(files.name, **executable));
}
