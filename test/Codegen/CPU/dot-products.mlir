// Each target multiplies narrow integers with the best instruction that is exact for them.

// RUN: rm -rf %t && split-file %s %t
// DEFINE: %{emit} = treadle-compile --emit kernels -o - --target-cpu

// RUN: %{emit} cascadelake %t/mixed | FileCheck %s --check-prefix=VNNI-512 --implicit-check-not=pmadd
// RUN: %{emit} alderlake %t/mixed | FileCheck %s --check-prefix=VNNI-256 --implicit-check-not=pmadd
// RUN: %{emit} haswell %t/mixed | FileCheck %s --check-prefix=PAIRS-256 --implicit-check-not=vpdpbusd
// RUN: %{emit} cascadelake %t/zero-point | FileCheck %s --check-prefix=VNNI-512 --implicit-check-not=pmadd
// RUN: %{emit} alderlake %t/zero-point | FileCheck %s --check-prefix=VNNI-256 --implicit-check-not=pmadd
// RUN: %{emit} haswell %t/zero-point | FileCheck %s --check-prefix=PAIRS-256 --implicit-check-not=vpdpbusd
// RUN: %{emit} cascadelake %t/eight-rows | FileCheck %s --check-prefix=PAIRS-512 --implicit-check-not=vpdpbusd
// VNNI-512: llvm.x86.avx512.vpdpbusd.512
// VNNI-256: llvm.x86.avx512.vpdpbusd.256
// PAIRS-256: llvm.x86.avx2.pmadd.wd
// PAIRS-512: llvm.x86.avx512.pmaddw.d.512

// A block of 4 x 24 would fit this matrix best, but leaves no register for a product.
// RUN: %{emit} haswell %t/eight-rows | FileCheck %s --check-prefix=NO-SPILLS
// NO-SPILLS: llvm.call @matmul_4x16xi32_s16

// Constant weights are stored as the microkernel reads them: in panels of 64 columns, with four steps along K together.
// RUN: %python -c "print(open('%t/constant').read().replace('BYTES', bytes(range(256)).hex() * 16))" > %t/filled
// RUN: treadle-compile --emit fuse -o - --target-cpu cascadelake %t/filled | FileCheck %s --check-prefix=PACKED
// RUN: %{emit} cascadelake %t/filled | FileCheck %s --check-prefix=IN-PLACE --implicit-check-not="llvm.load{{.*}}xi8"
// PACKED: treadle.constant {{.*}} : tensor<2x8x64x4xi8>
// IN-PLACE: llvm.call @matmul_{{.*}}_u8s8

//--- mixed
func.func @main(%a: tensor<37x131xui8>, %b: tensor<131x67xi8>) -> tensor<37x67xi32> {
  %0 = treadle.convert %a : tensor<37x131xui8> -> tensor<37x131xi32>
  %1 = treadle.convert %b : tensor<131x67xi8> -> tensor<131x67xi32>
  %2 = treadle.contract %0 [0, 2], %1 [2, 1] -> [0, 1] : (tensor<37x131xi32>, tensor<131x67xi32>) -> tensor<37x67xi32>
  return %2 : tensor<37x67xi32>
}

//--- zero-point
func.func @main(%a: tensor<37x131xui8>, %b: tensor<131x67xi8>) -> tensor<37x67xi32> {
  %0 = treadle.convert %a : tensor<37x131xui8> -> tensor<37x131xi32>
  %zero = treadle.constant dense<3> : tensor<37x131xi32>
  %1 = treadle.sub %0, %zero : tensor<37x131xi32>
  %2 = treadle.convert %b : tensor<131x67xi8> -> tensor<131x67xi32>
  %3 = treadle.contract %1 [0, 2], %2 [2, 1] -> [0, 1] : (tensor<37x131xi32>, tensor<131x67xi32>) -> tensor<37x67xi32>
  return %3 : tensor<37x67xi32>
}

//--- eight-rows
func.func @main(%a: tensor<8x131xi16>, %b: tensor<131x48xi16>) -> tensor<8x48xi32> {
  %0 = treadle.contract %a [0, 2], %b [2, 1] -> [0, 1] : (tensor<8x131xi16>, tensor<131x48xi16>) -> tensor<8x48xi32>
  return %0 : tensor<8x48xi32>
}

//--- constant
func.func @main(%a: tensor<36x32xui8>) -> tensor<36x128xi32> {
  %b = treadle.constant dense<"0xBYTES"> : tensor<32x128xi8>
  %0 = treadle.convert %a : tensor<36x32xui8> -> tensor<36x32xi32>
  %1 = treadle.convert %b : tensor<32x128xi8> -> tensor<32x128xi32>
  %2 = treadle.contract %0 [0, 2], %1 [2, 1] -> [0, 1] : (tensor<36x32xi32>, tensor<32x128xi32>) -> tensor<36x128xi32>
  return %2 : tensor<36x128xi32>
}
