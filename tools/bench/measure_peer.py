"""Measures a workload on IREE or ONNX Runtime: ``measure_peer.py PEER SUITE NAME RESULT_FILE SCALE``."""

import os
import pickle
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

import suite
from measure import steady_ms, timed

Flat = Callable[..., list[jax.Array]]
Run = Callable[[], Sequence[Any]]
THREADS = len(os.sched_getaffinity(0))
STACK_BYTES = 128 << 20


def prepare_iree(fn: Flat, arrays: list[np.ndarray]) -> Run:
    import iree.compiler
    import iree.runtime

    flags = [
        "--iree-llvmcpu-target-cpu=host",
        "--iree-opt-level=O3",
        "--iree-opt-data-tiling",
        "--iree-input-demote-f64-to-f32=false",
        # Its default limits refuse some workloads. A kernel may take half of a worker's stack.
        "--iree-llvmcpu-fail-on-large-vector=false",
        f"--iree-llvmcpu-stack-allocation-limit={STACK_BYTES // 2}",
    ]
    text = jax.jit(fn, keep_unused=True).lower(*arrays).as_text()
    code = iree.compiler.compile_str(text, target_backends=["llvm-cpu"], input_type="stablehlo", extra_args=flags)
    iree.runtime.flags.parse_flags(f"--task_topology_group_count={THREADS}", f"--task_worker_stack_size={STACK_BYTES}")
    module = iree.runtime.load_vm_flatbuffer(code, driver="local-task")
    device = module._context.config.device
    placed = [iree.runtime.asdevicearray(device, array) for array in arrays]

    def run() -> Sequence[Any]:
        results = module.main(*placed)
        return results if isinstance(results, tuple | list) else [results]

    return run


def pool_channels_first(graph: Any) -> None:
    """jax2onnx pools an NHWC image as one channel of four dimensions, which ONNX Runtime refuses."""
    from onnx.helper import make_node

    nodes = graph.node
    maker = {name: node for node in nodes for name in node.output}
    for pool in [node for node in nodes if node.op_type == "MaxPool"]:
        before, after = maker[pool.input[0]], next(node for node in nodes if pool.output[0] in node.input)
        image, first, pooled = maker[before.input[0]].input[0], f"{pool.name}_in", f"{pool.name}_out"
        # Keeps height and width of the four dimensions. Only `pads` has a second half, for the ends.
        spatial: dict[str, Any] = {option.name: [*option.ints[1:3], *option.ints[5:7]] for option in pool.attribute}
        before.CopyFrom(make_node("Transpose", [image], [first], perm=[0, 3, 1, 2]))
        pool.CopyFrom(make_node("MaxPool", [first], [pooled], **spatial))
        after.CopyFrom(make_node("Transpose", [pooled], list(after.output), perm=[0, 2, 3, 1]))


def prepare_onnxruntime(fn: Flat, arrays: list[np.ndarray]) -> Run:
    """The float arrays but the last are weights, and constants of the model, as its users would have them."""
    import onnxruntime
    from jax2onnx import to_onnx

    fed = [i for i, array in enumerate(arrays) if array.dtype.kind != "f" or i == len(arrays) - 1]

    def model(*inputs: jax.Array) -> list[jax.Array]:
        given = dict(zip(fed, inputs, strict=True))
        return fn(*(given[i] if i in given else jax.numpy.asarray(array) for i, array in enumerate(arrays)))

    converted = to_onnx(model, [jax.ShapeDtypeStruct(arrays[i].shape, arrays[i].dtype) for i in fed])
    pool_channels_first(converted.graph)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(converted.SerializeToString(), options)
    feeds = {node.name: arrays[i] for node, i in zip(session.get_inputs(), fed, strict=True)}
    return lambda: session.run(None, feeds)


PEERS = {"iree": prepare_iree, "onnxruntime": prepare_onnxruntime}


def main(peer: str, module: str, name: str, result_file: str, scale: str) -> None:
    fn, args = suite.load(module, name, int(scale))
    arrays, tree = jax.tree.flatten(args)

    def flat(*leaves: jax.Array) -> list[jax.Array]:
        return jax.tree.leaves(fn(*jax.tree.unflatten(tree, leaves)))

    compile_ms, run = timed(lambda: PEERS[peer](flat, arrays))
    metrics = {"compile_ms": compile_ms, "run_ms": steady_ms(run)}
    Path(result_file).write_bytes(pickle.dumps((metrics, [np.array(x) for x in run()])))


if __name__ == "__main__":
    main(*sys.argv[1:])
