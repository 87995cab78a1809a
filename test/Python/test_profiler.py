"""Treadle's work in the traces of `jax.profiler`."""

import gzip
import inspect
import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import treadle

X, W = np.ones((100, 200), np.float32), np.ones((200, 300), np.float32)
PRODUCT = "contract f32[100,200] f32[200,300] -> f32[100,300]"


@jax.jit
def model(x, w):
    with jax.named_scope("layer"):
        product = jax.lax.optimization_barrier(x @ w)
    return jnp.fft.fft(product)


def source(offset):
    return f"test_profiler.py:{inspect.getsourcelines(model)[1] + offset}"


def read_events(folder):
    """Each event of the protocol buffer as a dictionary, in the order of their starts."""
    (path,) = Path(folder).rglob("*.xplane.pb")
    events = [
        dict(event.stats, name=event.name, line=line.name, begin=event.start_ns, end=event.end_ns)
        for plane in jax.profiler.ProfileData.from_file(str(path)).planes
        for line in plane.lines
        for event in line.events
    ]
    return sorted(events, key=lambda event: event["begin"])


def read_perfetto_events(folder):
    (path,) = Path(folder).rglob("perfetto_trace.json.gz")
    return json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]


def select(events, name):
    return [event for event in events if event.get("name", "").startswith(name)]


def test_trace_has_kernels_calls_and_transfers(tmp_path):
    model(X, W).block_until_ready()
    with jax.profiler.trace(tmp_path, create_perfetto_trace=True):
        for _ in range(3):
            with jax.profiler.TraceAnnotation("our step"):
                model(np.asfortranarray(X), W).block_until_ready()
    events = read_events(tmp_path)
    steps, runs, kernels, calls = (select(events, name) for name in ("our step", "jit_model", PRODUCT, "treadle.fft"))
    assert len(steps) == 3
    for step, run, kernel, call in zip(steps, runs, kernels, calls, strict=True):
        # The annotation is the host's own event, so this holds only if the clocks agree.
        assert step["begin"] <= run["begin"] <= kernel["begin"] < kernel["end"] <= call["begin"]
        assert call["end"] <= run["end"] <= step["end"]
        assert run["line"] == kernel["line"] and run["line"].startswith("Treadle cpu:0, stream")
        assert kernel["source"].startswith(source(3)) and kernel["source"].endswith(" in layer")
        assert (kernel["kind"], kernel["flops"]) == ("kernel", 2 * 100 * 200 * 300)
        assert call["source"].startswith(source(4)) and "[100,300" in call["name"]
    assert [event["bytes"] for event in select(events, "upload")].count(X.nbytes) == 3

    shown = select(read_perfetto_events(tmp_path), PRODUCT)
    assert [event["args"]["source"] for event in shown] == [kernel["source"] for kernel in kernels]


@pytest.mark.parametrize("platforms", ["treadle", "treadle,cpu", None])
def test_trace_that_starts_before_the_client_has_each_device_once(python, tmp_path, platforms):
    process = python(
        f"""
        import jax, numpy as np
        with jax.profiler.trace({str(tmp_path)!r}):
            rows = jax.NamedSharding(jax.sharding.Mesh(jax.devices("treadle"), "x"), jax.P("x"))
            x = jax.device_put(np.ones((6400, 48), np.float32), rows)
            jax.jit(lambda x: x.sum(0))(x).block_until_ready()
        """,
        JAX_PLATFORMS=platforms,
        TREADLE_CPU_DEVICES="2",
    )
    assert process.returncode == 0, process.stderr
    sums = select(read_events(tmp_path), "treadle.all_reduce f32[48] -> f32[48]")
    assert sorted(event["line"].split(",")[0] for event in sums) == ["Treadle cpu:0", "Treadle cpu:1"]
    assert all(event["source"].startswith("<string>:6") for event in sums)


def test_trace_and_profile_overlap(tmp_path):
    def run(times):
        for _ in range(times):
            model(X, W).block_until_ready()

    run(1)
    with treadle.profile() as first:
        run(1)
        jax.profiler.start_trace(tmp_path)
        run(2)
    run(4)
    with treadle.profile() as second:
        run(8)
        jax.profiler.stop_trace()
        run(16)
    assert first.table.startswith("Runs: 3,") and second.table.startswith("Runs: 24,")
    assert len(select(read_events(tmp_path), PRODUCT)) == 2 + 4 + 8


def test_trace_keeps_names_as_text(tmp_path):
    program = treadle.Client().compile(r"""
        func.func @main() -> tensor<ui32> {
          %0 = treadle.external_call "treadle.replica_id" () : () -> tensor<ui32>
              loc("<b>\1B[2J#a=\00#/op"("é\n\"\FF.py":1:2))
          return %0 : tensor<ui32>
        }""")
    with jax.profiler.trace(tmp_path, create_perfetto_trace=True):
        program()
    text = r'é\0A"\FF.py:1 in <b>\1B[2J#a=\00#'
    assert [event["source"] for event in select(read_events(tmp_path), "treadle.replica_id")] == [text]
    assert [event["args"]["source"] for event in select(read_perfetto_events(tmp_path), "treadle.replica_id")] == [text]
