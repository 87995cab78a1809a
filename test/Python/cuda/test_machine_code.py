"""What can be counted in large programs without running them: NVIDIA's machine code, grids and arenas."""

import re
import subprocess
import sysconfig
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest

import kernels
from sweep_cases import CASES, Inputs

# What a block may have on sm_86, 89 and 120. The others allow more.
MAX_SHARED_BYTES = 99 * 1024
MULTIPROCESSORS = 132
ON_TENSOR_CORES = kernels.on_tensor_cores(batch=32, side=1024, depth=1024, tokens=2048)
TYPES = {"bf16": (jnp.bfloat16, []), "tf32": (jnp.float32, ["--tf32"]), "f32": (jnp.float32, [])}


@pytest.fixture
def compile_for_gpu(emulated, build_folder):
    def run(function, arguments, *options):
        command = [build_folder / "bin/treadle-compile", "-", "--platform=cuda", *options]
        return subprocess.check_output(command, input=jax.jit(function).lower(*arguments).as_text(), text=True)

    return run


@pytest.fixture
def ptxas(build_folder):
    libdevice = re.search(r"^TREADLE_LIBDEVICE:\w+=(.*)", (build_folder / "CMakeCache.txt").read_text(), re.MULTILINE)
    return Path(libdevice[1]).parents[2] / "bin/ptxas"


def find_main_loops(sass):
    """The opcodes of each innermost loop that uses tensor cores."""
    for function in sass.split("\n.text.")[1:]:
        labels, opcodes, last_end = {}, [], 0
        for label, opcode, rest in re.findall(r"^(\.L\w+):|\*/\s+(?:@\S+ )?([A-Z]\w+)(.*)", function, re.MULTILINE):
            if label:
                labels[label] = len(opcodes)
                continue
            opcodes.append(opcode)
            target = re.search(r"\.L\w+", rest) if opcode == "BRA" else None
            start = labels.get(target[0]) if target else None
            if start is not None and start >= last_end and "HMMA" in opcodes[start:]:
                last_end = len(opcodes)
                yield opcodes[start:]


SAMPLE = [(name, kind) for name in ON_TENSOR_CORES for kind in TYPES if (name, kind) != ("wide attention", "tf32")]
SAMPLE += [(name, "bf16" if "attention" in name or "matmul" in name else "f32") for name in kernels.OTHERS]


@pytest.mark.parametrize(("name", "kind"), SAMPLE)
def test_ptxas(compile_for_gpu, ptxas, tmp_path, name, kind):
    (function, shapes), (dtype, options) = (ON_TENSOR_CORES | kernels.OTHERS)[name], TYPES[kind]
    arguments = [jax.ShapeDtypeStruct(shape, dtype) for shape in shapes]
    launches = compile_for_gpu(function, arguments, *options, "--emit=kernels")
    requested = max(map(int, re.findall(r"shared_bytes = (\d+)", launches)), default=0)
    for gpu in "sm_80", "sm_86", "sm_90", "sm_120":
        ptx = compile_for_gpu(function, arguments, *options, "--emit=ptx", f"--target-gpu={gpu}")
        (tmp_path / "k.ptx").write_text(ptx)
        command = [ptxas, "--verbose", f"--gpu-name={gpu}", "k.ptx", "-o", "k.cubin"]
        log = subprocess.check_output(command, cwd=tmp_path, stderr=subprocess.STDOUT, text=True)
        assert set(re.findall(r"(\d+) bytes spill", log)) == {"0"}, (gpu, log)
        assert requested + max(map(int, re.findall(r"(\d+) bytes smem", log)), default=0) <= MAX_SHARED_BYTES
        if name not in ON_TENSOR_CORES or kind == "f32":
            continue
        nvdisasm = next(Path(sysconfig.get_path("purelib")).glob("nvidia/*/bin/nvdisasm"))
        loops = list(find_main_loops(subprocess.check_output([nvdisasm, "-c", "k.cubin"], cwd=tmp_path, text=True)))
        assert loops, gpu
        for opcodes in loops:
            # The copies for later steps are in flight during the whole of this one.
            first = opcodes.index("HMMA")
            assert "LDGSTS" in opcodes[:first], gpu
            assert "LDGSTS" not in opcodes[first:], gpu


def test_no_large_kernel_of_the_sweep_leaves_multiprocessors_idle(compile_for_gpu):
    large = 0
    for name, make in CASES.items():
        case = make(Inputs(name, seed=1))
        with jax.enable_x64(case.x64):
            report = compile_for_gpu(case.function, case.arguments, "--explain")
        for size, unit, strategy, grids in re.findall(r"([\d.]+) ([MG])B  .*\((\S+)\), ([\d then]+) block", report):
            blocks = [int(grid) for grid in grids.split(" then ")]
            # The middle kernel of a scan touches only the pieces' totals.
            del blocks[1 : 2 if strategy.startswith("scan") else 1]
            if float(size) * {"M": 1e6, "G": 1e9}[unit] >= 2**24:
                large += 1
                assert min(blocks) >= MULTIPROCESSORS, (name, report)
    assert large >= 10


@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float32])
def test_the_arena_of_attention_is_linear_in_the_length(compile_for_gpu, dtype):
    for tokens in 2048, 8191, 8192:
        program = compile_for_gpu(
            kernels.attend, [jax.ShapeDtypeStruct((1, tokens, 8, 64), dtype)] * 4, "--emit=buffers"
        )
        # That is four numbers for each query of each head.
        assert int(re.search(r"arena (\d+)", program)[1]) <= 4 * 4 * 8 * (tokens + 1)


def test_a_long_row_has_enough_threads_to_stay_in_the_cache(compile_for_gpu):
    for length, threads in (1024, 32), (1031, 256):
        arguments = [jax.ShapeDtypeStruct((16384, length), jnp.float32)]
        blocks = int(re.search(r"(\d+) blocks", compile_for_gpu(jax.nn.standardize, arguments, "--explain"))[1])
        assert blocks * 256 == 16384 * threads
