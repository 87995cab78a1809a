// RUN: treadle-opt %s --treadle-cuda-allow-tf32 | FileCheck %s
// CHECK: treadle.contract {{.*}} precision high :
// CHECK: treadle.contract {{.*}} precision highest :

// RUN: treadle-compile %s --platform cuda --tf32 --explain | FileCheck %s --check-prefix=ON
// RUN: env TREADLE_TF32=1 treadle-compile %s --platform cuda --explain | FileCheck %s --check-prefix=ON
// ON-DAG: (matmul-mma)
// ON-DAG: (matmul-fma)
// RUN: env TREADLE_TF32=1 treadle-compile %s --platform cuda --tf32=false --explain | FileCheck %s --check-prefix=OFF
// OFF-NOT: matmul-mma

!matrix = tensor<67x67xf32>
func.func @main(%a: !matrix) -> !matrix {
  %0 = treadle.contract %a [0, 2], %a [2, 1] -> [0, 1] : (!matrix, !matrix) -> !matrix
  %1 = treadle.contract %0 [0, 2], %a [2, 1] -> [0, 1] precision highest : (!matrix, !matrix) -> !matrix
  return %1 : !matrix
}
