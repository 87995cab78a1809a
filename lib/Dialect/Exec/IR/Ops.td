//===- Ops.td - Programs, buffers and kernels --------------*- tablegen -*-===//

#ifndef TREADLE_DIALECT_EXEC_IR_OPS_TD
#define TREADLE_DIALECT_EXEC_IR_OPS_TD

include "Dialect/Exec/IR/Dialect.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Exec_Op<string mnemonic, list<Trait> traits = []>
    : Op<ExecDialect, mnemonic, traits>;

def Exec_Int : TypedSignlessIntegerAttrBase<I64, "int64_t", "64-bit integer"> {
  let convertFromStorage = "$_self.getInt()";
}
def Exec_Count : ConfinedAttr<Exec_Int, [IntNonNegative]>;
def Exec_Parameters
    : TypedArrayAttrBase<Exec_ParameterAttr, "array of parameters">;

def ProgramOp : Exec_Op<"program", [IsolatedFromAbove, NoTerminator, SingleBlock,
    Symbol, DeclareOpInterfaceMethods<OpAsmOpInterface,
                                      ["getAsmBlockArgumentNames"]>]> {
  let summary = "What one run of an executable does";
  let description = [{
    The caller provides a buffer for each argument and each result. All others
    are constants, or lie in one arena of `arena_bytes`.

    ```mlir
    exec.program @main(%x: <type = tensor<8xf32>>)
        -> (%y: <type = tensor<8xf32>>) arena 64 {
      %t = exec.temporary offset 0 : tensor<8xf32>
      exec.dispatch @square reads(%x) writes(%t)
      exec.dispatch @square reads(%t) writes(%y)
    }
    ```

    It runs on `replicas` times `partitions` devices together, and serves every
    partition unless it names one. A nesting groups the arrays into tuples, with
    a dot for each array, as in `"(..)."`.

    - (program_c1) The parameters are tensors of the `treadle` dialect, and each
      layout is an order of its dimensions.
    - (program_c2) An argument aliases only a result of its size that no other
      aliases. The body then uses the result's buffer, and not the argument's.
    - (program_c3) With several partitions, every parameter has shards for them.
      A device assignment has an entry for each device, and `partition` names
      one that exists.
    - (program_c4) The body holds only ops of this dialect.
    - (program_c5) Every temporary lies within the arena, and is aligned.
    - (program_c6) The first op that uses a temporary only writes it.
    - (program_c7) Temporaries that are live at the same time do not overlap.
    - (program_c8) Some op writes each result, unless that is empty or aliased.
    - (program_c9) A least shape lies within its type. If an argument has one, the
      last argument is a list of all their dynamic sizes, and likewise for results.
    - (program_c10) A weight is a static argument of the same size in bytes, with no
      shards and no alias.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, Exec_Parameters:$inputs,
                       Exec_Parameters:$outputs, Exec_Count:$arena_bytes,
                       OptionalAttr<StrAttr>:$argument_nesting,
                       OptionalAttr<StrAttr>:$result_nesting,
                       DefaultValuedAttr<ConfinedAttr<Exec_Int, [IntPositive]>,
                                         "1">:$replicas,
                       DefaultValuedAttr<ConfinedAttr<Exec_Int, [IntPositive]>,
                                         "1">:$partitions,
                       OptionalAttr<Exec_Count>:$partition,
                       OptionalAttr<DenseI64ArrayAttr>:$device_assignment);
  let regions = (region SizedRegion<1>:$region);
  let extraClassDeclaration = [{
    /// The arguments and then the results, as in the body's block.
    ::llvm::SmallVector<ParameterAttr> getParameters();
    ParameterAttr getParameter(unsigned position);
  }];
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let hasRegionVerifier = 1;
}

def TemporaryOp : Exec_Op<"temporary"> {
  let summary = "A buffer in the arena";
  let description = [{
    It has the size of `type`, which is that of the first tensor that it holds.
    It is live from its first use to its last. A use within a loop or a switch
    keeps it live throughout that op.

    ```mlir
    %t = exec.temporary offset 128 : tensor<8xf32>
    ```

    - (temporary_c1) The type is a tensor of the `treadle` dialect.
  }];
  let arguments = (ins Exec_Count:$offset,
                       TypeAttrOf<AnyRankedTensor>:$tensor_type);
  let results = (outs Res<Exec_Buffer, "buffer", [MemAlloc]>:$buffer);
  let assemblyFormat = "`offset` $offset attr-dict `:` $tensor_type";
  let hasVerifier = 1;
}

def ConstantOp : Exec_Op<"constant", [Pure]> {
  let summary = "A buffer that is stored in the executable";
  let description = [{
    ```mlir
    %c = exec.constant dense<[1.0, 2.0]> : tensor<2xf32>
    ```

    - (constant_c1) The value is a dense tensor of the `treadle` dialect.
  }];
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Exec_Buffer:$buffer);
  let assemblyFormat = "attr-dict $value";
  let hasVerifier = 1;
}

