"""What `explain` and `profile` tell, from Python and from the tools."""

import inspect
import json
import re
import subprocess

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import treadle

X, W = np.ones((100, 200), np.float32), np.ones((200, 300), np.float32)


def model(x, w):
    product = x @ w
    top = product.max(-1, keepdims=True)
    return jnp.exp(product - top)


def source(offset):
    return f"test_reports.py:{inspect.getsourcelines(model)[1] + offset}"


def section(report, heading):
    return "\n".join(part for part in report.split("\n\n") if part.startswith(heading))


def test_explain_gives_each_line_its_kernels_and_refusals():
    report = treadle.explain(model, X, W)
    # 2 * 100 * 200 * 300 operations, on 4 * (100 * 200 + 200 * 300 + 100 * 300) bytes.
    assert re.search(r"kernel +12 MFLOP +440 kB +contract f32\[100,200\] f32\[200,300\]", section(report, source(1)))
    assert "max f32" not in section(report, source(1))
    assert "reduce f32[100] is stored, as its reader would compute each element several times" in section(
        report, source(2)
    )
    assert "arguments 320 kB, results 120 kB" in report
    assert re.search(rf"peak of 120 kB.*\n +120 kB +f32\[100,300\] of {source(1)}.*\n +400 B +f32\[100\]", report)


def test_explain_tells_of_a_copy_that_donation_saves():
    def update(x, i):
        return x.at[i].set(0)

    assert "copied: f32[100,200], as it is changed in place, but is an argument" in treadle.explain(update, X, 3)
    assert "copied" not in treadle.explain(jax.jit(update, donate_argnums=0).lower(X, 3))


def test_explain_lists_calls_and_loops():
    report = treadle.explain(lambda x: jax.lax.fori_loop(0, 9, lambda _, x: jnp.fft.fft(x).real, x), X)
    assert re.search(r"call .* treadle\.fft .*on each trip of a loop", report)


def test_profile_has_runs_kernels_and_transfers(tmp_path):
    function = jax.jit(model)
    function(X, W).block_until_ready()
    with treadle.profile(tmp_path / "trace.json") as profile:
        for _ in range(3):
            function(np.asfortranarray(X), W).block_until_ready()
    assert re.search(rf" 3 +\d+% +\d+% +contract f32\[100,200\].* at {source(1)}", profile.table)
    trace = json.loads((tmp_path / "trace.json").read_text())
    runs, kernels, transfers = (
        [event for event in trace["traceEvents"] if event.get("cat") == kind] for kind in ("run", "kernel", "transfer")
    )
    products = [kernel for kernel in kernels if kernel["name"].startswith("contract")]
    assert [kernel["args"]["flops"] for kernel in products] == [12_000_000] * 3
    for run, kernel in zip(runs, products, strict=True):
        assert run["tid"] == kernel["tid"] and run["ts"] <= kernel["ts"] <= run["ts"] + run["dur"]
    assert X.nbytes in [transfer["args"]["bytes"] for transfer in transfers]
    assert trace["otherData"]["flopsPerSecond"] > 0


def test_there_is_one_profile_at_a_time(tmp_path):
    with treadle.profile() as outer, pytest.raises(treadle.Error, match="already"), treadle.profile():
        pass
    assert outer.table.startswith("Runs: 0")
    with pytest.raises(treadle.Error, match="cannot write"), treadle.profile(tmp_path / "missing/trace.json"):
        pass


def test_the_tools_keep_a_name_as_text(build_folder, tmp_path):
    name = r'a "node"\\09'  # The tab is escaped.
    (tmp_path / "program.mlir").write_text(r"""
        func.func @main() -> tensor<100000xf32> {
          %0 = treadle.iota dimension 0 : tensor<100000xf32>
          %1 = treadle.tanh %0 : tensor<100000xf32> loc("a \"node\"\\\t")
          return %1 : tensor<100000xf32>
        }""")

    def run(tool, *options):
        command = [build_folder / "bin" / tool, "program.mlir", *options]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout

    assert "loop + tanh -> f32[100000]" in section(run("treadle-compile", "--explain"), name)
    assert f"loop + tanh -> f32[100000] at {name}" in run("treadle-run", "--profile", "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [event["args"]["source"] for event in events if event.get("cat") == "kernel"] == [name]


def test_a_profile_keeps_a_file_name_of_any_bytes_as_text(tmp_path):
    program = treadle.Client().compile(r"""
        func.func @main() -> tensor<ui32> {
          %0 = treadle.external_call "treadle.replica_id" () : () -> tensor<ui32> loc("é\n\"\FF\C3.py":1:2)
          return %0 : tensor<ui32>
        }""")
    with treadle.profile(tmp_path / "trace.json") as profile:
        program()
    name = r'é\0A"\FF\C3.py:1:2'
    assert f"treadle.replica_id at {name}\n" in profile.table
    events = json.loads((tmp_path / "trace.json").read_bytes())["traceEvents"]
    assert [event["args"]["source"] for event in events if event.get("cat") == "call"] == [name]


def test_explain_lists_the_collectives_of_a_sharded_function(python):
    process = python(
        """
        import jax, numpy as np, treadle
        rows = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "x"), jax.P("x"))
        print(treadle.explain(lambda x: x.sum(0), jax.device_put(np.ones((64, 48), np.float32), rows)))
        """,
        TREADLE_CPU_DEVICES="2",
    )
    assert "reduce f32[32,48]" in process.stdout and "treadle.all_reduce f32[48]" in process.stdout, process.stderr
