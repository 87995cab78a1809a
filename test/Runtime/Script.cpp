//===- Script.cpp - Programs for several devices, written by hand ---------===//

#include "Script.h"

#include "Runtime/Run.h"

#include <cstring>

namespace treadle::test {

namespace {
struct ScriptDescriptor : TreadleExecutable {
  const Script *script;
};
} // namespace

static int32_t enterScript(TreadleContext *context) {
  Run &run = *static_cast<Run *>(context);
  static_cast<const ScriptDescriptor &>(run.getDescriptor())
      .script->body(context, run.member);
  return run.event.isCancelled() ? TreadleRunCancelled : TreadleRunOk;
}

Script::Script(std::vector<Shape> arguments, std::vector<Shape> results)
    : descriptor(describe(enterScript, arguments.size(), results.size())),
      shapes(std::move(arguments)) {
  shapes.insert(shapes.end(), results.begin(), results.end());
  for (const Shape &shape : shapes)
    types.push_back({shape.getElementType(),
                     static_cast<int32_t>(shape.getDimensions().size()),
                     shape.getDimensions().data(), nullptr});
  descriptor.argumentTypes = types.data();
  descriptor.resultTypes = types.data() + descriptor.numArguments;
  body = [this](TreadleContext *context, int) {
    for (int64_t call = 0; call < descriptor.numCalls; ++call)
      makeCall(context, call);
  };
}

Script &Script::add(const char *target, const Groups &groups,
                    const char *reduction) {
  // The first word is the size of a group.
  std::vector<int64_t> &words = numbers.emplace_back(1, std::ssize(groups[0]));
  for (const std::vector<int64_t> &group : groups)
    words.insert(words.end(), group.begin(), group.end());
  auto &config = configs.emplace_back(std::array<TreadleCallAttribute, 3>{
      {{"group_size", TreadleScalarAttribute, TreadleI64, 1, words.data()},
       {"devices", TreadleArrayAttribute, TreadleI64, std::ssize(words) - 1,
        words.data() + 1},
       {"reduction", TreadleStringAttribute, TreadleU8,
        static_cast<int64_t>(std::strlen(reduction)), reduction}}});
  std::string_view name = target;
  calls.push_back({target, "model.py:12:8", std::ssize(config), config.data(),
                   name == TREADLE_RECEIVE_FROM ? 0 : descriptor.numArguments,
                   descriptor.argumentTypes,
                   name == TREADLE_SEND_TO ? 0 : descriptor.numResults,
                   descriptor.resultTypes});
  descriptor.numCalls = std::ssize(calls);
  descriptor.calls = calls.data();
  return *this;
}

std::shared_ptr<const TreadleExecutable> Script::finish() {
  return std::make_shared<ScriptDescriptor>(ScriptDescriptor{descriptor, this});
}

} // namespace treadle::test
