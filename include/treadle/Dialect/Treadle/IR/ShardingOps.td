//===- ShardingOps.td - Annotations and collectives --------*- tablegen -*-===//

#ifndef TREADLE_DIALECT_TREADLE_IR_SHARDINGOPS_TD
#define TREADLE_DIALECT_TREADLE_IR_SHARDINGOPS_TD

include "treadle/Dialect/Treadle/IR/Sharding.td"
include "treadle/Dialect/Treadle/IR/ShardingRule.td"

//===----------------------------------------------------------------------===//
// Before partitioning
//===----------------------------------------------------------------------===//

def ConstrainOp : Treadle_Op<"constrain",
                             [Pure, AllTypesMatch<["input", "result"]>]> {
  let summary = "The same tensor, with a given sharding";
  let description = [{
    ```mlir
    %r = treadle.constrain %x <#mesh, [{"x"}, {?} ]> : tensor<8x4xf32>
    ```

    - (constrain_c1) A mesh sharding has an entry for each dimension.
  }];
  let arguments = (ins Treadle_Tensor:$input, Treadle_ShardingAttr:$sharding);
  let results = (outs Treadle_Tensor:$result);
  let assemblyFormat = "$input ` ` `` $sharding attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def ShardAlikeOp : Treadle_Op<"shard_alike"> {
  let summary = "Give the tensors of a group the same sharding";
  let description = [{
    This is Shardy's `sharding_group`. A tensor whose shape differs from that of
    the group's first tensor is ignored.

    ```mlir
    treadle.shard_alike %x group 3 : tensor<8xf32>
    ```
  }];
  let arguments = (ins Treadle_Tensor:$input, Treadle_IntAttr:$group);
  let assemblyFormat = "$input `group` $group attr-dict `:` type($input)";
}

def Treadle_ShardingsAttr
    : TypedArrayAttrBase<Treadle_ShardingAttr, "array of shardings">;

def ManualOp : Treadle_Op<"manual",
    [RecursiveMemoryEffects, RecursivelySpeculatable, IsolatedFromAbove]> {
  let summary = "A region that is written for one shard along some axes";
  let description = [{
    This is JAX's `shard_map`. The body takes one shard of each input along
    `axes`, and does its own communication along them. The compiler still shards
    the body along the mesh's other axes.

    ```mlir
    %r = treadle.manual (%x) axes ["x"] in [#rows] out [#rows]
        : (tensor<8xf32>) -> tensor<8xf32> body(%shard: tensor<4xf32>) {
      %sum = treadle.all_reduce add %shard groups [[0, 1]] : tensor<4xf32>
      treadle.yield %sum : tensor<4xf32>
    }
    ```

    - (manual_c1) Each input and result has a mesh sharding of its rank, and
      all are on one mesh.
    - (manual_c2) `axes` are distinct axes of that mesh.
    - (manual_c3) In the sharding of a dimension, those axes come before any
      other, and they divide the dimension evenly.
    - (manual_c4) The body takes the inputs' shards along `axes`, and yields the
      results' shards.
  }];
  let arguments = (ins Variadic<Treadle_Tensor>:$inputs, StrArrayAttr:$axes,
                       Treadle_ShardingsAttr:$in_shardings,
                       Treadle_ShardingsAttr:$out_shardings);
  let results = (outs Variadic<Treadle_Tensor>:$results);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    ` ` `(` $inputs `)` `axes` $axes `in` $in_shardings `out` $out_shardings
    attr-dict `:` functional-type($inputs, results) `body` `` custom<Body>($body)
  }];
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Between devices
//===----------------------------------------------------------------------===//

