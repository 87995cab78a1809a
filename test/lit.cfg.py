"""Runs the .mlir files. CMake passes the two folders of tools as parameters."""

import os
import sys
from pathlib import Path

import lit.formats

build = Path(lit_config.params["build"])

config.name = "Treadle"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.excludes = ["Fuzz", "Inputs", "Python", "Runtime", "Stored"]
config.test_source_root = str(Path(__file__).parent)
config.test_exec_root = str(build / "test")

config.environment["PATH"] = os.pathsep.join([str(build / "bin"), lit_config.params["llvm_tools"], os.environ["PATH"]])
config.substitutions.append(("%plugin", str(build / "lib/libTreadlePlugin.so")))
config.substitutions.append(("%python", sys.executable))
