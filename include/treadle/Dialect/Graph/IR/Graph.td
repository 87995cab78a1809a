//===- Graph.td - The graph dialect ------------------------*- tablegen -*-===//

#ifndef TREADLE_DIALECT_GRAPH_IR_GRAPH_TD
#define TREADLE_DIALECT_GRAPH_IR_GRAPH_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/RegionKindInterface.td"
include "mlir/IR/SymbolInterfaces.td"

def GraphDialect : Dialect {
  let name = "graph";
  let cppNamespace = "::treadle::graph";
  let summary = "TensorFlow's dataflow graphs";
  let description = [{
    A GraphDef as it was written, with edges in place of names. The dialect
    knows no op type and no shape: both get their meaning when a graph is
    converted to the `treadle` dialect.
  }];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
}

//===----------------------------------------------------------------------===//
// Types
//===----------------------------------------------------------------------===//

class Graph_Type<string name, string keyword, string text>
    : TypeDef<GraphDialect, name> {
  let mnemonic = keyword;
  let summary = text;
}

def Graph_Data : Graph_Type<"Data", "data", "data edge">;
def Graph_Control : Graph_Type<"Control", "control", "control edge">;

def Graph_Named : Graph_Type<"Named", "named", "data type that MLIR lacks"> {
  let description = [{
    TensorFlow's name for it, in lower case: `!graph.named<"string">`.
  }];
  let parameters = (ins StringRefParameter<>:$spelling);
  let assemblyFormat = "`<` $spelling `>`";
}

def Graph_Variable : Graph_Type<"Variable", "variable", "resource variable"> {
  let description = [{
    `!graph.variable<tensor<3xf32>>`, or `!graph.variable<none>` before its
    first assignment.
  }];
  let parameters = (ins "::mlir::Type":$contents);
  let assemblyFormat = "`<` $contents `>`";
}

def Graph_List : Graph_Type<"List", "list", "list of tensors of one type"> {
  let description = [{
    A TensorList or TensorArray with room for `capacity` items, whose shape may
    be unknown until one is written. One that `grows` gets more room as needed:
    `!graph.list<8 x tensor<?x3xf32>, grows = false>`.
  }];
  let parameters = (ins "int64_t":$capacity, "::mlir::TensorType":$item,
                        "bool":$grows);
  let assemblyFormat = "`<` $capacity `x` $item `,` `grows` `=` $grows `>`";
}

//===----------------------------------------------------------------------===//
// Attributes
//===----------------------------------------------------------------------===//

class Graph_Attr<string name, string keyword, string text>
    : AttrDef<GraphDialect, name> {
  let mnemonic = keyword;
  let summary = text;
}

def Graph_Leading : Graph_Attr<"Leading", "leading",
                               "A tensor whose last given element repeats"> {
  let description = [{
    A GraphDef may give only the leading elements of a tensor, and the last of
    them then fills the rest:
    `#graph.leading<dense<[1, 2]> : tensor<2xi32>, tensor<9xi32>>`. A tensor of
    strings always has this form, with an array as its `elements`.
  }];
  let parameters = (ins "::mlir::Attribute":$elements,
                        "::mlir::RankedTensorType":$whole);
  let assemblyFormat = "`<` $elements `,` $whole `>`";
}

def Graph_Callee : Graph_Attr<"Callee", "callee",
                              "A function, with values for its attributes"> {
  let description = [{ `#graph.callee<"body", {T = f32}>` }];
  let parameters = (ins "::mlir::StringAttr":$function,
                        "::mlir::DictionaryAttr":$bindings);
  let assemblyFormat = "`<` $function `,` $bindings `>`";
}

def Graph_Unbound : Graph_Attr<"Unbound", "unbound",
                               "A value that a function's caller gives"> {
  let description = [{ `#graph.unbound<"T">` }];
  let parameters = (ins "::mlir::StringAttr":$key);
  let assemblyFormat = "`<` $key `>`";
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

class Graph_BodyOp<string mnemonic, list<Trait> traits>
    : Op<GraphDialect, mnemonic, traits # [IsolatedFromAbove, SingleBlock,
         RegionKindInterface, HasOnlyGraphRegion,
         HasParent<"::mlir::ModuleOp">]> {
  let regions = (region SizedRegion<1>:$region);
  let hasRegionVerifier = 1;
}

def GraphOp : Graph_BodyOp<"graph", [NoTerminator, NoRegionArguments]> {
  let summary = "The top-level nodes, in any order";
  let description = [{
    ```mlir
    graph.graph {
      %x:2 = graph.node "Placeholder" "x" {dtype = f32} -> 1
    }
    ```

    - (graph_c1) It holds only nodes, inputs and outputs.
    - (graph_c2) The nodes' names are distinct.
    - (graph_c3) So are the inputs' names, their tensors, and the outputs' names.
  }];
  let assemblyFormat = "attr-dict-with-keyword $region";
}

