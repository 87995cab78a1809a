"""Rules for the C++ sources that neither the compiler nor the linker checks."""

import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_no_two_classes_share_a_name():
    """The linker would take the inline members of one for those of the other."""
    headers = defaultdict(set)
    for header in [*ROOT.glob("include/**/*.h"), *ROOT.glob("lib/**/*.h")]:
        text = header.read_text()
        for namespace, body in re.findall(r"^namespace (\S+) \{(.*?)^\} // namespace \1$", text, re.M | re.S):
            for name in re.findall(r"^(?:class|struct|enum class) (\w+)\b[^;<]*?[{:]", body, re.M):
                headers[f"{namespace}::{name}"].add(header)
    assert {"treadle::Buffer", "treadle::codegen::Buffer"} <= headers.keys()
    assert {name: found for name, found in headers.items() if len(found) > 1} == {}
