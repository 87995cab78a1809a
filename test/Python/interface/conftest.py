import subprocess

import pytest


class Tools:
    """Runs treadle-run, treadle-compile and C programs in the current folder."""

    def __init__(self, build_folder):
        self.build = build_folder

    def start(self, tool, line):
        command = [self.build / "bin" / f"treadle-{tool}", *(line.split() if isinstance(line, str) else line)]
        return subprocess.run(command, capture_output=True, text=True, timeout=120)

    def __call__(self, tool, line):
        result = self.start(tool, line)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    def refusal(self, tool, line):
        result = self.start(tool, line)
        assert (result.returncode, result.stdout) == (1, "")
        return result.stderr

    def run_c(self, source, *libraries, compiler=("clang-22", "-xc", "-std=c99")):
        library = self.build / "lib"
        flags = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-I.", f"-I{self.build.parent}/include", f"-L{library}"]
        command = [*compiler, "-", "-xnone", *flags, *libraries, f"-Wl,-rpath,{library}", "-lTreadleRuntime", "-omain"]
        subprocess.run(command, input=source, text=True, check=True)
        return subprocess.check_output("./main", text=True, timeout=120)


@pytest.fixture
def tools(build_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Tools(build_folder)
