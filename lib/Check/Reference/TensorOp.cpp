//===- TensorOp.cpp - Ops that make and move elements ---------------------===//

#include "Check/Reference/TensorOp.h"

#include "Dialect/Treadle/Arrays/Sizes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace treadle::check {

RefTensors TensorOp::getAll(ValueRange values) const {
  return llvm::map_to_vector<2>(values, get);
}

RefTensor makeConstant(DenseElementsAttr value, const Rounding &rounding) {
  Format format(value.getType());
  // An attribute holds booleans as bits.
  if (format.width == 1) {
    RefTensor result(value.getType());
    for (auto [at, flag] : llvm::enumerate(value.getValues<bool>()))
      result.set(static_cast<int64_t>(at), Interval(flag));
    return result;
  }
  const char *data = value.getRawData().data();
  if (!value.isSplat())
    return RefTensor::load(value.getType(), data, rounding);
  return RefTensor::filled(
      format, value.getType().getShape(),
      RefTensor::load(getRankZeroType(format.type), data, rounding)[0]);
}

RefTensor TensorOp::makeIota(IotaOp op) {
  Format format(op.getType());
  RefTensor line(format, getShape(op)[op.getDimension()]);
  for (int64_t at = 0; at < line.size; ++at)
    line.set(at, Interval(format.isFloat
                              ? asWord(format.round(static_cast<double>(at)))
                              : format.wrap(at)));
  Integers strides(getShape(op).size());
  strides[op.getDimension()] = 1;
  return line.view(getShape(op), strides);
}

RefTensor TensorOp::broadcast(BroadcastOp op) {
  RefTensor input = get(op.getInput());
  Integers strides(getShape(op).size());
  for (auto [dim, size, stride] :
       llvm::zip(op.getDimensions(), input.shape, input.getStrides()))
    strides[dim] = size == 1 ? 0 : stride;
  return input.view(getShape(op), strides);
}

RefTensor TensorOp::slice(SliceOp op) {
  RefTensor input = get(op.getInput());
  Integers strides = input.getStrides();
  int64_t offset = 0;
  for (auto [stride, start, step] :
       llvm::zip(strides, op.getStarts(), op.getStrides())) {
    offset += start * stride;
    stride = times(stride, step);
  }
  return input.view(getShape(op), strides, offset);
}

RefTensor listWindows(const RefTensor &input, IntegersRef dimensions,
                      IntegersRef sizes, IntegersRef strides,
                      IntegersRef dilations) {
  Integers shape = join(input.shape, sizes), steps = input.getStrides();
  for (auto [dim, size, stride, dilation] :
       llvm::zip(dimensions, sizes, strides, dilations)) {
    int64_t room = shape[dim] - times(size - 1, dilation) - 1;
    shape[dim] = room < 0 ? 0 : room / stride + 1;
    steps.push_back(times(steps[dim], dilation));
    steps[dim] = times(steps[dim], stride);
  }
  return input.view(shape, steps);
}

RefTensor TensorOp::concatenate(ConcatenateOp op) {
  RefTensor result(op.getType());
  Integers strides = result.getStrides();
  int64_t offset = 0;
  for (Value input : op.getInputs()) {
    result.place(get(input), strides, offset);
    offset += getShape(input)[op.getDimension()] * strides[op.getDimension()];
  }
  return result;
}

/// An unsigned index that would be negative as a Word is beyond every size.
static int64_t readIndex(const RefTensor &indices, int64_t at) {
  Word index = indices[at].low;
  return index < 0 && indices.format.isUnsigned ? INT64_MAX : index;
}

std::optional<int64_t> TensorOp::findStart(const RefTensor &input,
                                           IntegersRef box, ValueRange starts) {
  int64_t offset = 0;
  for (auto [start, size, length, stride] :
       llvm::zip(getAll(starts), input.shape, box, input.getStrides())) {
    if (!start[0].isPoint())
      return std::nullopt;
    offset +=
        std::clamp<int64_t>(readIndex(start, 0), 0, size - length) * stride;
  }
  return offset;
}

RefTensor TensorOp::sliceDynamically(DynamicSliceOp op) {
  RefTensor input = get(op.getInput());
  if (std::optional<int64_t> start =
          findStart(input, getShape(op), op.getStarts()))
    return input.view(getShape(op), input.getStrides(), *start);
  return RefTensor::filled(input.format, getShape(op), input.format.anything);
}

RefTensor TensorOp::update(DynamicUpdateSliceOp op) {
  RefTensor result = get(op.getInput()).clone(), part = get(op.getUpdate());
  std::optional<int64_t> start = findStart(result, part.shape, op.getStarts());
  if (!start)
    return RefTensor::filled(part.format, result.shape, part.format.anything);
  result.place(part, result.getStrides(), *start);
  return result;
}

