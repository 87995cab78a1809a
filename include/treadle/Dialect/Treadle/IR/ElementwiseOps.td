//===- ElementwiseOps.td - Ops on single elements ----------*- tablegen -*-===//

#ifndef TREADLE_DIALECT_TREADLE_IR_ELEMENTWISEOPS_TD
#define TREADLE_DIALECT_TREADLE_IR_ELEMENTWISEOPS_TD

include "treadle/Dialect/Treadle/IR/Dialect.td"

// Rough instruction counts for one element.
defvar kSimple = "1";
defvar kDivision = "8";
defvar kTranscendental = "20";
defvar kSlowerOnIntegers =
    "::llvm::isa<::mlir::FloatType>(getType().getElementType()) ? 8 : 20";

// An op is `exact` if its result is fully specified, so that folding it gives
// the bits that a kernel would.
class Treadle_ElementwiseOp<string mnemonic, string text, string cost,
                            bit exact, list<Trait> traits>
    : Treadle_Op<mnemonic, traits # [Pure, Treadle_BuildsElements,
        DeclareOpInterfaceMethods<ElementwiseOpInterface>]> {
  let summary = text;
  let hasFolder = exact;
  let extraClassDefinition = [{
    ::treadle::Indexing $cppClass::getIndexing() {
      return getElementwiseIndexing(*this, }] # cost # [{);
    }
    ::llvm::SmallVector<::mlir::Value>
    $cppClass::buildElements(::treadle::ElementBuilder &builder,
                             ::llvm::ArrayRef<::treadle::Index> index) {
      return buildElementwise(*this, builder, index);
    }
  }] # !if(exact, [{
    ::mlir::OpFoldResult $cppClass::fold(FoldAdaptor adaptor) {
      return foldElementwise(*this, adaptor.getOperands());
    }
  }], "");
}

class Treadle_UniformOp<string mnemonic, string text, Type type, string cost,
                        bit exact, string example, list<Trait> traits = []>
    : Treadle_ElementwiseOp<mnemonic, text, cost, exact,
                            traits # [SameOperandsAndResultType]> {
  let description = "```mlir\n%r = treadle." # mnemonic # " " # example
    # " : tensor<4x" # !if(!or(!eq(type, Treadle_FloatTensor),
                               !eq(type, Treadle_InexactTensor)), "f32", "i32")
    # ">\n```\n\n"
    # "- (elementwise_c1) The operands and the result have one type.\n"
    # "- (elementwise_c2) It is a " # type.summary # ".\n";
  let results = (outs type:$result);
  let assemblyFormat = "operands attr-dict `:` type($result)";
}

class Treadle_UnaryOp<string mnemonic, string text, Type type,
                      string cost = kSimple, bit exact = 1>
    : Treadle_UniformOp<mnemonic, text, type, cost, exact, "%x"> {
  let arguments = (ins type:$input);
}

class Treadle_FunctionOp<string mnemonic, string text,
                         string cost = kTranscendental,
                         Type type = Treadle_InexactTensor>
    : Treadle_UnaryOp<mnemonic, text, type, cost, /*exact=*/0>;

class Treadle_BinaryOp<string mnemonic, string text, Type type,
                       string cost = kSimple, bit exact = 1,
                       list<Trait> traits = []>
    : Treadle_UniformOp<mnemonic, text, type, cost, exact, "%x, %y", traits> {
  let arguments = (ins type:$lhs, type:$rhs);
}

class Treadle_CommutativeOp<string mnemonic, string text, Type type>
    : Treadle_BinaryOp<mnemonic, text, type, kSimple, 1, [Commutative]>;

def AddOp : Treadle_CommutativeOp<"add", "Sum; `or` of booleans",
                                  Treadle_Tensor>;
def MulOp : Treadle_CommutativeOp<"mul", "Product; `and` of booleans",
                                  Treadle_Tensor>;
def MaxOp : Treadle_CommutativeOp<"max", "Maximum, or NaN if either is",
                                  Treadle_Tensor>;
def MinOp : Treadle_CommutativeOp<"min", "Minimum, or NaN if either is",
                                  Treadle_Tensor>;
def AndOp : Treadle_CommutativeOp<"and", "Bitwise and", Treadle_BitsTensor>;
def OrOp : Treadle_CommutativeOp<"or", "Bitwise or", Treadle_BitsTensor>;
def XorOp : Treadle_CommutativeOp<"xor", "Exclusive or", Treadle_BitsTensor>;

def SubOp : Treadle_BinaryOp<"sub", "Difference", Treadle_NumberTensor>;
def DivOp : Treadle_BinaryOp<"div",
    "Quotient; an integer divided by 0 has every bit set",
    Treadle_NumberTensor, kSlowerOnIntegers> {
  let hasCanonicalizer = 1;
}
def RemOp : Treadle_BinaryOp<"rem", "Remainder, with the dividend's sign",
                             Treadle_RealNumberTensor, kTranscendental>;
