//===- Sharding.cpp - Meshes and shardings --------------------------------===//

#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "mlir/IR/DialectImplementation.h"

using namespace mlir;

namespace treadle {

using Report = function_ref<InFlightDiagnostic()>;
using Delimiter = AsmParser::Delimiter;

static ParseResult parseAxis(AsmParser &parser, StringAttr &axis) {
  std::string name;
  if (parser.parseString(&name))
    return failure();
  axis = parser.getBuilder().getStringAttr(name);
  return success();
}

//===----------------------------------------------------------------------===//
// Meshes
//===----------------------------------------------------------------------===//

Attribute MeshAttr::parse(AsmParser &parser, Type) {
  SMLoc start = parser.getCurrentLocation();
  StringAttr name;
  SmallVector<StringAttr> axes;
  SmallVector<int64_t> sizes, devices;
  auto parseSizedAxis = [&] {
    return failure(parseAxis(parser, axes.emplace_back()) ||
                   parser.parseEqual() ||
                   parser.parseInteger(sizes.emplace_back()));
  };
  auto parseDevice = [&] {
    return parser.parseInteger(devices.emplace_back());
  };
  if (parser.parseLess() || parseAxis(parser, name) || parser.parseComma() ||
      parser.parseCommaSeparatedList(Delimiter::Square, parseSizedAxis))
    return {};
  if (succeeded(parser.parseOptionalComma()) &&
      (parser.parseKeyword("devices") ||
       parser.parseCommaSeparatedList(Delimiter::Square, parseDevice)))
    return {};
  if (parser.parseGreater())
    return {};
  return parser.getChecked<MeshAttr>(start, parser.getContext(), name,
                                     ArrayRef(axes), ArrayRef(sizes),
                                     ArrayRef(devices));
}

void MeshAttr::print(AsmPrinter &printer) const {
  printer << '<' << getName() << ", [";
  llvm::interleaveComma(
      llvm::zip(getAxes(), getSizes()), printer, [&](auto axis) {
        printer << std::get<0>(axis) << " = " << std::get<1>(axis);
      });
  printer << ']';
  if (!getDevices().empty())
    printer << ", devices [" << getDevices() << ']';
  printer << '>';
}

LogicalResult MeshAttr::verify(Report report, StringAttr,
                               ArrayRef<StringAttr> axes,
                               ArrayRef<int64_t> sizes,
                               ArrayRef<int64_t> devices) {
  DenseSet<StringAttr> names;
  int64_t count = 1;
  for (auto [axis, size] : llvm::zip_equal(axes, sizes)) {
    if (!names.insert(axis).second)
      return report() << "expected distinct axes, but got " << axis << " twice";
    if (size < 1)
      return report() << "expected axis " << axis
                      << " to have a positive size, but got " << size;
    if (llvm::MulOverflow(count, size, count) || count > kMaxDevices)
      return report() << "expected a mesh of at most " << kMaxDevices
                      << " devices";
  }
  if (!devices.empty() && std::cmp_not_equal(devices.size(), count))
    return report() << "expected " << count << " devices, but got "
                    << devices.size();
  DenseSet<int64_t> ids;
  for (int64_t device : devices) {
    if (device < 0 || device > INT32_MAX)
      return report() << "expected a device id, but got " << device;
    if (!ids.insert(device).second)
      return report() << "expected distinct devices, but got " << device
                      << " twice";
  }
  return success();
}

int64_t MeshAttr::getNumDevices() const { return llvm::product_of(getSizes()); }

std::optional<size_t> MeshAttr::findAxis(StringAttr axis) const {
  const StringAttr *found = llvm::find(getAxes(), axis);
  if (found == getAxes().end())
    return std::nullopt;
  return found - getAxes().begin();
}

//===----------------------------------------------------------------------===//
// Shardings
//===----------------------------------------------------------------------===//

Attribute SplitAttr::parse(AsmParser &parser, Type) {
  SmallVector<StringAttr> axes;
  bool isOpen = false;
  auto parseEntry = [&]() -> ParseResult {
    if (isOpen)
      return parser.emitError(parser.getCurrentLocation(),
                              "expected '?' to come last");
    isOpen = succeeded(parser.parseOptionalQuestion());
    return isOpen ? ParseResult(success())
                  : parseAxis(parser, axes.emplace_back());
  };
  if (parser.parseCommaSeparatedList(Delimiter::Braces, parseEntry))
    return {};
  return get(parser.getContext(), axes, isOpen);
}

void SplitAttr::print(AsmPrinter &printer) const {
  printer << '{' << getAxes();
  if (getIsOpen())
    printer << (getAxes().empty() ? "?" : ", ?");
  printer << '}';
}

static Attribute parseMeshSharding(AsmParser &parser, SMLoc start) {
  MeshAttr mesh;
  SmallVector<SplitAttr> dimensions;
  SmallVector<StringAttr> replicated, manual, unreduced;
  auto parseSplit = [&] {
    dimensions.push_back(
        cast_if_present<SplitAttr>(SplitAttr::parse(parser, {})));
    return failure(!dimensions.back());
  };
  if (parser.parseAttribute(mesh) || parser.parseComma() ||
      parser.parseCommaSeparatedList(Delimiter::Square, parseSplit))
    return {};
  while (succeeded(parser.parseOptionalComma())) {
    SmallVector<StringAttr> *axes = &replicated;
    if (succeeded(parser.parseOptionalKeyword("manual")))
      axes = &manual;
    else if (succeeded(parser.parseOptionalKeyword("unreduced")))
      axes = &unreduced;
    else if (parser.parseKeyword("replicated"))
      return {};
    if (parser.parseCommaSeparatedList(Delimiter::Braces, [&] {
          return parseAxis(parser, axes->emplace_back());
        }))
      return {};
  }
  if (parser.parseGreater())
    return {};
  return parser.getChecked<ShardingAttr>(
      start, parser.getContext(), ShardingKind::OnMesh, int64_t{0}, mesh,
      ArrayRef(dimensions), ArrayRef(replicated), ArrayRef(manual),
      ArrayRef(unreduced));
}

Attribute ShardingAttr::parse(AsmParser &parser, Type) {
  SMLoc start = parser.getCurrentLocation();
  StringRef word;
  if (parser.parseLess())
    return {};
  if (parser.parseOptionalKeyword(&word,
                                  {"open", "replicated", "manual", "device"}))
    return parseMeshSharding(parser, start);
  ShardingKind kind = *symbolizeShardingKind(word);
  int64_t device = 0;
  if ((kind == ShardingKind::Pinned && parser.parseInteger(device)) ||
      parser.parseGreater())
    return {};
  return parser.getChecked<ShardingAttr>(start, parser.getContext(), kind,
                                         device);
}

void ShardingAttr::print(AsmPrinter &printer) const {
  printer << '<';
  if (isOnMesh()) {
    printer << getMesh() << ", [";
    llvm::interleaveComma(getDimensions(), printer,
                          [&](SplitAttr split) { split.print(printer); });
    printer << ']';
  } else {
    printer << stringifyShardingKind(getKind());
  }
  if (getKind() == ShardingKind::Pinned)
    printer << ' ' << getDevice();
  if (!getReplicatedAxes().empty())
    printer << ", replicated {" << getReplicatedAxes() << '}';
  if (!getManualAxes().empty())
    printer << ", manual {" << getManualAxes() << '}';
  if (!getUnreducedAxes().empty())
    printer << ", unreduced {" << getUnreducedAxes() << '}';
  printer << '>';
}

LogicalResult ShardingAttr::verify(Report report, ShardingKind kind,
                                   int64_t device, MeshAttr mesh,
                                   ArrayRef<SplitAttr> dimensions,
                                   ArrayRef<StringAttr> replicatedAxes,
                                   ArrayRef<StringAttr> manualAxes,
                                   ArrayRef<StringAttr> unreducedAxes) {
  if (device < 0 || device > INT32_MAX)
    return report() << "expected a device id, but got " << device;
  if ((kind == ShardingKind::OnMesh) != static_cast<bool>(mesh))
    return report() << "expected a mesh in a mesh sharding, and in no other";
  SmallVector<StringAttr> axes(replicatedAxes);
  llvm::append_range(axes, manualAxes);
  llvm::append_range(axes, unreducedAxes);
  for (SplitAttr split : dimensions)
    llvm::append_range(axes, split.getAxes());
  DenseSet<StringAttr> named;
  for (StringAttr axis : axes) {
    if (!mesh || !mesh.findAxis(axis))
      return report() << "expected an axis of the mesh, but got " << axis;
    if (!named.insert(axis).second)
      return report() << "expected distinct axes, but got " << axis << " twice";
  }
  return success();
}

int64_t ShardingAttr::getPartitionsNeeded() const {
  if (!isOnMesh())
    return getKind() == ShardingKind::Pinned ? getDevice() + 1 : 0;
  ArrayRef<int64_t> devices = getMesh().getDevices();
  return devices.empty() ? getMesh().getNumDevices()
                         : *llvm::max_element(devices) + 1;
}

LogicalResult ShardingAttr::verifyFor(Type type, Report report) const {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (isOnMesh() &&
      (!tensor || std::cmp_not_equal(getDimensions().size(), tensor.getRank())))
    return report() << "expected a sharding of the rank of " << type
                    << ", but got one of rank " << getDimensions().size();
  return success();
}

} // namespace treadle
