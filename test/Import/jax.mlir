// RUN: split-file --leading-lines %s %t
// RUN: %python %S/Inputs/export.py %t/programs.py
// RUN: treadle-opt %t/located.bc --convert-stablehlo-to-treadle --treadle-inline \
// RUN:   --mlir-print-debuginfo --mlir-print-local-scope | FileCheck %s --check-prefix=LOCATED
// RUN: treadle-opt %t/builtins.bc --convert-stablehlo-to-treadle | FileCheck %s --check-prefix=BUILTINS
// RUN: treadle-opt %t/two_devices.bc | FileCheck %s --check-prefix=SHARDY
// RUN: treadle-opt %t/one_device.bc --convert-stablehlo-to-treadle \
// RUN:   | FileCheck %s --check-prefix=ONE --implicit-check-not=sdy
// RUN: treadle-opt %t/two_devices.bc --convert-stablehlo-to-treadle | FileCheck %s --check-prefix=TWO
// RUN: treadle-opt %t/library.bc --convert-stablehlo-to-treadle | FileCheck %s --check-prefix=LIBRARY
// RUN: treadle-opt %t/custom.bc --convert-stablehlo-to-treadle | FileCheck %s --check-prefix=CUSTOM

//--- programs.py
import jax
import jax.numpy as jnp
from jax.sharding import Mesh, NamedSharding, PartitionSpec

def located(x):
    # LOCATED: treadle.max {{.*}}programs.py":[[@LINE+1]]:
    return jax.nn.relu(x)

# BUILTINS: treadle.erf %arg0
# BUILTINS: %[[POSITIONS:.*]] = treadle.iota dimension 0 : tensor<8xi32>
# BUILTINS: treadle.sort (%arg0, %[[POSITIONS]]) dimension 0 {{.*}} -> (tensor<3xf32>, tensor<3xi32>)
# BUILTINS-NEXT: treadle.compare gt %arg1, %arg2 total_order
# BUILTINS-NOT: func.func
def builtins(x):
    return jax.lax.erf(x), jax.lax.top_k(x, 3)

# SHARDY: "sdy.mesh"() {mesh = {{\[+}}"x", 2]
# SHARDY: "sdy.sharding_constraint"
# SHARDY: "sdy.manual_computation"
# ONE: %[[SINE:.*]] = treadle.sin %arg0
# ONE-NEXT: return %[[SINE]]
# TWO: treadle.partitions = 2
# TWO: treadle.constrain %arg0 <#mesh, [{"x"}]>
# TWO: treadle.manual {{.*}} axes ["x"]
# TWO: treadle.all_reduce add {{.*}} groups {{\[}}[0, 1]] : tensor<4xf32>
def sharded(devices):
    mesh, spec = Mesh(jax.devices()[:devices], "x"), PartitionSpec("x")
    summed = jax.shard_map(lambda x: jax.lax.psum(jnp.sin(x), "x"), mesh=mesh, in_specs=spec, out_specs=PartitionSpec())
    return lambda x: summed(jax.lax.with_sharding_constraint(x, NamedSharding(mesh, spec)))

def library(x):
    # LIBRARY: treadle.external_call "treadle.fft"
    return jnp.fft.fft(x)

def custom(x):
    # CUSTOM: treadle.external_call "my_kernel"
    return jax.ffi.ffi_call("my_kernel", x)(x)

x = jax.ShapeDtypeStruct([8], "float32")
PROGRAMS = {f.__name__: (f, x) for f in (located, builtins, library, custom)}
PROGRAMS |= {"one_device": (sharded(1), x), "two_devices": (sharded(2), x)}
