"""Compares Treadle with XLA:CPU on random programs that are large enough to be tiled, packed and threaded.

    python differential.py --seed 0 --count 200
    TREADLE_THREADS=3 TREADLE_TARGET_CPU=x86-64 python differential.py --seed 1000 --count 200
    TREADLE_CPU_DEVICES=4 python differential.py --seed 2000 --count 200     # with random shardings
    python differential.py --seed 17 --show                                  # prints that program

Program N depends on N alone, and on whether there are four devices. Its floats are mostly small whole numbers, so
that no order of summing changes a result and those results must be equal. Gradients and smooth functions get a
tolerance. Where the platforms disagree, NumPy in float64 says which is wrong, and a program that Treadle gets wrong
is shrunk and printed. The programs run in a child process, so a crash or a hang costs one program.
"""

import argparse
import collections
import copy
import gc
import itertools
import math
import multiprocessing
import os
import sys
import time
import warnings

import jax
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from generator import generate
from interpreter import interpret, widen
from program import SHARDED, TOLERANCES, Program, names_in

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_traceback_in_locations_limit", 0)
warnings.simplefilter("ignore")


def on_xla(program, arrays):
    return [np.asarray(x) for x in jax.jit(program.get_function())(*jax.device_put(arrays, jax.devices("cpu")[0]))]


def on_numpy(program, arrays):
    return interpret(jax.make_jaxpr(program.get_function())(*arrays), *arrays)


def on_treadle(program, arrays):
    """The results of two runs, as the second finds the first one's leavings in its arena."""
    used, devices, names = program.build()[1], jax.devices("treadle"), {}
    places = [devices[0]] * len(used)
    if SHARDED:
        mesh = Mesh(np.reshape(devices, (2, 2)), ("x", "y"))
        places = [NamedSharding(mesh, PartitionSpec(*argument.spec)) for argument in used]
        names["shard"] = lambda x, spec: lax.with_sharding_constraint(x, NamedSharding(mesh, PartitionSpec(*spec)))
    donated = [i for i, argument in enumerate(used) if argument.name in program.donated]
    function = jax.jit(program.get_function(**names), donate_argnums=donated)
    runs = []
    with jax.default_device(devices[0]):
        for _ in range(2):
            inputs = jax.device_put(arrays, places)
            runs.append([np.asarray(x) for x in function(*inputs)])
    for i, (x, array) in enumerate(zip(inputs, arrays, strict=True)):
        if i not in donated and np.asarray(x).tobytes() != array.tobytes():
            raise AssertionError(f"{used[i]} was changed, though it was not donated")
    if any(a.tobytes() != b.tobytes() for a, b in zip(*runs, strict=True)):
        raise AssertionError("two runs gave different bits")
    return runs[1]


def find_difference(program, actual, expected):
    for number, (got, want) in enumerate(zip(actual, expected, strict=True)):
        if got.shape != want.shape:
            return f"result {number} has the shape {got.shape}, not {want.shape}"
        exact = number < len(program.outputs) and program.outputs[number].exact
        tolerance = TOLERANCES.get(got.dtype.name, 1e-4)
        if exact and got.dtype == want.dtype and got.tobytes() == want.tobytes():
            continue
        got, want = widen(got), widen(want)
        wrong = got != want if exact else ~(np.abs(got - want) <= tolerance * (1 + np.abs(want).max()))
        if wrong.any():
            at = tuple(np.argwhere(wrong)[0].tolist())
            return f"result {number}: {wrong.sum()} of {wrong.size} differ, such as {got[at]} for {want[at]} at {at}"
    return None


def judge(program, always_numpy=False):
    """A verdict, and its details."""
    arrays = program.get_arrays()
    try:
        expected = on_xla(program, arrays)
    except Exception as error:
        return "refused by JAX or XLA", f"{type(error).__name__}: {error}"[:200]
    try:
        actual = on_treadle(program, arrays)
    except Exception as error:
        return "FAILED", f"{type(error).__name__}: {error}"[:600]
    difference = find_difference(program, actual, expected)
    if not difference and not always_numpy:
        return "agree", ""
    reference = on_numpy(program, arrays)
    ours, theirs = (find_difference(program, results, reference) for results in (actual, expected))
    if ours:
        return ("both differ from NumPy" if theirs else "WRONG"), ours
    return ("XLA is wrong", theirs) if theirs else ("agree", "")


