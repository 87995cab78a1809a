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
#include <filesystem>
#include <map>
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

/// Writes the constants, and beside them every array of any weights that were
/// given, so that one file serves this program and all that those served.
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
  if (!files.weights)
    return writeSafetensors(files.weightsOutput, arrays);

  // Reading checks these, and gives an npz file's small types their names.
  std::map<std::string, Shape> expected;
  for (const TreadleWeight &weight :
       ArrayRef(executable.weights, executable.numWeights)) {
    TREADLE_ASSIGN_OR_RETURN(Shape shape, Shape::array(*weight.type));
    expected.emplace(files.weights->findArray(weight), std::move(shape));
  }
  const WeightsFile &file = files.weights->getFile();
  std::vector<HostTensor> given;
  for (const std::string &name : file.getNames()) {
    if (written.contains(name))
      continue;
    auto shape = expected.find(name);
    TREADLE_ASSIGN_OR_RETURN(
        HostTensor array,
        file.read(name, shape == expected.end() ? nullptr : &shape->second));
    TREADLE_ASSIGN_OR_RETURN(std::byte * data, array.buffer->materialize());
    arrays.push_back({name, array.shape, data});
    given.push_back(std::move(array));
  }
  return writeSafetensors(files.weightsOutput, arrays);
}

/// The files need not exist yet.
static bool isSameFile(StringRef first, StringRef second) {
  auto resolve = [](StringRef path) {
    std::error_code ignored;
    return std::filesystem::weakly_canonical(
        std::filesystem::absolute(path.str(), ignored), ignored);
  };
  return !first.empty() && !second.empty() && resolve(first) == resolve(second);
}

Error treadle::checkSparesWeights(StringRef output,
                                  const std::optional<Weights> &weights) {
  if (!weights || !isSameFile(output, weights->getFile().getPath()))
    return Error::success();
  return createStringError(
      weights->getFile().getPath() +
      ": error: will not overwrite the weights that were given");
}

static Error checkWeightsFiles(const AheadOfTimeOptions &files,
                               StringRef program) {
  for (const std::string &output :
       {files.output, files.header, files.weightsOutput})
    if (Error error = checkSparesWeights(output, files.weights))
      return error;
  for (StringRef other :
       {StringRef(files.output), StringRef(files.header), program})
    if (isSameFile(files.weightsOutput, other))
      return createStringError(files.weightsOutput +
                               ": error: the weights have the name of the "
                               "program, or of another output");
  return Error::success();
}

Error treadle::compileAheadOfTime(Program program, CompileOptions options,
                                  AheadOfTimeOptions files) {
  if (Error error = chooseNames(files))
    return error;
  if (Error error = checkWeightsFiles(files, program.name))
    return error;
  std::string extracted;
  std::vector<ExtractedConstant> constants;
  if (!files.weightsOutput.empty()) {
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
