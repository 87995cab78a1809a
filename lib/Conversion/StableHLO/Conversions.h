//===- Conversions.h - The conversions in the op table --------------------===//

#ifndef TREADLE_CONVERSION_STABLEHLO_CONVERSIONS_H
#define TREADLE_CONVERSION_STABLEHLO_CONVERSIONS_H

#include "Conversion/StableHLO/Converter.h"
#include "Dialect/Treadle/Expansions/Bits.h"
#include "Dialect/Treadle/Expansions/SpecialFunctions.h"

namespace treadle::stablehlo {

/// Builds the replacement of an op, and gives its flattened results.
using Conversion = Values(Converter &);

template <typename Op>
Values elementwise(Converter &c) {
  return {c.make<Op>(mlir::TypeRange(c.type()), mlir::ValueRange(c.operands))};
}

/// Checks that the operands have one type, whose elements are floats or,
/// if `allowComplex`, complex numbers.
bool hasFloats(Converter &c, bool allowComplex = false);

template <Array (*function)(Array)>
Values realFunction(Converter &c) {
  return hasFloats(c) ? Values{function(c.array(0))} : Values();
}

template <Array (*function)(Array, Array)>
Values realFunction2(Converter &c) {
  return hasFloats(c) ? Values{function(c.array(0), c.array(1))} : Values();
}

template <Array (*function)(Array)>
Values inexactFunction(Converter &c) {
  return hasFloats(c, /*allowComplex=*/true) ? Values{function(c.array(0))}
                                             : Values();
}

Array isNegativeInfinity(Array x);
Array isPositiveInfinity(Array x);

/// Gives each operand the result's shape, by NumPy's rule.
void broadcastOperands(Converter &c);

template <Conversion *convert>
Values broadcasting(Converter &c) {
  broadcastOperands(c);
  return convert(c);
}

/// Converts an op that has no operand of the result's shape, and whose last
/// operand is that shape.
Values convertWithShape(Converter &c, Conversion *convert);

template <Conversion *convert>
Values withShapeOperand(Converter &c) {
  return convertWithShape(c, convert);
}

// Accuracy.cpp
/// Runs `convert` so that it meets the op's `result_accuracy`, if it has one.
Values convertAccurately(Converter &c, Conversion *convert);
/// Runs `convert` so that it follows the `algorithm` of a dot, if it has one.
Values convertByAlgorithm(Converter &c, Conversion *convert);

// BoundedSizes.cpp
/// These run before and after each conversion where sizes may be dynamic.
void prepareExtents(Converter &c);
void finishExtents(Converter &c, mlir::TypeRange declared, Values &results);
/// Like `broadcastOperands`, if one of them is dynamic.
void broadcastDynamicOperands(Converter &c);

// Elements.cpp
Conversion absolute, batchNormGrad, batchNormInference, batchNormTraining,
    bitcastConvert, clamp, compare, constantLike, fusedMultiplyAdd, map,
    multiplyHigh, reducePrecision, select, square;

// Collectives.cpp
Conversion allGather, allReduce, allToAll, collectiveBroadcast,
    collectivePermute, collectiveReduce, partitionId, reduceScatter;

// CustomCalls.cpp
Conversion composite, customCall;
/// Gives a region a call of the op's one computation.
void fillWithCall(Converter &c, mlir::Region &region,
                  mlir::TypeRange arguments);

// DynamicForms.cpp
Conversion dynamicBroadcast, dynamicConv, dynamicGather, dynamicPad,
    dynamicReduceWindow, dynamicReshape, dynamicTopK, realDynamicSlice,
    reshapeDynamicOperand, setDimensionSize;
/// Fails unless there is a dimension of the result for each of the operand's.
bool hasBroadcastDimensions(Converter &c, mlir::Value operand,
                            Sizes dimensions);

// Effects.cpp
Conversion infeed, outfeed, receive, replicaId, send, token;

// LinearAlgebra.cpp
Conversion cholesky, fft, triangularSolve;
/// The conversion of a custom call to `target`, or null.
Conversion *findFactorization(llvm::StringRef target);

// Random.cpp
Conversion rng, rngBitGenerator;

// RegisteredCalls.cpp
Conversion registeredCall;

// Shapes.cpp
Conversion broadcast, broadcastInDim, concatenate, constant, dynamicSlice,
    dynamicUpdateSlice, gather, getDimensionSize, iota, pad, reshape, reverse,
    slice, torchIndexSelect, transpose, zero;

// Reductions.cpp
Conversion convolution, dot, dotGeneral, einsum, reduce, reduceWindow, scatter,
    selectAndScatter, sort, topK;

// Shardings.cpp
Conversion changeShardShape, constrain, manualComputation, shardAlike;

// Structure.cpp
Conversion asyncStart, barrier, call, caseOf, getTupleElement, identity, ifElse,
    unsupported, whileLoop;

/// Replaces the dynamic sizes in the result types by those that the operands
/// imply. It leaves those of an op that takes its types from elsewhere.
void refineResultTypes(Converter &c);
/// Whether it would give a result the shape of an operand.
bool takesShapeOfOperand(Converter &c);

} // namespace treadle::stablehlo

#endif // TREADLE_CONVERSION_STABLEHLO_CONVERSIONS_H