def PowOp : Treadle_BinaryOp<"pow", "Power", Treadle_NumberTensor,
                             kTranscendental, /*exact=*/0> {
  let hasCanonicalizer = 1;
}
def Atan2Op : Treadle_BinaryOp<"atan2", "Angle of the point (rhs, lhs)",
                               Treadle_InexactTensor, kTranscendental,
                               /*exact=*/0>;
def ShiftLeftOp : Treadle_BinaryOp<"shift_left",
    "Left shift; 0 if the amount is out of range", Treadle_IntegerTensor>;
def ShiftRightLogicalOp : Treadle_BinaryOp<"shift_right_logical",
    "Right shift that fills with zeros", Treadle_IntegerTensor>;
def ShiftRightArithmeticOp : Treadle_BinaryOp<"shift_right_arithmetic",
    "Right shift that fills with the top bit", Treadle_IntegerTensor>;

def NegOp : Treadle_UnaryOp<"neg", "Negation", Treadle_NumberTensor>;
def AbsOp : Treadle_UnaryOp<"abs", "Absolute value", Treadle_NumberTensor>;
def SignOp : Treadle_UnaryOp<"sign", "-1 or 1; zeros and NaN stay as they are",
                             Treadle_NumberTensor>;
def NotOp : Treadle_UnaryOp<"not", "Bitwise complement", Treadle_BitsTensor>;
def PopcountOp : Treadle_UnaryOp<"popcount", "Number of set bits",
                                 Treadle_IntegerTensor>;
def ClzOp : Treadle_UnaryOp<"clz", "Number of leading zero bits",
                            Treadle_IntegerTensor>;
def CeilOp : Treadle_UnaryOp<"ceil", "Round up", Treadle_FloatTensor>;
def FloorOp : Treadle_UnaryOp<"floor", "Round down", Treadle_FloatTensor>;
def RoundOp : Treadle_UnaryOp<"round", "Round to nearest, ties away from zero",
                              Treadle_FloatTensor>;
def RoundEvenOp : Treadle_UnaryOp<"round_even",
    "Round to nearest, ties to even", Treadle_FloatTensor>;
def SqrtOp : Treadle_UnaryOp<"sqrt", "Square root", Treadle_InexactTensor,
                             kDivision>;

def RsqrtOp : Treadle_FunctionOp<"rsqrt", "1 / sqrt(x)", kDivision>;
def CbrtOp : Treadle_FunctionOp<"cbrt", "Cube root">;
def ExpOp : Treadle_FunctionOp<"exp", "Exponential">;
def Expm1Op : Treadle_FunctionOp<"expm1", "exp(x) - 1">;
def LogOp : Treadle_FunctionOp<"log", "Natural logarithm">;
def Log1pOp : Treadle_FunctionOp<"log1p", "log(1 + x)">;
def LogisticOp : Treadle_FunctionOp<"logistic", "1 / (1 + exp(-x))">;
def TanhOp : Treadle_FunctionOp<"tanh", "Hyperbolic tangent">;
def SinOp : Treadle_FunctionOp<"sin", "Sine">;
def CosOp : Treadle_FunctionOp<"cos", "Cosine">;
def TanOp : Treadle_FunctionOp<"tan", "Tangent">;
def ErfOp : Treadle_FunctionOp<"erf", "Error function", kTranscendental,
                               Treadle_FloatTensor>;
def ErfcOp : Treadle_FunctionOp<"erfc", "1 - erf(x)", kTranscendental,
                                Treadle_FloatTensor>;

def FmaOp : Treadle_UniformOp<"fma", "lhs * rhs + addend, rounded once",
                              Treadle_FloatTensor, kSimple, 1, "%x, %y, %z"> {
  let arguments = (ins Treadle_FloatTensor:$lhs, Treadle_FloatTensor:$rhs,
                       Treadle_FloatTensor:$addend);
}

class Treadle_BooleansLike<string source, string booleans>
    : TypesMatchWith<booleans # " is booleans of the shape of " # source,
                     source, booleans, "::treadle::getBoolType($_self)">;

def IsFiniteOp : Treadle_ElementwiseOp<"is_finite",
    "Whether a float is neither infinite nor NaN", kSimple, 1,
    [Treadle_BooleansLike<"input", "result">]> {
  let description = [{
    ```mlir
    %r = treadle.is_finite %x : tensor<4xf32>
    ```

    - (is_finite_c1) The result is booleans of the input's shape.
  }];
  let arguments = (ins Treadle_FloatTensor:$input);
  let results = (outs Treadle_BoolTensor:$result);
  let assemblyFormat = "$input attr-dict `:` type($input)";
}

