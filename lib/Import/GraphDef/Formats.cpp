//===- Formats.cpp - Telling TensorFlow's files apart ---------------------===//

#include "Import/GraphDef/Formats.h"
#include "Import/GraphDef/GraphDef.h"
#include "Import/GraphDef/Table.h"
#include "Import/Hlo.h"
#include "Import/JaxExport.h"
#include "Import/Limits.h"

#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/text_format.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace treadle::graph {

constexpr StringLiteral kByteOrderMark = "\xEF\xBB\xBF";

/// The first word of a text, after any comments.
static StringRef getFirstWord(StringRef text) {
  text.consume_front(kByteOrderMark);
  while ((text = text.ltrim()).starts_with("#"))
    text = text.split('\n').second;
  return text.take_while([](char c) { return isAlnum(c) || c == '_'; });
}

static bool isTextGraphDef(StringRef contents) {
  return is_contained({"node", "library", "versions", "version", "debug_info"},
                      getFirstWord(contents));
}

/// A binary GraphDef starts with the tag of one of its fields, and soon has a
/// control character, which text never does.
static bool isBinaryGraphDef(StringRef contents) {
  return !contents.empty() &&
         StringRef("\n\x12\x18\"*").contains(contents[0]) &&
         any_of(contents.take_front(4096),
                [](unsigned char c) { return c < ' ' && !isSpace(c); });
}

static bool isTextSavedModel(StringRef contents) {
  return is_contained({"saved_model_schema_version", "meta_graphs"},
                      getFirstWord(contents));
}

bool hasSavedModel(StringRef contents) {
  return contents.starts_with("\x08\x01\x12") || isTextSavedModel(contents);
}

/// Says what kind of file this is, if it holds a model that only Python can
/// put together.
static StringRef describeUnexported(StringRef contents, StringRef path) {
  StringRef word = getFirstWord(contents), suffix = sys::path::extension(path);
  // Only a folder has no contents. For a graph that is in memory, `path` is
  // just a name.
  if (contents.ends_with(kTableMagic) || word == "model_checkpoint_path" ||
      word == "meta_info_def" || suffix == ".meta" ||
      suffix.starts_with(".data-") ||
      (contents.empty() && sys::fs::exists(path + "/checkpoint")))
    return "a checkpoint";
  if (suffix == ".keras" || contents.starts_with("\x89HDF"))
    return "a Keras model";
  return "";
}

static bool hasGraphOp(StringRef contents) {
  return !contents.take_front(64).contains('\0') &&
         (contents.contains("graph.graph {") ||
          contents.contains("\"graph.graph\"("));
}

bool isMLIR(StringRef contents, StringRef path) {
  return !isTextGraphDef(contents) && !isBinaryGraphDef(contents) &&
         describeUnexported(contents, path).empty() &&
         (contents.starts_with("ML\xefR") || hasGraphOp(contents));
}

bool looksLikeGraph(StringRef contents, StringRef path) {
  if (isHlo(contents) || isJaxExport(contents))
    return false;
  return isTextGraphDef(contents) || isBinaryGraphDef(contents) ||
         hasSavedModel(contents) ||
         (contents.empty() && sys::fs::is_directory(path)) ||
         !describeUnexported(contents, path).empty() || hasGraphOp(contents);
}

namespace {
struct FirstError : google::protobuf::io::ErrorCollector {
  void AddError(int line, int column, const std::string &problem) override {
    if (message.empty())
      message = ("line " + Twine(line + 1) + ", column " + Twine(column + 1) +
                 ": " + problem)
                    .str();
  }

  std::string message;
};
} // namespace

Error parseMessage(StringRef contents, StringRef kind,
                   google::protobuf::Message &message) {
  if (contents.size() > kMaxProgramBytes)
    return createStringError("a " + kind + " cannot be larger than 2 GiB");
  if (!isTextGraphDef(contents) && !isTextSavedModel(contents)) {
    if (!message.ParseFromArray(contents.data(), contents.size()))
      return createStringError("expected a " + kind +
                               ", but the file is "
                               "truncated, corrupt or of another kind");
    return Error::success();
  }
  contents.consume_front(kByteOrderMark);
  FirstError error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(100);
  google::protobuf::io::ArrayInputStream text(contents.data(), contents.size());
  if (!parser.Parse(&text, &message))
    return createStringError(error.message);
  return Error::success();
}

Error parseGraphDef(StringRef contents, StringRef path,
                    schema::GraphDef &graph) {
  if (StringRef kind = describeUnexported(contents, path); !kind.empty())
    return createStringError(
        "expected a SavedModel or a GraphDef, but this is " + kind +
        ". Load it in TensorFlow, and write a SavedModel with "
        "model.export(folder) or tf.saved_model.save");
  if (contents.empty() && sys::fs::is_directory(path))
    return createStringError(
        "expected a SavedModel, but the folder has no saved_model.pb");
  return parseMessage(contents, "GraphDef", graph);
}

} // namespace treadle::graph
