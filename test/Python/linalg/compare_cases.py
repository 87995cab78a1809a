"""Runs StableHLO's test programs through linalg and stock tools, and compares with Treadle's own code.

The programs, and the tolerances, are those of tools/conformance/stablehlo_cases.py.
"""

import argparse
import re
import sys
from collections import Counter
from pathlib import Path

import stock_tools

RUNNERS = Path(__file__).parents[3] / "tools/conformance"


def compare(data, only="", every=1):
    """Yields each case's name, with "agrees", "refused" or "differs", and the reason."""
    sys.path.append(str(RUNNERS))
    import stablehlo_cases
    import treadle

    client = treadle.Client(threads=1)
    programs = stablehlo_cases.read_programs(data)
    for name, text in [(name, text) for name, text in programs if re.search(only, name)][::every]:
        case = stablehlo_cases.lift(text)
        ours = client.compile(case.program)(*case.inputs)
        try:
            theirs = stock_tools.run(case.program, case.inputs, ours)
        except stock_tools.Refused as refusal:
            yield name, "refused", str(refusal)
        except RuntimeError as failure:
            yield name, "differs", str(failure)
        else:
            fault = next(filter(None, map(stablehlo_cases.mismatch, theirs, ours, case.checks)), "")
            yield name, "differs" if fault else "agrees", fault


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="as in docs/conformance.md")
    parser.add_argument("--only", default="", help="a regular expression on case names")
    parser.add_argument("--every", type=int, default=1, help="run every Nth case")
    counts = Counter()
    for name, verdict, reason in compare(**vars(parser.parse_args())):
        counts[verdict] += 1
        if reason:
            print(f"{name} {verdict}: {reason}", flush=True)
    print(f"{counts['agrees']} agree, {counts['refused']} are refused, {counts['differs']} differ")
    sys.exit(counts["differs"] != 0 or not counts)