def CompareOp : Treadle_ElementwiseOp<"compare", "Comparison", kSimple, 1,
    [AllTypesMatch<["lhs", "rhs"]>, Treadle_BooleansLike<"lhs", "result">]> {
  let description = [{
    Only `ne` holds for a NaN. With `total_order`, floats are ordered as
    -NaN < -inf < -0 < +0 < +inf < +NaN.

    ```mlir
    %r = treadle.compare lt %x, %y total_order : tensor<4xf32>
    ```

    - (compare_c1) The operands have one type.
    - (compare_c2) The result is booleans of their shape.
  }];
  let arguments = (ins Treadle_Tensor:$lhs, Treadle_Tensor:$rhs,
                       Treadle_Direction:$direction, UnitAttr:$total_order);
  let results = (outs Treadle_BoolTensor:$result);
  let assemblyFormat = [{
    $direction $lhs `,` $rhs (`total_order` $total_order^)? attr-dict
    `:` type($lhs)
  }];
}

def SelectOp : Treadle_ElementwiseOp<"select", "Choice of elements", kSimple, 1,
    [AllTypesMatch<["on_true", "on_false", "result"]>,
     Treadle_BooleansLike<"result", "condition">]> {
  let description = [{
    ```mlir
    %r = treadle.select %condition, %x, %y : tensor<4xf32>
    ```

    - (select_c1) Both choices have the result's type.
    - (select_c2) The condition is booleans of their shape.
  }];
  let arguments = (ins Treadle_BoolTensor:$condition, Treadle_Tensor:$on_true,
                       Treadle_Tensor:$on_false);
  let results = (outs Treadle_Tensor:$result);
  let assemblyFormat = "operands attr-dict `:` type($result)";
}

class Treadle_CastOp<string mnemonic, string text, list<Trait> traits = []>
    : Treadle_ElementwiseOp<mnemonic, text, kSimple, 1,
                            traits # [AllShapesMatch<["input", "result"]>]> {
  let arguments = (ins Treadle_Tensor:$input);
  let results = (outs Treadle_Tensor:$result);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
}

def ConvertOp : Treadle_CastOp<"convert", "The nearest value of another type"> {
  let description = [{
    Integers wrap. A float becomes an integer by rounding towards zero and
    saturating, and NaN becomes 0. Conversion to `i1` gives true for every value
    but zero. Conversion of a complex number to any other real type drops its
    imaginary part.

    ```mlir
    %r = treadle.convert %x : tensor<4xf32> -> tensor<4xui8>
    ```

    - (convert_c1) The shape does not change.
  }];
}

def BitcastOp : Treadle_CastOp<"bitcast", "The same bits as another type",
    [AllMatchSameOperatorTrait<["input", "result"],
       "::mlir::getElementTypeOrSelf($_self).getIntOrFloatBitWidth()",
       "element width">]> {
  let description = [{
    ```mlir
    %r = treadle.bitcast %x : tensor<4xf32> -> tensor<4xui32>
    ```

    - (bitcast_c1) The shape does not change.
    - (bitcast_c2) The width of an element does not change.
  }];
  let arguments = (ins Treadle_RealTensor:$input);
  let results = (outs Treadle_RealTensor:$result);
}

//===----------------------------------------------------------------------===//
// Complex numbers and their parts
//===----------------------------------------------------------------------===//

class Treadle_PartsOf<string whole, string part>
    : TypesMatchWith<part # " has the type of a part of " # whole, whole, part,
                     "::treadle::getPartType($_self)">;

def ComplexOp : Treadle_Op<"complex", [Pure, Treadle_PartsOf<"result", "real">,
                                       Treadle_PartsOf<"result", "imag">]> {
  let summary = "Complex numbers from their parts";
  let description = [{
    ```mlir
    %r = treadle.complex %x, %y : tensor<4xcomplex<f32>>
    ```

    - (complex_c1) The operands have the result's shape and its parts' type.
  }];
  let arguments = (ins Treadle_FloatTensor:$real, Treadle_FloatTensor:$imag);
  let results = (outs Treadle_ComplexTensor:$result);
  let assemblyFormat = "$real `,` $imag attr-dict `:` type($result)";
}

class Treadle_PartOp<string mnemonic, string text>
    : Treadle_Op<mnemonic, [Pure, Treadle_PartsOf<"input", "result">]> {
  let summary = text;
  let description = "```mlir\n%r = treadle." # mnemonic
    # " %z : tensor<4xcomplex<f32>>\n```\n\n"
    # "- (part_c1) The result has the input's shape and its parts' type.\n";
  let arguments = (ins Treadle_ComplexTensor:$input);
  let results = (outs Treadle_FloatTensor:$result);
  let assemblyFormat = "$input attr-dict `:` type($input)";
}

def RealOp : Treadle_PartOp<"real", "Real part">;
def ImagOp : Treadle_PartOp<"imag", "Imaginary part">;

#endif // TREADLE_DIALECT_TREADLE_IR_ELEMENTWISEOPS_TD
