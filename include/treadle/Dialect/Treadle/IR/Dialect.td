//===- Dialect.td - The dialect, its types and attributes --*- tablegen -*-===//

#ifndef TREADLE_DIALECT_TREADLE_IR_DIALECT_TD
#define TREADLE_DIALECT_TREADLE_IR_DIALECT_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "treadle/Dialect/Treadle/IR/Indexing.td"
include "treadle/Dialect/Treadle/IR/Permutable.td"

def TreadleDialect : Dialect {
  let name = "treadle";
  let cppNamespace = "::treadle";
  let summary = "Pure ops on tensors of static shape";
  let description = [{
    Tensors are row-major values. Their elements are `i1`, signed integers
    (written signless, `i8` to `i64`), `ui8` to `ui64`, `f16`, `bf16`, `f32` or
    `f64`. Every op is defined for every input.

    Until `treadle-expand-complex` and `treadle-expand-small-types` have run,
    elements may also be `complex<f32>`, `complex<f64>`, integers of 2 or 4 bits
    and floats of 4 to 8 bits. Complex numbers are ordered by their real part,
    and then by their imaginary part.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::math::MathDialect"];
  let hasCanonicalizer = 1;
  let hasConstantMaterializer = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
  let useDefaultAttributePrinterParser = 1;
  let extraClassDeclaration = [{
  private:
    // Each family is registered by the file that compiles it.
    void addControlOps();
    void addEffectOps();
    void addElementwiseOps();
    void addGatherScatterOps();
    void addReductionOps();
    void addShapeOps();
    void addShardingOps();
    void addWindowOps();
  }];
}

//===----------------------------------------------------------------------===//
// Types
//===----------------------------------------------------------------------===//

class Treadle_TensorOf<Pred element, string elements>
    : Type<And<[CPred<"::treadle::isTensorType($_self)">,
                SubstLeaves<"$_self", "::mlir::getElementTypeOrSelf($_self)",
                            element>]>,
           "tensor of " # elements # ", of static shape",
           "::mlir::RankedTensorType">;

def Treadle_Tensor : Treadle_TensorOf<TruePred, "a supported element type">;
def Treadle_BoolTensor : Treadle_TensorOf<I1.predicate, "booleans">;
def Treadle_NumberTensor : Treadle_TensorOf<Neg<I1.predicate>, "numbers">;
def Treadle_RealTensor
    : Treadle_TensorOf<Neg<AnyComplex.predicate>, "real elements">;
def Treadle_RealNumberTensor
    : Treadle_TensorOf<Neg<Or<[I1.predicate, AnyComplex.predicate]>>,
                       "integers or floats">;
def Treadle_ComplexTensor
    : Treadle_TensorOf<AnyComplex.predicate, "complex numbers">;
def Treadle_InexactTensor
    : Treadle_TensorOf<Or<[AnyFloat.predicate, AnyComplex.predicate]>,
                       "floats or complex numbers">;
def Treadle_FloatTensor : Treadle_TensorOf<AnyFloat.predicate, "floats">;
def Treadle_BitsTensor
    : Treadle_TensorOf<AnyInteger.predicate, "booleans or integers">;
def Treadle_IntegerTensor
    : Treadle_TensorOf<And<[AnyInteger.predicate, Neg<I1.predicate>]>,
                       "integers">;

//===----------------------------------------------------------------------===//
// Attributes
//===----------------------------------------------------------------------===//

def Treadle_IntAttr
    : TypedSignlessIntegerAttrBase<I64, "int64_t", "64-bit integer"> {
  let convertFromStorage = "$_self.getInt()";
}

def Treadle_DenseAttr
    : ElementsAttrBase<CPred<"::llvm::isa<::mlir::DenseElementsAttr>($_self)">,
                       "dense elements"> {
  let storageType = "::mlir::DenseElementsAttr";
  let returnType = "::mlir::DenseElementsAttr";
  let convertFromStorage = "$_self";
}

class Treadle_Enum<string name, string summary, list<I32EnumAttrCase> cases>
    : I32EnumAttr<name, summary, cases> {
  let cppNamespace = "::treadle";
}

def Treadle_Direction : Treadle_Enum<"Direction", "comparison direction", [
  I32EnumAttrCase<"EQ", 0, "eq">, I32EnumAttrCase<"NE", 1, "ne">,
  I32EnumAttrCase<"GE", 2, "ge">, I32EnumAttrCase<"GT", 3, "gt">,
  I32EnumAttrCase<"LE", 4, "le">, I32EnumAttrCase<"LT", 5, "lt">]>;

def Treadle_Precision : Treadle_Enum<"Precision", "least precision of products",
  [I32EnumAttrCase<"High", 1, "high">,
   I32EnumAttrCase<"Highest", 2, "highest">]>;

def Treadle_BufferKind : Treadle_Enum<"BufferKind", "kind of memory", [
  I32EnumAttrCase<"Argument", 0, "argument">,
  I32EnumAttrCase<"Result", 1, "result">,
  I32EnumAttrCase<"Arena", 2, "arena">,
  I32EnumAttrCase<"Constant", 3, "constant">]> {
  let genSpecializedAttr = 0;
}

def Treadle_BufferAttr : AttrDef<TreadleDialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "Where version 1 of the dialect stored a tensor";
  let description = [{
    Stored programs may have it. `treadle-upgrade` drops it, and their buffers are
    planned again.
  }];
  let parameters = (ins EnumParameter<Treadle_BufferKind>:$kind,
                        "int64_t":$position);
  let assemblyFormat = "`<` $kind `,` $position `>`";
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

class Treadle_Op<string mnemonic, list<Trait> traits = []>
    : Op<TreadleDialect, mnemonic, traits>;

// The op's regions compute on single elements, as tensors of rank 0. They become
// part of the op's kernel, so their values are never in memory.
def Treadle_ScalarRegionsTrait : NativeOpTrait<"ScalarRegions"> {
  let cppNamespace = "::treadle";
}
def Treadle_ScalarRegions : TraitList<[Treadle_ScalarRegionsTrait,
    RecursiveMemoryEffects, RecursivelySpeculatable]>;

// An op whose body combines elements of its inputs, starting from its inits.
class Treadle_ReducingOp<string mnemonic, string syntax,
                         list<Trait> traits = []>
    : Treadle_Op<mnemonic, traits # [Treadle_ScalarRegions,
                                     SameVariadicOperandSize,
                                     InferTypeOpAdaptor]> {
  dag operandLists = (ins Variadic<Treadle_Tensor>:$inputs,
                          Variadic<Treadle_Tensor>:$inits);
  let results = (outs Variadic<Treadle_Tensor>:$results);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "` ` `(` $inputs `)` `inits` ` ` `(` $inits `)` "
    # syntax # [{
    attr-dict `:` functional-type(operands, results)
    `body` `` custom<Body>($body)
  }];
  let hasVerifier = 1;
}

#endif // TREADLE_DIALECT_TREADLE_IR_DIALECT_TD
