"""python -m treadle.from_hlo INPUT OUTPUT: converts XLA's HLO, as text or as a protocol buffer, to StableHLO text."""

import argparse
import sys
from pathlib import Path

from treadle._jax.hlo import convert


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m treadle.from_hlo", description=__doc__.partition(": ")[2])
    parser.add_argument("input", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    try:
        arguments.output.write_text(convert(arguments.input.read_bytes()), encoding="utf-8")
    except (OSError, RuntimeError, ValueError) as error:
        sys.exit(f"{arguments.input}: error: {error}")


if __name__ == "__main__":
    main()