def KernelOp : Exec_Op<"kernel", [IsolatedFromAbove, Symbol]> {
  let summary = "A fusion that dispatches can run";
  let description = [{
    Equal fusions share one kernel. A back end generates its code, and then
    records the `strategy` that it chose and the `launches` that run the code.

    ```mlir
    exec.kernel @square(%x: tensor<8xf32>) {
      %r = treadle.fusion (%x) : (tensor<8xf32>) -> tensor<8xf32>
          body(%a: tensor<8xf32>) {
        %s = treadle.mul %a, %a : tensor<8xf32>
        treadle.yield %s : tensor<8xf32>
      }
      exec.return %r : tensor<8xf32>
    }
    ```

    - (kernel_c1) The body is one fusion of its arguments, and returns its results.
    - (kernel_c2) It has no complex numbers and no small types. The stage
      `simplify` replaces those by the types that they are stored as.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, OptionalAttr<StrAttr>:$strategy,
    OptionalAttr<TypedArrayAttrBase<
        AnyAttrOf<[Exec_CpuLaunchAttr, Exec_GpuLaunchAttr]>,
        "array of launches">>:$launches);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    $sym_name `` custom<Body>($body) (`strategy` $strategy^)?
    (`launches` $launches^)? attr-dict
  }];
  let extraClassDeclaration = [{
    ::treadle::FusionOp getFusion();
  }];
  let hasRegionVerifier = 1;
}

def ReturnOp : Exec_Op<"return", [HasParent<"KernelOp">, Pure, Terminator]> {
  let summary = "The results of a kernel";
  let arguments = (ins Variadic<AnyRankedTensor>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

defvar kBuffers = "`reads` `(` $reads `)` `writes` `(` $writes `)`";

def DispatchOp : Exec_Op<"dispatch", [AttrSizedOperandSegments,
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Run a kernel on buffers";
  let description = [{
    ```mlir
    exec.dispatch @square reads(%x) writes(%t)
    ```

    - (dispatch_c1) It names a kernel.
    - (dispatch_c2) A result that updates an input has that input's buffer. Any
      other has an input's buffer only if the kernel can overwrite that input.
    - (buffers_c1) There is a buffer of the right size for each input and result.
    - (buffers_c2) The written buffers are distinct results and temporaries.
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel,
                       Arg<Variadic<Exec_Buffer>, "buffers", [MemRead]>:$reads,
                       Arg<Variadic<Exec_Buffer>, "buffers", [MemWrite]>:$writes);
  let assemblyFormat = !strconcat("$kernel ", kBuffers, " attr-dict");
}

def CallOp : Exec_Op<"call", [AttrSizedOperandSegments]> {
  let summary = "Call a function that the runtime provides";
  let description = [{
    External calls and collectives both become this op. `type` is what the
    function is told about its arrays. A call that `has_effects` may wait for the
    host or for another device.

    ```mlir
    exec.call "treadle.fft" reads(%x) writes(%y) config {dimension = 0}
        : (tensor<8xf32>) -> tensor<5xcomplex<f32>>
    ```

    The constraints of `exec.dispatch` on buffers hold, and `config` is as in
    `treadle.external_call`.
  }];
  let arguments = (ins StrAttr:$target, Variadic<Exec_Buffer>:$reads,
                       Variadic<Exec_Buffer>:$writes,
                       DefaultValuedAttr<DictionaryAttr, "{}">:$config,
                       TypeAttrOf<FunctionType>:$type, UnitAttr:$has_effects);
  let assemblyFormat = !strconcat("$target ", kBuffers, [{
    (`has_effects` $has_effects^)? (`config` $config^)? attr-dict `:` $type
  }]);
  let hasVerifier = 1;
}

class Exec_ControlOp<string mnemonic>
    : Exec_Op<mnemonic, [NoRegionArguments, NoTerminator, SingleBlock]>;

def WhileOp : Exec_ControlOp<"while"> {
  let summary = "Run a region for as long as a condition holds";
  let description = [{
    The loop's state stays in the same buffers from one iteration to the next.

    ```mlir
    exec.while {
      exec.dispatch @less reads(%i) writes(%more)
      exec.condition %more
    } do {
      exec.dispatch @increment reads(%i) writes(%i)
    }
    ```

    - (while_c1) Only the first region ends in a condition, which is one byte.
  }];
  let regions = (region SizedRegion<1>:$before, SizedRegion<1>:$after);
  let assemblyFormat = "$before `do` $after attr-dict";
  let hasRegionVerifier = 1;
}

def ConditionOp : Exec_Op<"condition", [HasParent<"WhileOp">, Terminator]> {
  let summary = "End the loop unless a boolean is true";
  let arguments = (ins Arg<Exec_Buffer, "buffer", [MemRead]>:$flag);
  let assemblyFormat = "$flag attr-dict";
}

def RepeatOp : Exec_ControlOp<"repeat"> {
  let summary = "Run a region a fixed number of times";
  let description = [{
    The host has no condition to read, so it need not wait for a GPU.

    ```mlir
    exec.repeat 10 {
      exec.dispatch @increment reads(%i) writes(%i)
    }
    ```
  }];
  let arguments = (ins Exec_Count:$trip_count);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$trip_count $region attr-dict";
}

def SwitchOp : Exec_ControlOp<"switch"> {
  let summary = "Run the region that a buffer's value names";
  let description = [{
    A value that is out of range names the last region. A boolean is 0 or 1, so
    the `else` region of a `treadle.if` comes first here.

    ```mlir
    exec.switch %index {
      exec.dispatch @square reads(%x) writes(%y)
    }, {
    }
    ```

    - (switch_c1) The selector is a boolean or an `i32`, and there is a region.
  }];
  let arguments = (ins Exec_Buffer:$selector);
  let regions = (region VariadicRegion<SizedRegion<1>>:$branches);
  let assemblyFormat = "$selector $branches attr-dict";
  let hasVerifier = 1;
}

#endif // TREADLE_DIALECT_EXEC_IR_OPS_TD
