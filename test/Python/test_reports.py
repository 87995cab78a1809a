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
    # Reversed, the result cannot take the place of the product, which so stays in the arena.
    return jnp.exp(product[::-1] - top)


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


def test_explain_puts_the_costliest_first():
    def function(x, w):
        with jax.named_scope("small"):
            small = x[0] + 1
        with jax.named_scope("large"):
            large = jnp.tanh(x)
        with jax.named_scope("repeated"):
            return small, large, jax.lax.while_loop(lambda w: w[0, 0] > 0.1, jnp.tanh, w[:50, :200] + 1)

    report = treadle.explain(function, X, W)
    # The loop's kernel has half the elements of the large one.
    assert report.index("tanh -> f32[50,200]") < report.index(" in large\n") < report.index(" in small\n")


def test_reports_name_the_users_frame_and_scopes():
    library = {"jax": jax}
    text = """
def multiply(x, w):
    with jax.named_scope("body"):
        return jax.numpy.linalg.cholesky(x @ w @ w.T @ x.T)

@jax.jit
def solve(x, w):
    return jax.lax.map(lambda x: multiply(x, w), x)
"""
    exec(compile(text, "/venv/site-packages/solvers/_core.py", "exec"), library)

    @jax.jit
    def function(x, w):
        with jax.named_scope("step"):
            return library["solve"](x, w)

    line = inspect.getsourcelines(function)[1] + 3
    origin = f"solvers/_core.py:4 from test_reports.py:{line} in step/body"
    arguments = np.stack([X, X]), W
    report = section(treadle.explain(function, *arguments), origin + "\n")
    assert "contract f32[100,200] f32[200,300]" in report and "potrf f32[100,100] -> f32[100,100]" in report
    with treadle.profile() as profile:
        function(*arguments).block_until_ready()
    for what in r"contract f32\[100,200\]", r"potrf f32\[100,100\] -> f32\[100,100\]":
        assert re.search(rf"{what}.* at {origin}\n", profile.table), profile.table


def test_a_scope_tells_the_backward_pass_from_the_forward_one():
    report = treadle.explain(jax.grad(jax.named_scope("layer")(lambda x, w: jnp.tanh(x @ w).sum())), X, W)
    assert " in jvp(layer)\n" in report and " in transpose(jvp(layer))\n" in report


def test_reports_count_threads(python, tmp_path):
    process = python(
        f"""
        import jax, numpy as np, treadle
        def function(large, small, batch):
            return large @ large, small + 1, jax.lax.linalg.cholesky(batch, symmetrize_input=False)
        arguments = [np.ones(shape, np.float32) for shape in [(300, 300), (5_000,), (2, 64, 64)]]
        print(treadle.explain(function, *arguments))
        with treadle.profile({str(tmp_path / "trace.json")!r}) as profile:
            jax.block_until_ready(jax.jit(function)(*arguments))
        print(profile)
        """,
        TREADLE_THREADS="3",
    )
    assert process.returncode == 0, process.stderr
    assert int(re.search(r"kernel .* contract .*, up to (\d+) threads", process.stdout)[1]) >= 3
    assert re.search(r"kernel .* add -> f32\[5000\].*, 1 thread\n", process.stdout)
    assert re.search(r"% +3 +1 +\d+% +\d+% +contract", process.stdout)
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    for what, threads in ("contract", 3), ("add -> f32[5000]", 1), ("potrf", 2):
        assert [event["args"]["threads"] for event in events if what in event["name"]] == [threads]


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
    name = r'é\0A"\FF\C3.py:1'
    assert f"treadle.replica_id -> u32[] at {name}\n" in profile.table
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
