//===- Dialect.td - The dialect, its type and attributes ---*- tablegen -*-===//

#ifndef TREADLE_DIALECT_EXEC_IR_DIALECT_TD
#define TREADLE_DIALECT_EXEC_IR_DIALECT_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def ExecDialect : Dialect {
  let name = "exec";
  let cppNamespace = "::treadle::exec";
  let summary = "A program whose tensors have places in memory";
  let description = [{
    Buffer planning turns a function on tensors into an `exec.program`, in which
    every value is a buffer at a fixed address. Its ops run in order, and each
    says which buffers it reads and which it writes. Only the body of an
    `exec.kernel` still has tensors.
  }];
  let dependentDialects = ["::treadle::TreadleDialect"];
  let hasOperationAttrVerify = 1;
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
}

def Exec_Buffer : TypeDef<ExecDialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "buffer";
  let description = [{
    A buffer is a range of bytes, whose size its definition gives. It has no
    element type, because the tensors that it holds in turn may differ in theirs.
  }];
}

class Exec_Attr<string name, string attrMnemonic> : AttrDef<ExecDialect, name> {
  let mnemonic = attrMnemonic;
  let assemblyFormat = "`<` struct(params) `>`";
}

def Exec_TargetAttr : Exec_Attr<"Target", "target"> {
  let summary = "The machine that a module is compiled for";
  let description = [{
    It is the module's attribute `exec.target`. `triple` and `cpu` are LLVM's
    names for the host. `features` says how the host differs from that CPU, as in
    `"+f16c,-avx512f"`. The sizes are those of one core's data caches. With
    `gpu`, the kernels are for that NVIDIA architecture.

    ```mlir
    #exec.target<triple = "x86_64-pc-linux-gnu", cpu = "haswell",
                 l1_bytes = 32768, l2_bytes = 524288, gpu = "sm_80">
    ```
  }];
  let parameters = (ins StringRefParameter<>:$triple, StringRefParameter<>:$cpu,
                        StringRefParameter<"", [{""}]>:$features,
                        "int64_t":$l1_bytes, "int64_t":$l2_bytes,
                        StringRefParameter<"", [{""}]>:$gpu);
  let extraClassDeclaration = [{
    static constexpr ::llvm::StringLiteral kAttributeName = "exec.target";
  }];
  let genVerifyDecl = 1;
}

def Exec_ShardsAttr : Exec_Attr<"Shards", "shards"> {
  let summary = "How an array is divided between partitions";
  let description = [{
    An array of the type `whole` is cut into a `grid` of shards. `shard` has the
    row-major number of the one that each partition holds, or -1 for none. If the
    array is a sum of partial results, `partial` says whose shard that is.
  }];
  let parameters = (ins "::mlir::RankedTensorType":$whole,
                        "::mlir::DenseI64ArrayAttr":$grid,
                        "::mlir::DenseI64ArrayAttr":$shard,
                        OptionalParameter<"::mlir::DenseI64ArrayAttr">:$partial);
}

def Exec_ParameterAttr : Exec_Attr<"Parameter", "parameter"> {
  let summary = "An argument or a result, as callers see it";
  let description = [{
    With a `layout`, which lists the dimensions of the caller's array from the
    fastest to the slowest, `type` is the row-major view of that array's memory.
    An argument that `aliases` a result is donated, and has that result's buffer.
    Unless it `must_alias`, the runtime copies it for a caller who keeps it.

    With a `least_shape`, `type` has the bounds of its dynamic dimensions, and the
    last argument, or result, lists their true sizes. The `equal_sizes` of that
    last argument has, for each size, the place of the first one that it must equal.

    A `weight` is bound once, from a file in which it has that type. Its elements
    are given the dimensions of `type`, and are then put in the `layout`.

    ```mlir
    #exec.parameter<type = tensor<4xf32>, name = "x:0", aliases = 0>
    ```
  }];
  let parameters = (ins
    "::mlir::RankedTensorType":$type,
    OptionalParameter<"::mlir::DenseI64ArrayAttr">:$layout,
    OptionalParameter<"ShardsAttr">:$shards,
    StringRefParameter<"", [{""}]>:$name,
    StringRefParameter<"", [{""}]>:$memory_kind,
    DefaultValuedParameter<"int64_t", "-1">:$aliases,
    DefaultValuedParameter<"bool", "false">:$must_alias,
    OptionalParameter<"::mlir::DenseI64ArrayAttr">:$least_shape,
    OptionalParameter<"::mlir::DenseI64ArrayAttr">:$equal_sizes,
    OptionalParameter<"::mlir::RankedTensorType">:$weight);
}

def Exec_CpuLaunchAttr : Exec_Attr<"CpuLaunch", "cpu_launch"> {
  let summary = "How to call a kernel's code on a CPU";
  let description = [{
    The threads divide the `units` of work between them, and each needs
    `scratch_bytes`. `cost` estimates the instructions of all the units.
    Threads avoid cutting a block of `units_per_block`, which repeats some work.
  }];
  let parameters = (ins "::mlir::FlatSymbolRefAttr":$callee, "int64_t":$units,
                        "int64_t":$cost,
                        DefaultValuedParameter<"int64_t", "0">:$scratch_bytes,
                        DefaultValuedParameter<"int64_t", "1">:$units_per_block);
}

def Exec_GpuLaunchAttr : Exec_Attr<"GpuLaunch", "gpu_launch"> {
  let summary = "How to launch a function of a kernel's code on a GPU";
  let description = [{
    The function is launched `steps` times in a row. `scratch_bytes` is device
    memory, which the functions of one kernel share.
  }];
  let parameters = (ins StringRefParameter<>:$function, "int64_t":$blocks,
                        "int64_t":$threads,
                        DefaultValuedParameter<"int64_t", "0">:$shared_bytes,
                        DefaultValuedParameter<"int64_t", "1">:$steps,
                        DefaultValuedParameter<"int64_t", "0">:$scratch_bytes);
}

#endif // TREADLE_DIALECT_EXEC_IR_DIALECT_TD
