"""Each row of test/contract.md has a test that carries its label."""

import re
from pathlib import Path

TESTS = Path(__file__).parents[1]

# For each kind of file, its comments, and the names that a label may be part of.
SYNTAX = {
    ".cpp": (r"//[^\n]*|/\*.*?\*/", r"^TEST(?:_F)?\(\w+,\s+(\w+)"),
    ".py": (r'#[^\n]*|""".*?"""', r"^def test_(\w+)"),
    ".mlir": (r"//[^\n]*", r'graph\.node "\w+" "(\w+)"'),
}


def find_labels(text, suffix):
    comment, name = SYNTAX[suffix]
    names = re.findall(name, re.sub(comment, "", text, flags=re.DOTALL), re.MULTILINE)
    return {label for name in names for label in re.findall(r"[A-Z]\d+", re.match(r"(?:[A-Z]\d+_?)*", name)[0])}


def compare(letters, *suffixes):
    stated = re.findall(rf"^\| ([{letters}]\d+) \|", (TESTS / "contract.md").read_text(), re.MULTILINE)
    paths = [path for suffix in suffixes for path in TESTS.rglob(f"*{suffix}")]
    tested = {label for path in paths for label in find_labels(path.read_text(), path.suffix) if label[0] in letters}
    assert stated
    assert set(stated) == tested


def test_labels_and_tests_match():
    compare("PTL", ".cpp")


def test_labels_of_graphs_have_tests():
    """Some of these are in Python or in lit, so a label may begin a test's name or a node's."""
    compare("GD", *SYNTAX)


def test_a_comment_is_no_test():
    assert find_labels("// G1\n/*\nTEST(Graph, G2Name)\n*/\nTEST(Graph, G3G4Name) { G5; }", ".cpp") == {"G3", "G4"}
    assert find_labels("# def test_G1_name():\ndef test_G2_name():\n    G3 = 0", ".py") == {"G2"}
    assert find_labels('// CHECK: graph.node "Op" "G1_a"\n%0 = graph.node "Op" "G2_b"', ".mlir") == {"G2"}
