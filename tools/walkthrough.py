"""Prints docs/walkthrough.md, from the lit test that checks it.

The test's comments are the prose, its check lines are the excerpts, and the rest is the program.
"""

import re
from itertools import groupby
from pathlib import Path

TEST = Path(__file__).resolve().parents[1] / "test/Docs/walkthrough.mlir"


def classify(line: str) -> tuple[str, str]:
    """The language of the block that the line belongs in, or "" for prose, and its text there."""
    if check := re.match(r"// [A-Z]+: (.*)", line):
        return "text", check[1].replace("{{.*}}", "...")
    if line.startswith("//") or not line:
        return "", line.removeprefix("//").strip()
    return "mlir", line


def main() -> None:
    lines = [line for line in TEST.read_text().splitlines() if not re.match(r"// (RUN|DEFINE):", line)]
    for language, group in groupby(map(classify, lines), key=lambda pair: pair[0]):
        text = "\n".join(text for _, text in group)
        print(f"```{language}\n{text}\n```" if language else text)


if __name__ == "__main__":
    main()