def get_smaller(program):
    """Programs with one output, option or step fewer."""

    def walk(steps):
        for step in reversed(steps):
            yield steps, step
            for function in step.functions:
                yield from walk(function.steps)

    def changed(**fields):
        return Program(**vars(copy.deepcopy(program)) | fields)

    if program.gradient:
        yield changed(gradient=False)
    if program.donated:
        yield changed(donated=set())
    live = names_in(program.build()[0])
    for x in [x for step in program.steps for x in step.targets if x.name in live and [x] != program.outputs]:
        yield changed(outputs=[x])
    for i in range(len(program.outputs) if len(program.outputs) > 2 else 0):
        yield changed(outputs=program.outputs[:i] + program.outputs[i + 1 :])
    for number, (_, step) in enumerate(walk(program.steps)):
        if live & {x.name for x in step.targets}:
            smaller = changed()
            steps, step = list(walk(smaller.steps))[number]
            steps.remove(step)
            smaller.arguments += step.targets
            yield smaller


def shrink(program, verdict, seconds):
    deadline = time.monotonic() + seconds
    while True:
        for smaller in get_smaller(program):
            if time.monotonic() > deadline:
                return program
            if len(str(smaller)) != len(str(program)) and judge(smaller)[0] == verdict:
                program = smaller
                break
        else:
            return program


def serve(pipe, options):
    jax.config.update("jax_platforms", "cpu,treadle")
    gc.freeze()
    pipe.send(None)
    for done in itertools.count(1):
        if (seed := pipe.recv()) is None:
            return
        program = generate(seed)
        verdict, details = judge(program, options.numpy)
        if verdict.isupper() and options.shrink:
            program = shrink(program, verdict, options.shrink)
            details = f"{judge(program)[1]}\n{program}"
        pipe.send((verdict, details))
        if done % 50 == 0:
            jax.clear_caches()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=0, help="the number of the first program")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seconds", type=float, default=math.inf, help="starts no program after this long")
    parser.add_argument("--timeout", type=float, default=30, help="the most seconds for a program")
    parser.add_argument("--shrink", type=float, default=15, help="the most seconds for shrinking one")
    parser.add_argument("--numpy", action="store_true", help="asks NumPy even where the platforms agree")
    parser.add_argument("--show", action="store_true", help="prints the first program, and runs nothing")
    options = parser.parse_args()
    # The child inherits these. XLA is only the reference here, so it may as well compile quickly.
    os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0 --xla_allow_excess_precision=false")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if options.show:
        print(generate(options.seed))
        return 0
    context, process = multiprocessing.get_context("spawn"), None
    tally, start = collections.Counter(), time.monotonic()
    for seed in range(options.seed, options.seed + options.count):
        if time.monotonic() - start > options.seconds:
            break
        if not process or not process.is_alive():
            pipe, theirs = context.Pipe()
            process = context.Process(target=serve, args=(theirs, options), daemon=True)
            process.start()
            theirs.close()
            pipe.recv()
        pipe.send(seed)
        try:
            verdict, details = pipe.recv() if pipe.poll(options.timeout + options.shrink) else ("HUNG", "")
        except EOFError:
            process.join()
            verdict, details = "CRASHED", f"with status {process.exitcode}"
        if verdict == "HUNG":
            process.kill()
            process.join()
        tally[verdict] += 1
        if verdict != "agree":
            print(f"seed {seed}: {verdict}: {details}", flush=True)
    if process and process.is_alive():
        pipe.send(None)
        process.join()
    print(f"{tally.total()} programs from seed {options.seed}: {dict(tally)}")
    return int(any(verdict.isupper() for verdict in tally))


if __name__ == "__main__":
    sys.exit(main())
