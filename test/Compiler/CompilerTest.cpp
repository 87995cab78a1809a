//===- CompilerTest.cpp - Compiling in parallel, and linking --------------===//

#include "Compiler/JIT.h"

#include "llvm/Support/FormatVariadic.h"

#include <future>
#include <gtest/gtest.h>

using namespace treadle;

namespace {

/// A program with this many kernels, no two alike.
std::string makeProgram(int kernels) {
  std::string types, arguments, body, results;
  for (int i = 0; i < kernels; ++i) {
    std::string type = llvm::formatv("tensor<{0}xf32>", 100 + 37 * i);
    const char *comma = i == 0 ? "" : ", ";
    types += comma + type;
    arguments += llvm::formatv("{0}%x{1}: {2}", comma, i, type);
    body += llvm::formatv("%y{0} = treadle.tanh %x{0} : {1}\n", i, type);
    results += llvm::formatv("{0}%y{1}", comma, i);
  }
  return "func.func @main(" + arguments + ") -> (" + types + ") {" + body +
         "return " + results + " : " + types + "}";
}

ObjectCode compileText(const std::string &text,
                       const CompileOptions &options = {}) {
  return llvm::ExitOnError()(compile({text, "test"}, options));
}

std::string getLoadError(const ObjectCode &objects) {
  return toString(loadObjects(objects).takeError());
}

TEST(Compiler, GivesTheSameObjectsAtAnyThreadCount) {
  std::string program = makeProgram(40);
  CompileOptions options;
  ObjectCode expected = compileText(program, options);
  EXPECT_GT(expected.files.size(), 2U);
  for (unsigned threads : {1, 2, 5}) {
    options.threads = threads;
    EXPECT_TRUE(compileText(program, options).files == expected.files)
        << threads << " threads";
  }
  std::string whole =
      llvm::cantFail(compileToObject({program, "test"}, options));
  EXPECT_EQ(llvm::cantFail(loadObjects({.files = {whole}}))->numResults,
            llvm::cantFail(loadObjects(expected))->numResults);
}

TEST(Compiler, CompilesAndLinksFromSeveralThreads) {
  std::vector<std::future<std::shared_ptr<const TreadleExecutable>>> loads;
  for (int kernels = 1; kernels <= 16; ++kernels)
    loads.push_back(std::async(std::launch::async, [kernels] {
      CompileOptions options;
      options.threads = 2;
      return llvm::ExitOnError()(
          loadObjects(compileText(makeProgram(kernels), options)));
    }));
  for (int last = 0; last < 16; ++last) {
    std::shared_ptr<const TreadleExecutable> executable = loads[last].get();
    ASSERT_EQ(executable->numResults, last + 1);
    EXPECT_EQ(executable->resultTypes[last].dimensions[0], 100 + 37 * last);
  }
}

TEST(JIT, RefusesWhatItCannotLink) {
  EXPECT_NE(getLoadError({.files = {"not an object file"}}), "");
  ObjectCode objects = compileText(makeProgram(40));
  objects.files.erase(objects.files.begin() + 1);
  EXPECT_TRUE(
      llvm::StringRef(getLoadError(objects)).contains("Symbols not found"));
}

} // namespace
