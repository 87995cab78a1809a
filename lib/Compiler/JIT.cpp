//===- JIT.cpp - Link object code into this process -----------------------===//

#include "Compiler/JIT.h"

#include "Runtime/Bundled/VectorMath.h"

#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/Core.h"
#include "llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h"
#include "llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h"

#include <atomic>
#include <dlfcn.h>

using namespace llvm;

namespace treadle {
namespace {

/// Finds SLEEF and the C library. ORC's own generator sees global symbols only,
/// and a plugin's dependencies are not global.
class LibrarySymbols : public orc::DefinitionGenerator {
  Error tryToGenerate(orc::LookupState &, orc::LookupKind,
                      orc::JITDylib &library, orc::JITDylibLookupFlags,
                      const orc::SymbolLookupSet &wanted) override {
    orc::SymbolMap found;
    for (const auto &[name, flags] : wanted) {
      void *address = findVectorFunction(*name);
      if (!address)
        address = dlsym(RTLD_DEFAULT, (*name).str().c_str());
      if (address)
        found[name] = {orc::ExecutorAddr::fromPtr(address),
                       JITSymbolFlags::Exported};
    }
    if (found.empty())
      return Error::success();
    return library.define(orc::absoluteSymbols(std::move(found)));
  }
};

/// ORC links on the thread that asks, and reports causes out of band.
thread_local std::string linkErrors;

struct Linker {
  Linker()
      : session(cantFail(orc::SelfExecutorProcessControl::Create(
            nullptr, std::make_unique<orc::InPlaceTaskDispatcher>()))),
        layer(session) {
    session.setErrorReporter(
        [](Error error) { linkErrors += toString(std::move(error)) + "\n"; });
  }

  /// Never destroyed, as executables may outlive static objects.
  static Linker &get() {
    static auto &linker = *new Linker;
    return linker;
  }

  orc::ExecutionSession session;
  orc::ObjectLinkingLayer layer;
  std::atomic<uint64_t> numLibraries = 0;
};

} // namespace

Expected<std::shared_ptr<const TreadleExecutable>>
loadObjects(const ObjectCode &objects) {
  Linker &linker = Linker::get();
  std::shared_ptr<orc::JITDylib> library(
      &linker.session.createBareJITDylib(std::to_string(linker.numLibraries++)),
      [&linker, keptAlive = objects.constants](orc::JITDylib *library) {
        consumeError(linker.session.removeJITDylib(*library));
      });
  library->addGenerator(std::make_unique<LibrarySymbols>());

  for (const LinkedConstant &constant : objects.constants)
    if (Error error = library->define(orc::absoluteSymbols(
            {{linker.session.intern(constant.getSymbol()),
              {orc::ExecutorAddr::fromPtr(constant.getBytes().data()),
               JITSymbolFlags::Exported}}})))
      return error;

  // The descriptor leads to all that can run, so nothing reads the objects
  // once it has been looked up.
  for (const std::string &object : objects.files)
    if (Error error = linker.layer.add(
            *library, MemoryBuffer::getMemBuffer(
                          object, "program", /*RequiresNullTerminator=*/false)))
      return error;
  linkErrors.clear();
  auto symbol =
      linker.session.lookup({library.get()}, TREADLE_EXECUTABLE_SYMBOL);
  if (!symbol)
    return createStringError("cannot link the program: " + linkErrors +
                             toString(symbol.takeError()));

  const auto *executable =
      symbol->getAddress().toPtr<const TreadleExecutable *>();
  return std::shared_ptr<const TreadleExecutable>(std::move(library),
                                                  executable);
}

} // namespace treadle
