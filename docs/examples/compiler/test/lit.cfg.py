import os
from pathlib import Path

import lit.formats

config.name = "Example"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.test_source_root = str(Path(__file__).parent)
config.test_exec_root = lit_config.params["build"]
config.environment["PATH"] = os.pathsep.join(
    [config.test_exec_root, lit_config.params["llvm_tools"], os.environ["PATH"]]
)

# A program runs on a GPU too, where a driver, or Treadle's emulator of one, is on the library path.
if any((Path(folder) / "libcuda.so.1").exists() for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":")):
    config.available_features.add("cuda")