def FunctionOp : Graph_BodyOp<"function", [Symbol]> {
  let summary = "A function of the library";
  let description = [{
    `defaults` stand for the attributes that a caller leaves unbound. The names
    of the nodes are relative to the caller's, unless the function was
    `extracted` from a graph.

    ```mlir
    graph.function @negate {
    ^bb0(%x: !graph.data):
      %y:2 = graph.node "Neg" "y" (%x) -> 1
      graph.return (%y#0)
    }
    ```

    - (function_c1) It takes data, holds only nodes, and ends in a return.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, UnitAttr:$extracted,
                       OptionalAttr<DictionaryAttr>:$defaults);
  let assemblyFormat = [{
    $sym_name (`extracted` $extracted^)? (`defaults` $defaults^)?
    attr-dict-with-keyword $region
  }];
  let extraClassDeclaration = [{
    ReturnOp getReturn();
  }];
}

def NodeOp : Op<GraphDialect, "node", [AttrSizedOperandSegments,
                                       ParentOneOf<["GraphOp", "FunctionOp"]>]> {
  let summary = "One node";
  let description = [{
    The results are the node's outputs, up to the last one that is used, and
    then a value from which control edges start. Among the node's attributes, a
    data type is an MLIR element type, and a shape is a tensor of `!graph.data`.

    ```mlir
    %sum:2 = graph.node "AddV2" "sum" (%x#0, %y#0) after (%z#1) on "/cpu:0"
        {T = f32} -> 1
    ```
  }];
  let arguments = (ins StrAttr:$op_type, StrAttr:$node_name,
                       Variadic<Graph_Data>:$inputs,
                       Variadic<Graph_Control>:$controls,
                       OptionalAttr<StrAttr>:$device,
                       OptionalAttr<StrAttr>:$assigned_device,
                       OptionalAttr<DictionaryAttr>:$node_attrs);
  let results = (outs Variadic<Graph_Data>:$outputs, Graph_Control:$done);
  let builders = [
    OpBuilder<(ins "::llvm::StringRef":$type, "::llvm::StringRef":$name,
                   "size_t":$numOutputs, "::mlir::ValueRange":$inputs,
                   CArg<"::mlir::ValueRange", "{}">:$controls,
                   CArg<"::mlir::DictionaryAttr", "{}">:$attributes)>];
  let assemblyFormat = [{
    $op_type $node_name (` ` `(` $inputs^ `)`)? (`after` ` ` `(` $controls^ `)`)?
    (`on` $device^)? (`assigned` $assigned_device^)? ($node_attrs^)?
    `->` custom<Count>(type($outputs)) attr-dict-with-keyword
  }];
  let extraClassDeclaration = [{
    /// A node has fewer outputs than this.
    static constexpr size_t kOutputLimit = 1 << 16;

    /// One of the node's own attributes, or null.
    ::mlir::Attribute findAttribute(::llvm::StringRef name);
    /// The assigned device, or else the requested one, or else nothing.
    ::llvm::StringRef getPlacement();
    /// A location that reads "scope/name (Type)".
    ::mlir::Location getTag(::llvm::StringRef scope = "");
    /// An error at that location.
    ::mlir::InFlightDiagnostic report() { return ::mlir::emitError(getTag()); }
  }];
}

class Graph_PortOp<string mnemonic>
    : Op<GraphDialect, mnemonic, [HasParent<"GraphOp">]> {
  let arguments = (ins StrAttr:$port_name, Graph_Data:$tensor,
                       OptionalAttr<TypeAttr>:$declared_type,
                       OptionalAttr<StrArrayAttr>:$size_names);
  let assemblyFormat = [{
    $port_name $tensor (`as` $declared_type^)? (`sizes` $size_names^)? attr-dict
  }];
  let hasVerifier = 1;
}

def InputOp : Graph_PortOp<"input"> {
  let summary = "An input of the model's own interface";
  let description = [{
    It gives any string as the name by which a tensor is fed. A graph that has
    inputs takes them all, in the order of these ops, even those that nothing
    reads. The type and the names of its symbolic sizes are for callers to read.

    A `Placeholder` or a `VarHandleOp` with the attribute `_stored` has the
    model's array of that name as its value, unless it is fed. So an input on
    such a placeholder has a default.

    ```mlir
    graph.input "ids" %x#0 as tensor<?x8xi64> sizes ["batch", ""]
    ```

    - (input_c1) If its sizes have names, there is one for each dimension.
  }];
}

def OutputOp : Graph_PortOp<"output"> {
  let summary = "An output of the model's own interface";
  let description = [{
    It gives any string as the name by which a tensor is fetched, even one that
    an input has. A graph's outputs are its fetches, unless others are chosen.

    ```mlir
    graph.output "scores" %y#0 as tensor<?x10xf32> sizes ["batch", ""]
    ```

    - (output_c1) If its sizes have names, there is one for each dimension.
  }];
}

def ReturnOp : Op<GraphDialect, "return", [Terminator, HasParent<"FunctionOp">,
                                           AttrSizedOperandSegments]> {
  let summary = "A function's results, and the nodes that must have run";
  let description = [{
    ```mlir
    graph.return (%loss#0) after (%update#0)
    ```
  }];
  let arguments = (ins Variadic<Graph_Data>:$values,
                       Variadic<Graph_Control>:$controls);
  let assemblyFormat = [{
    (` ` `(` $values^ `)`)? (`after` ` ` `(` $controls^ `)`)? attr-dict
  }];
}

#endif // TREADLE_DIALECT_GRAPH_IR_GRAPH_TD
