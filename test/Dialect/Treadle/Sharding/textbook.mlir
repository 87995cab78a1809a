// The communication of well-known programs: each check allows no other collective.
// RUN: rm -rf %t && mkdir %t && %python %S/Inputs/textbook.py %t
// DEFINE: %{shard} = treadle-opt --treadle-stage-import --treadle-stage-shard
// DEFINE: %{check} = FileCheck %s --implicit-check-not="{{(groups|pairs) \[}}" --check-prefix

// RUN: %{shard} %t/block.mlir | %{check} BLOCK
// BLOCK-COUNT-2: treadle.all_reduce add {{.*}} : tensor<4x32x128xf32>

// Backwards, the gradients through q, k and v share one.
// RUN: %{shard} %t/block_gradient.mlir | %{check} GRADIENT
// GRADIENT-COUNT-4: treadle.all_reduce add {{.*}} : tensor<4x32x128xf32>

// Fully sharded: each layer's weights are gathered on the way forwards and again on the way back.
// RUN: %{shard} %t/train.mlir | %{check} TRAIN
// TRAIN-COUNT-24: treadle.all_gather {{.*}} tensor<16x1024xf32> -> tensor<1024x1024xf32>
// TRAIN-COUNT-45: {{treadle.reduce_scatter add .* -> tensor<16x1024xf32>|treadle.all_gather .* -> tensor<1024x1024xf32>}}

// All the weights take 100 MB, and the arena less than 30.
// RUN: treadle-compile %t/train.mlir --devices 64 --emit buffers -o - | FileCheck %s --check-prefix MEMORY
// MEMORY: arena {{[12][0-9]{7} }}

// RUN: %{shard} %t/stencil.mlir | %{check} STENCIL
// STENCIL: treadle.while
// STENCIL-COUNT-4: treadle.permute {{.*}} : tensor<{{1x[0-9]+|[0-9]+x1}}xf32>

// RUN: %{shard} %t/periodic.mlir | %{check} PERIODIC
// PERIODIC-COUNT-4: treadle.permute {{.*}} : tensor<1x256xf32>

// Each device makes only its own random bits.
// RUN: %{shard} %t/noise.mlir | %{check} NOISE
// NOISE-NOT: treadle.xor {{.*}} : tensor<256x256xui32>
// NOISE: treadle.xor {{.*}} : tensor<64x256xui32>
// NOISE-NOT: treadle.xor {{.*}} : tensor<256x256xui32>
