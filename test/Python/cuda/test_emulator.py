"""The emulator itself: each of its checks refuses a kernel that breaks the rule, and passes one that keeps it."""

import pytest

KERNEL = """
.version 8.1
.target sm_80
.address_size 64
.extern .shared .align 16 .b8 tile[];
.visible .entry k(.param .u64 p)
{{
  .reg .b32 %r<8>;
  .reg .pred %p<2>;
  .reg .b64 %rd<8>;
  ld.param.b64 %rd1, [p];
  mov.u32 %r1, %tid.x;
  mov.b64 %rd2, tile;
  mul.wide.u32 %rd3, %r1, 4;
  add.s64 %rd4, %rd1, %rd3;
  add.s64 %rd5, %rd2, %rd3;
  {body}
  ret;
}}
"""


@pytest.fixture
def launch(on_gpu):
    """Runs blocks of 64 threads on 256 bytes. A thread's word is at %rd4, and at %rd5 in shared memory."""

    def run(body, check, blocks=1):
        return on_gpu(f"""
        from ctypes import byref, c_size_t, c_void_p
        cuda = ctypes.CDLL("libcuda.so.1")
        context, module, function, stream, memory = (c_void_p() for _ in range(5))
        assert not any([
            cuda.cuInit(0),
            cuda.cuDevicePrimaryCtxRetain(byref(context), 0),
            cuda.cuCtxPushCurrent_v2(context),
            cuda.cuStreamCreate(byref(stream), 1),
            cuda.cuMemAllocAsync(byref(memory), c_size_t(256), stream),
            cuda.cuModuleLoadDataEx(byref(module), {KERNEL.format(body=body).encode()!r}, 0, None, None),
            cuda.cuModuleGetFunction(byref(function), module, b"k"),
            cuda.cuLaunchKernel(function, {blocks}, 1, 1, 64, 1, 1, 8192, stream, byref(ctypes.pointer(memory)), None),
        ])
        failed = cuda.cuStreamSynchronize(stream) != 0
        assert {check}
        """)

    return run


COPY = "cp.async.ca.shared.global [%rd5], [%rd4], 4; cp.async.commit_group;"
READ = "bar.sync 0; ld.shared.b32 %r2, [%rd2];"
SHUFFLE = "shfl.sync.down.b32 %r2, %r1, 1, 31, -1;"
FAULTS = {
    "barrier": (
        f"st.shared.b32 [%rd5], %r1; {READ}",
        "st.shared.b32 [%rd5], %r1; ld.shared.b32 %r2, [%rd2];",
        "barrier",
    ),
    "race": ("st.global.b32 [%rd4], %r1;", "st.global.b32 [%rd1], %r1;", "a race"),
    "bounds": ("ld.global.b32 %r2, [%rd1+252];", "ld.global.b32 %r2, [%rd1+256];", "out of bounds"),
    "alignment": ("ld.global.b32 %r2, [%rd1+4];", "ld.global.b32 %r2, [%rd1+2];", "misaligned"),
    "read-only": (
        "ld.global.b32 %r2, [%rd4]; st.global.b32 [%rd4], %r1;",
        "ld.global.nc.b32 %r2, [%rd4]; st.global.b32 [%rd4], %r1;",
        "a race",
    ),
    "late wait": (f"{COPY} cp.async.wait_group 0; {READ}", f"{COPY} {READ} cp.async.wait_group 0;", "is pending"),
    "overwritten copy": (
        f"{COPY} cp.async.wait_group 0; st.shared.b32 [%rd5], %r1;",
        f"{COPY} st.shared.b32 [%rd5], %r1; cp.async.wait_group 0;",
        "is pending",
    ),
    "skipped shuffle": (SHUFFLE, f"setp.lt.u32 %p1, %r1, 7; @%p1 bra END; {SHUFFLE} END:", "not all threads"),
}


@pytest.mark.parametrize(("right", "wrong", "reason"), FAULTS.values(), ids=FAULTS)
def test_faults(launch, right, wrong, reason):
    launch(right, "not failed")
    assert reason in launch(wrong, "failed")


def test_a_barrier_does_not_order_blocks(launch):
    assert "a race" in launch("st.global.b32 [%rd4], %r1; bar.sync 0;", "failed", blocks=2)


@pytest.mark.parametrize(("stride", "conflicts"), [(4, 0), (8, 2), (128, 62)])
def test_bank_conflicts(launch, stride, conflicts):
    body = f"mul.wide.u32 %rd6, %r1, {stride}; add.s64 %rd6, %rd2, %rd6; st.shared.b32 [%rd6], %r1;"
    launch(body, f"not failed and count('bank conflicts') == {conflicts}")


@pytest.mark.parametrize(("address", "sectors"), [("%rd1", 2), ("%rd4", 8)])
def test_sectors(launch, address, sectors):
    launch(f"ld.global.b32 %r2, [{address}];", f"not failed and count('sectors') == {sectors}")
