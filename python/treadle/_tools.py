"""The commands that the wheel installs."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from treadle._capi import find_file


def main() -> NoReturn:
    """Replaces this process by the native tool that has the same name as the command."""
    # Python ignores this signal, and the tool would inherit that setting.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    name = Path(sys.argv[0]).name
    os.execv(find_file(f"bin/{name}"), [name, *sys.argv[1:]])
