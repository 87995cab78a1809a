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