def PartitionIdOp : Treadle_Op<"partition_id", [Pure]> {
  let summary = "The number of the partition that is running";
  let description = [{
    ```mlir
    %r = treadle.partition_id : tensor<ui32>
    ```

    - (partition_id_c1) The result is a `ui32` scalar.
  }];
  let results = (outs Treadle_Tensor:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Treadle_GroupsAttr : ElementsAttrBase<And<[I64ElementsAttr.predicate,
    CPred<"::llvm::cast<::mlir::DenseIntElementsAttr>($_self)"
          ".getType().getRank() == 2">]>, "matrix of 64-bit device numbers"> {
  let storageType = "::mlir::DenseIntElementsAttr";
  let returnType = "::mlir::DenseIntElementsAttr";
  let convertFromStorage = "$_self";
}

// Every device of a group must run its collectives in the same order. The
// effects keep passes from reordering, merging or removing them.
class Treadle_CollectiveOp<string mnemonic, list<Trait> traits = []>
    : Treadle_Op<mnemonic, traits # [MemoryEffects<[MemRead, MemWrite]>]> {
  let results = (outs Treadle_Tensor:$result);
  let hasVerifier = 1;
}

defvar kSameType = AllTypesMatch<["input", "result"]>;
defvar kGroups = " `groups` custom<Groups>($groups) attr-dict `:` type($input)";
defvar kToResult = " `->` type($result)";

def AllReduceOp : Treadle_CollectiveOp<"all_reduce", [kSameType]> {
  let summary = "Combine the inputs of each group of devices";
  let description = [{
    Devices are numbered `replica * partitions + partition`. Inputs are combined
    in their group's order, and every member gets the same bits.

    ```mlir
    %r = treadle.all_reduce add %x groups [[0, 1], [2, 3]] : tensor<4xf32>
    ```

    - (collective_c1) The groups are not empty, and name distinct devices. An
      all-reduce may pad its smaller groups with -1.
    - (collective_c2) Only integers and booleans have `and`, `or` and `xor`, and
      complex numbers have only `add`.
  }];
  let arguments = (ins Treadle_Tensor:$input, Treadle_Combiner:$combiner,
                       Treadle_GroupsAttr:$groups);
  let assemblyFormat = !strconcat("$combiner $input", kGroups);
}

def ReduceScatterOp : Treadle_CollectiveOp<"reduce_scatter"> {
  let summary = "Combine a group's inputs, and give each member one part";
  let description = [{
    ```mlir
    %r = treadle.reduce_scatter add %x dimension 0 groups [[0, 1]]
        : tensor<4xf32> -> tensor<2xf32>
    ```

    The constraints of `treadle.all_reduce` hold, and:

    - (collective_c3) Each dimension attribute is a dimension of the input. The
      size of a group divides the dimension that is split.
    - (collective_c4) The result has the input's type, with the dimension that is
      split divided by the size of a group, and the one that is joined multiplied.
  }];
  let arguments = (ins Treadle_Tensor:$input, Treadle_Combiner:$combiner,
                       Treadle_IntAttr:$dimension, Treadle_GroupsAttr:$groups);
  let assemblyFormat =
      !strconcat("$combiner $input `dimension` $dimension",
                 kGroups, kToResult);
}

def AllGatherOp : Treadle_CollectiveOp<"all_gather"> {
  let summary = "Join the inputs of each group of devices";
  let description = [{
    ```mlir
    %r = treadle.all_gather %x dimension 0 groups [[0, 1]]
        : tensor<2xf32> -> tensor<4xf32>
    ```

    The constraints of `treadle.reduce_scatter` hold.
  }];
  let arguments = (ins Treadle_Tensor:$input, Treadle_IntAttr:$dimension,
                       Treadle_GroupsAttr:$groups);
  let assemblyFormat =
      !strconcat("$input `dimension` $dimension", kGroups, kToResult);
}

def AllToAllOp : Treadle_CollectiveOp<"all_to_all"> {
  let summary = "Send a part to each member, and join the parts that arrive";
  let description = [{
    ```mlir
    %r = treadle.all_to_all %x cut 0 join 1 groups [[0, 1]]
        : tensor<4x3xf32> -> tensor<2x6xf32>
    ```

    The constraints of `treadle.reduce_scatter` hold.
  }];
  let arguments = (ins Treadle_Tensor:$input, Treadle_IntAttr:$cut,
                       Treadle_IntAttr:$join, Treadle_GroupsAttr:$groups);
  let assemblyFormat =
      !strconcat("$input `cut` $cut `join` $join", kGroups, kToResult);
}

def CollectiveBroadcastOp
    : Treadle_CollectiveOp<"collective_broadcast", [kSameType]> {
  let summary = "Give each group the input of its first device";
  let description = [{
    A device that is in no group gets zeros.

    ```mlir
    %r = treadle.collective_broadcast %x groups [[1, 0]] : tensor<4xf32>
    ```

    The first constraint of `treadle.all_reduce` holds.
  }];
  let arguments = (ins Treadle_Tensor:$input, Treadle_GroupsAttr:$groups);
  let assemblyFormat = !strconcat("$input", kGroups);
}

def PermuteOp : Treadle_CollectiveOp<"permute", [kSameType]> {
  let summary = "Send the input of each pair's first device to its second";
  let description = [{
    A device that nobody sends to gets zeros.

    ```mlir
    %r = treadle.permute %x pairs [[0, 1], [1, 2]] : tensor<4xf32>
    ```

    - (permute_c1) These are pairs of devices, and no device is a source twice
      or a target twice.
  }];
  let arguments = (ins Treadle_Tensor:$input, Treadle_GroupsAttr:$groups);
  let assemblyFormat =
      "$input `pairs` custom<Groups>($groups) attr-dict `:` type($input)";
}

def SendOp : Treadle_CollectiveOp<"send"> {
  let summary = "Send a tensor to another device, without waiting for it";
  let description = [{
    Each of `pairs` is a sender and its receiver. Tensors arrive in the order in
    which they were sent.

    ```mlir
    treadle.send %x pairs [[0, 1]] : tensor<4xf32>
    ```

    The constraint of `treadle.permute` holds.
  }];
  let arguments = (ins Treadle_Tensor:$input, Treadle_GroupsAttr:$groups);
  let results = (outs);
  let assemblyFormat =
      "$input `pairs` custom<Groups>($groups) attr-dict `:` type($input)";
}

def ReceiveOp : Treadle_CollectiveOp<"receive"> {
  let summary = "The next tensor that another device has sent";
  let description = [{
    ```mlir
    %r = treadle.receive pairs [[0, 1]] : tensor<4xf32>
    ```

    The constraint of `treadle.permute` holds.
  }];
  let arguments = (ins Treadle_GroupsAttr:$groups);
  let assemblyFormat =
      "`pairs` custom<Groups>($groups) attr-dict `:` type($result)";
}

#endif // TREADLE_DIALECT_TREADLE_IR_SHARDINGOPS_TD
