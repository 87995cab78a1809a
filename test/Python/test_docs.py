"""Runs the commands and samples of the README and the docs, as someone who follows them would."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = [path for path in (ROOT / "docs/examples").rglob("*.*") if "__pycache__" not in path.parts]

# These take minutes each, or read what such a one wrote. `tools/dev test docs` runs them.
SLOW = r"tools/dev (bench|fuzz|wheel)|tools/check-gpu|bench/chart\.py|accuracy\.py|TREADLE_STRESS_OPERATIONS"
# What Python samples take for granted.
PREAMBLE = """
from pathlib import Path
import jax, jax.numpy as jnp, numpy as np, treadle
function, x, y = jnp.dot, np.ones((4, 8), np.float32), np.ones((8, 2), np.float32)
"""
# What the reference takes for granted.
ALIASES = """#mesh = #treadle.mesh<"mesh", ["x" = 2]>
#rows = #treadle.sharding<#mesh, [{"x"}]>
"""
TRAIN = "import jax, sharded\nsharded.join()\nassert jax.device_count() == 2\nsharded.check_training()\n"
COMMAND = r"(\w+=\S+ )*(treadle-\w+|tools/\S+|\S*python|mpirun|pip|cmake|pytest) "


def samples(page):
    return re.findall(r"^ *```(\w*)\n(.*?)^ *```", page.read_text(), re.MULTILINE | re.DOTALL)


def read_help(program):
    return subprocess.check_output([program, "--help"], text=True)


def list_options(help):
    return set(re.findall(r"^ +(--[\w-]+)", help, re.MULTILINE))


def squeeze(text):
    return "".join(text.split())


@pytest.fixture
def shell(prefix, build_folder, tmp_path, llvm_folder, mpi_variables, monkeypatch):
    """Runs a script in a folder that looks like the checkout, and has the files that the docs speak of."""
    monkeypatch.chdir(tmp_path)
    for name in (".venv", "build", "dist", "test", "tools"):
        (tmp_path / name).symlink_to(ROOT / name)
    shutil.copytree(ROOT / "docs/examples", tmp_path / "docs/examples")
    shutil.copy(ROOT / "docs/examples/embedding/call.c", tmp_path)
    x = np.arange(32, dtype=np.float32).reshape(4, 8)
    (tmp_path / "program.mlir").write_text(jax.jit(lambda x: jnp.tanh(x @ x.T)).lower(x).as_text())
    (tmp_path / "program.hlo").write_text(jax.jit(jnp.tanh).lower(x).as_text("hlo"))
    np.savez(tmp_path / "inputs.npz", x)
    (tmp_path / "your_program.py").write_text("import jax\nassert jax.numpy.arange(4).sum() == 6\n")
    (tmp_path / "train.py").write_text(TRAIN)
    shutil.copy(ROOT / "test/Python/devices/sharded.py", tmp_path)
    runpy.run_path(ROOT / "docs/examples/embedding/export.py")
    path = [prefix / "bin", Path(sys.executable).parent, llvm_folder / "bin", os.environ["PATH"]]
    environment = os.environ | {
        **mpi_variables,
        "PATH": os.pathsep.join(map(str, path)),
        "PREFIX": str(prefix),
        "CC": "clang-22",
        "CXX": "clang++-22",
        "LD_LIBRARY_PATH": str(build_folder / "emulator"),
    }

    def run(*command, text=None):
        subprocess.run(command, input=text, env=environment, text=True, check=True)

    return run


def adapt(command, has_cuda):
    """What to run for a line of a sample."""
    if re.match(r"tools/dev test\b", command):  # That is what is running.
        return ""
    if re.search(SLOW, command) and "TREADLE_TEST_SLOW" not in os.environ:
        return ""
    if ("cuda" in command and not has_cuda) or ("check-gpu" in command and not shutil.which("nvidia-smi")):
        return ""
    # What follows uses a tree that has been moved, and the plugin of the checkout.
    command = command.replace('--prefix "$PREFIX"', "--prefix elsewhere")
    return command.replace("pip install", "pip install --no-deps --target elsewhere")


@pytest.mark.parametrize("page", [page for page in PAGES if samples(page)], ids=lambda page: page.stem)
def test_samples(page, shell, build_folder):
    for language, text in samples(page):
        is_example = any(squeeze(text) in squeeze(path.read_text()) for path in EXAMPLES)
        if page.stem in ("keras", "tensorflow") and language in ("sh", "python"):
            continue  # test_guide.py and test_saved_models.py in test/TensorFlow run these.
        if page.stem == "pytorch" and language in ("sh", "python"):
            continue  # test/PyTorch/test_export.py runs these.
        if page.stem == "language-models" and language == "sh":
            continue  # test_chat.py runs this, on a tiny model.
        if language == "sh":
            lines = text.replace("\\\n", "").splitlines()
            shell("bash", "-exc", "\n".join(adapt(line, (build_folder / "emulator").exists()) for line in lines))
        elif language == "python":
            shell("python", "-c", PREAMBLE + text)
        elif language == "mlir" and not is_example:
            shell(*(["treadle-compile", "-", "-o", "sample.o"] if "@main" in text else ["treadle-opt"]), text=text)
        elif language == "text":
            assert not re.search(f"^{COMMAND}", text, re.MULTILINE), f"fence a command as sh, so that it runs:\n{text}"
        else:
            assert is_example, f"this is no part of an example, which the tests build and run:\n{text}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    def anchors(file):
        headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
        return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]

    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), anchor


def test_commands_in_prose(build_folder):
    """Most have placeholders, so what is checked is that their scripts, subcommands and options exist."""
    helps = {name: read_help(build_folder / "bin" / name) for name in ("treadle-run", "treadle-compile")}
    helps["tools/dev"] = read_help(ROOT / "tools/dev")
    prose = "".join(re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL) for page in PAGES)
    commands = [span for span in re.findall(r"`([^`\n]+)`", prose) if re.match(COMMAND, span)]
    assert len(commands) > 20
    for command in commands:
        tool, _, arguments = command.partition(" ")
        for script in re.findall(r"\b(?:tools|test)/\S+", command):
            assert (ROOT / script).exists(), command
        if tool == "tools/dev":
            assert f"\n  {arguments.split()[0]} " in helps[tool], command
        elif tool in helps:
            assert set(re.findall(r"--[\w-]+", arguments)) <= list_options(helps[tool]), command


@pytest.mark.parametrize("tool", ["treadle-run", "treadle-compile"])
def test_every_option_is_documented(tool, build_folder):
    section = (ROOT / "docs/tools.md").read_text().partition(f"\n## {tool}\n")[2].partition("\n## ")[0]
    documented = re.findall(r"--[\w-]+", "".join(re.findall(r"^\| `[^|]*", section, re.MULTILINE)))
    offered = list_options(read_help(build_folder / "bin" / tool))
    assert set(documented) <= offered
    # MLIR documents its own.
    own = {option for option in offered if not option.startswith("--mlir-")}
    assert own - set(documented) <= {"--help", "--help-list", "--version"}


def test_reference_is_current(tmp_path):
    subprocess.run([sys.executable, ROOT / "tools/reference.py", tmp_path], check=True)
    fresh, kept = (
        {file.name: file.read_text() for file in folder.iterdir()} for folder in (tmp_path, ROOT / "docs/reference")
    )
    assert kept == fresh, "run tools/dev reference"


def test_walkthrough_is_current():
    fresh = subprocess.check_output([sys.executable, ROOT / "tools/walkthrough.py"], text=True)
    assert (ROOT / "docs/walkthrough.md").read_text() == fresh, "run tools/dev reference"


def test_readme_shows_what_its_sample_prints(python):
    blocks = dict(samples(ROOT / "README.md"))
    assert python(blocks["python"], JAX_PLATFORMS=None).stdout == blocks["text"]


def test_examples_in_the_reference_are_valid(build_folder):
    """Each is put in a function, whose arguments get the types that the parser says they are used as."""

    def wrap_program(text):
        kernels = (ROOT / "test/Dialect/Exec/Inputs/kernels.mlir").read_text()
        if text.startswith("exec.program"):
            return kernels + text
        inputs = "%x: <type = tensor<8xf32>>, %index: <type = tensor<i32>>"
        types = {"%t": "8xf32", "%y": "5xcomplex<f32>" if "fft" in text else "8xf32", "%i": "i32", "%more": "i1"}
        outputs = ", ".join(
            f"{name}: <type = tensor<{type}>>"
            for name, type in types.items()
            if f"writes({name})" in text and f"{name} =" not in text
        )
        return f"{kernels}exec.program @main({inputs}) -> ({outputs}) arena 256 {{\n{text}}}"

    def wrap(text, types):
        if text.startswith("#"):
            return f"module attributes {{test.example = {text}}} {{}}"
        if text.startswith(("graph.graph", "graph.function", "exec.kernel")):
            return text
        if "exec." in text:
            return wrap_program(text)
        arguments = ", ".join(f"{name}: {type}" for name, type in types.items())
        if "graph." in text:
            outputs = {name: int(f"after ({name}#0)" not in text) for name in types}
            nodes = "".join(f'{name}:{n + 1} = graph.node "Op" "{name}" -> {n}\n' for name, n in outputs.items())
            if text.startswith(("graph.input", "graph.output")):
                return f"graph.graph {{\n{nodes}{text}}}"
            return f"graph.function @example {{\n{nodes}{text}{'' if 'return' in text else 'graph.return'}\n}}"
        if text.startswith("treadle.yield"):
            arguments += ", %p: tensor<i1>"
            text = f"%r:2 = treadle.if %p : (tensor<i1>) -> ({text.partition(':')[2]}) {{{text}}} else {{{text}}}"
        return f"func.func @example({arguments}) {{\n{text}return\n}}"

    texts = [text for page in (ROOT / "docs/reference").iterdir() for _, text in samples(page)]
    assert len(texts) > 70
    free = []
    for text in texts:
        defined = re.findall(r"%\w+(?=(?:, %\w+)*(?::\d+)? = |: )", text)
        free.append({name: "none" for name in re.findall(r"%\w+", text) if name not in defined})
    for _ in range(8):
        parts = [wrap(text, types) for text, types in zip(texts, free, strict=True)]
        source = "".join(f"\n// -----\n{ALIASES}{part}" for part in parts)
        command = [build_folder / "bin/treadle-opt", "--split-input-file"]
        done = subprocess.run(command, input=source, capture_output=True, text=True)
        uses = re.findall(r"<stdin>:(\d+).*use of value '(%\w+)' expects .*: '(.*)' vs 'none'", done.stderr)
        for line, name, type in uses:
            free[source.splitlines()[: int(line)].count("// -----") - 1][name] = type
        if not uses:
            break
    assert done.returncode == 0, done.stderr