Slices::Slices(const RefTensor &input, const RefTensor &indices,
               IntegersRef box, int64_t vectorDim, IntegersRef indexMap,
               IntegersRef inputBatching, IntegersRef indicesBatching,
               bool clamps) {
  Integers strides = input.getStrides(), own = indices.getStrides();
  offsets = listOffsets(box, strides);
  Integers batch = without(indices.shape, vectorDim);
  Integers batchStrides(indices.shape.size());
  for (auto [inInput, inIndices] : llvm::zip(inputBatching, indicesBatching))
    batchStrides[inIndices] = strides[inInput];
  starts = listOffsets(batch, without(batchStrides, vectorDim));
  int64_t step = vectorDim < std::ssize(own) ? own[vectorDim] : 0;
  for (auto [start, vector] :
       llvm::zip(starts, listOffsets(batch, without(own, vectorDim)))) {
    for (int64_t at = vector; int64_t dim : indexMap) {
      int64_t index = readIndex(indices, at);
      int64_t inside = std::clamp<int64_t>(
          index, 0, std::max<int64_t>(input.shape[dim] - box[dim], 0));
      if (!indices[at].isPoint() || (inside != index && !clamps)) {
        start = indices[at].isPoint() ? kOutside : kUncertain;
        break;
      }
      start += inside * strides[dim];
      at += step;
    }
  }
}

RefTensor TensorOp::gather(GatherOp op) {
  RefTensor input = get(op.getInput());
  const Format &format = input.format;
  if (input.size == 0 || product(op.getSliceSizes()) == 0)
    return RefTensor::filled(format, getShape(op), format.anything);
  Slices slices(op, input, get(op.getIndices()), op.getSliceSizes());
  Integers order =
      join(without(range(std::ssize(getShape(op))), op.getOffsetDims()),
           op.getOffsetDims());
  RefTensor result(format, lookUp(getShape(op), order));
  int64_t at = 0;
  for (int64_t start : slices.starts)
    for (int64_t offset : slices.offsets)
      result.set(at++, start < 0 ? format.anything : input[start + offset]);
  return result.transpose(invertPermutationVector(order));
}

RefTensors TensorOp::evaluate(Operation *op) {
  // Nothing below then has to mind a result that is empty.
  if (llvm::none_of(op->getResults(), getNumElements))
    return llvm::map_to_vector<2>(op->getResultTypes(),
                                  [](Type type) { return RefTensor(type); });
  auto getInput = [&] { return get(op->getOperand(0)); };
  auto one = [](RefTensor result) { return RefTensors{std::move(result)}; };
  return TypeSwitch<Operation *, RefTensors>(op)
      .Case([&](BarrierOp op) { return getAll(op.getInputs()); })
      .Case([&](BroadcastOp op) { return one(broadcast(op)); })
      .Case([&](ConcatenateOp op) { return one(concatenate(op)); })
      .Case([&](ConstantOp op) {
        return one(makeConstant(op.getValue(), rounding));
      })
      .Case([&](ContractOp op) {
        return one(contract(op, get(op.getLhs()), get(op.getRhs())));
      })
      .Case([&](ConvolutionOp op) { return one(convolve(op)); })
      .Case([&](DynamicSliceOp op) { return one(sliceDynamically(op)); })
      .Case([&](DynamicUpdateSliceOp op) { return one(update(op)); })
      .Case([&](GatherOp op) { return one(gather(op)); })
      .Case([&](IotaOp op) { return one(makeIota(op)); })
      .Case([&](PadOp op) {
        return one(getInput().pad(get(op.getValue())[0], op.getLow(),
                                  op.getHigh(), op.getInterior()));
      })
      .Case([&](PartialReduceOp op) { return reduceBlocks(op); })
      .Case([&](ReduceOp op) {
        return reduce(op, getAll(op.getInputs()), op.getInits(),
                      op.getDimensions());
      })
      .Case([&](ReduceWindowOp op) { return reduceWindows(op); })
      .Case([&](ReshapeOp op) { return one(getInput().reshape(getShape(op))); })
      .Case([&](ReverseOp op) {
        return one(getInput().reverse(op.getDimensions()));
      })
      .Case([&](ScanOp op) { return scan(op); })
      .Case([&](ScatterOp op) { return scatter(op); })
      .Case([&](SelectAndScatterOp op) { return one(selectAndScatter(op)); })
      .Case([&](SliceOp op) { return one(slice(op)); })
      .Case([&](SortOp op) { return sort(op); })
      .Case([&](TransposeOp op) {
        return one(getInput().transpose(op.getPermutation()));
      })
      .Case([&](WindowsOp op) {
        return one(listWindows(getInput(), op.getDimensions(), op.getSizes(),
                               op.getStrides(), op.getDilations()));
      })
      .Default([&](Operation *op) {
        return one(ScalarOp(op).apply(getAll(op->getOperands()), rounding));
      });
}

} // namespace treadle::check
