//===- Sharding.td - Meshes and shardings ------------------*- tablegen -*-===//

#ifndef TREADLE_DIALECT_TREADLE_IR_SHARDING_TD
#define TREADLE_DIALECT_TREADLE_IR_SHARDING_TD

include "treadle/Dialect/Treadle/IR/Dialect.td"

def Treadle_MeshAttr : AttrDef<TreadleDialect, "Mesh"> {
  let mnemonic = "mesh";
  let summary = "Partitions laid out along named axes";
  let description = [{
    `devices` lists the partitions in row-major order, and is left out if they
    are 0, 1, 2 and so on.

    ```mlir
    #treadle.mesh<"grid", ["x" = 2, "y" = 2], devices [0, 2, 1, 3]>
    ```

    - (mesh_c1) The axes have distinct names and positive sizes.
    - (mesh_c2) There are at most 2^20 partitions.
    - (mesh_c3) `devices` has a distinct id, not negative, for each of them.
  }];
  let parameters = (ins "::mlir::StringAttr":$name,
                        ArrayRefParameter<"::mlir::StringAttr">:$axes,
                        ArrayRefParameter<"int64_t">:$sizes,
                        ArrayRefParameter<"int64_t">:$devices);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    static constexpr int64_t kMaxDevices = int64_t(1) << 20;

    int64_t getNumDevices() const;
    /// The position of an axis, if the mesh has it.
    std::optional<size_t> findAxis(::mlir::StringAttr axis) const;
  }];
}

def Treadle_SplitAttr : AttrDef<TreadleDialect, "Split"> {
  let mnemonic = "split";
  let summary = "The mesh axes along which one dimension is sharded";
  let description = [{
    The major axis comes first. A final `?` leaves the dimension open, so that
    the compiler may shard it further: `{"x", ?}`.
  }];
  let parameters = (ins ArrayRefParameter<"::mlir::StringAttr">:$axes,
                        "bool":$isOpen);
  let hasCustomAssemblyFormat = 1;
}

def Treadle_ShardingAttr : AttrDef<TreadleDialect, "Sharding"> {
  let mnemonic = "sharding";
  let summary = "How a tensor is spread over partitions";
  let description = [{
    An op has one for each result, in an array named `treadle.sharding`, and an
    argument or result of a function has one under that name. Without it, the
    compiler chooses.

    | Form | Meaning |
    |---|---|
    | `<open>` | The compiler chooses |
    | `<replicated>` | Every partition has the whole tensor |
    | `<manual>` | Every partition has a tensor of its own |
    | `<device 1>` | Only that partition has the tensor |
    | `<#mesh, [{"x"}, {?} ]>` | A mesh sharding: each dimension is split along its axes |

    With a mesh sharding, the tensor is replicated along the axes that no
    dimension names. Three lists of such axes may follow the dimensions:

    | List | Meaning |
    |---|---|
    | `replicated {"y"}` | Open dimensions must not take these axes |
    | `manual {"z"}` | The program is already partitioned along them |
    | `unreduced {"w"}` | Along them, the partitions hold partial sums, whose total is the tensor |

    - (sharding_c1) Each axis is one of the mesh's.
    - (sharding_c2) No axis is named twice.
    - (sharding_c3) A device id is not negative.
    - (sharding_c4) An op has one sharding for each result. An op without results
      may have one, which pins it.
    - (sharding_c5) A mesh sharding has an entry for each dimension.
  }];
  let parameters = (ins "::treadle::ShardingKind":$kind, "int64_t":$device,
                        "::treadle::MeshAttr":$mesh,
                        ArrayRefParameter<"::treadle::SplitAttr">:$dimensions,
                        ArrayRefParameter<"::mlir::StringAttr">:$replicatedAxes,
                        ArrayRefParameter<"::mlir::StringAttr">:$manualAxes,
                        ArrayRefParameter<"::mlir::StringAttr">:$unreducedAxes);
  let builders = [
    AttrBuilder<(ins "::treadle::ShardingKind":$kind,
                     CArg<"int64_t", "0">:$device), [{
      return $_get($_ctxt, kind, device, MeshAttr(), ArrayRef<SplitAttr>(),
                   ArrayRef<StringAttr>(), ArrayRef<StringAttr>(),
                   ArrayRef<StringAttr>());
    }]>];
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    static constexpr ::llvm::StringLiteral kAttributeName = "treadle.sharding";

    bool isOnMesh() const { return getKind() == ShardingKind::OnMesh; }
    /// One more than the greatest partition that it names, or 0.
    int64_t getPartitionsNeeded() const;
    /// Checks that a value of `type` can have this sharding.
    ::mlir::LogicalResult
    verifyFor(::mlir::Type type,
              ::llvm::function_ref<::mlir::InFlightDiagnostic()> report) const;
  }];
}

def Treadle_ShardingKind : Treadle_Enum<"ShardingKind", "kind of sharding", [
  I32EnumAttrCase<"Open", 0, "open">,
  I32EnumAttrCase<"Replicated", 1, "replicated">,
  I32EnumAttrCase<"Manual", 2, "manual">,
  I32EnumAttrCase<"Pinned", 3, "device">,
  I32EnumAttrCase<"OnMesh", 4, "on_mesh">]> {
  let genSpecializedAttr = 0;
}

#endif // TREADLE_DIALECT_TREADLE_IR_SHARDING_TD
