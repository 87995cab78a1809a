"""Each guarantee of the client and runtime has a test that carries its label."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_labels_and_tests_match():
    stated = re.findall(r"^\| ([PTL]\d+) \|", (ROOT / "docs/guarantees.md").read_text(), re.MULTILINE)
    sources = "".join(path.read_text() for path in (ROOT / "test").rglob("*.cpp"))
    assert stated
    assert set(stated) == set(re.findall(r"TEST(?:_F)?\(\w+,\s+([PTL]\d+)", sources))


def test_labels_of_graphs_have_tests():
    """Some of these are in Python or in lit, so a label may begin a test's name or a node's."""
    stated = re.findall(r"^\| ([GD]\d+) \|", (ROOT / "docs/guarantees.md").read_text(), re.MULTILINE)
    sources = "".join(path.read_text() for kind in ("cpp", "py", "mlir") for path in (ROOT / "test").rglob(f"*.{kind}"))
    assert stated
    assert set(stated) <= set(re.findall(r"(?:\b|_)([GD]\d+)(?:\b|_)", sources))
