"""reference.py FOLDER: writes the reference of ops, attributes and passes from their TableGen records."""

import json
import re
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
NOTICE = "`tools/dev reference` generates this page from the TableGen files."
# The op that a pass runs on, by its C++ class.
ANCHORS = {
    "": "any op",
    "::mlir::ModuleOp": "`builtin.module`",
    "::mlir::func::FuncOp": "`func.func`",
    "::mlir::gpu::GPUModuleOp": "`gpu.module`",
}

Record = dict[str, Any]


class Records:
    """What one file defines."""

    def __init__(self, file: Path) -> None:
        cache = (ROOT / "build/CMakeCache.txt").read_text()
        llvm = Path(re.findall(r"^MLIR_DIR:\w+=(.*)", cache, re.MULTILINE)[0]).parents[2]
        includes = [f"-I{folder}" for folder in (ROOT / "include", ROOT / "lib", llvm / "include")]
        command = [f"{llvm}/bin/llvm-tblgen", "--dump-json", *includes, str(file)]
        self.file = file
        self.all: Record = json.loads(subprocess.check_output(command))

    def of(self, kind: str) -> list[Record]:
        records = [self.all[name] for name in self.all["!instanceof"].get(kind, [])]
        lines = [(record["!locs"][0].split(":"), record) for record in records]
        own = {int(line): record for (file, line), record in lines if file == self.file.name}
        return [own[line] for line in sorted(own)]

    def describe(self, label: str, dag: Record) -> Iterator[str]:
        if dag["args"]:
            items = [f"`{name}`: {self.all[kind['def']]['summary']}" for kind, name in dag["args"]]
            yield f"{label}: {'; '.join(items)}."


def entry(title: str, record: Record) -> Iterator[str]:
    yield f"### `{title}`"
    yield f"{record['summary']}."
    if description := textwrap.dedent(record["description"] or "").strip():
        yield description


def definitions(records: Records) -> Iterator[str]:
    for dialect in records.of("Dialect"):
        yield textwrap.dedent(dialect["description"]).strip()
    for sigil, kind, name in [("!", "TypeDef", "typeName"), ("#", "AttrDef", "attrName")]:
        for record in records.of(kind):
            yield from entry(sigil + record[name], record)
    for op in records.of("Op"):
        yield from entry(f"{records.all[op['opDialect']['def']]['name']}.{op['opName']}", op)
        yield from records.describe("Takes", op["arguments"])
        yield from records.describe("Gives", op["results"])
    for interface in records.of("OpInterface"):
        if "DeclareInterfaceMethods" in interface["!superclasses"]:
            continue  # This record is a use of an interface by an op.
        yield f"### `{interface['cppInterfaceName']}`"
        yield textwrap.dedent(interface["description"]).strip()
        methods = [records.all[method["def"]] for method in interface["methods"]]
        yield "\n".join(f"- `{method['name']}`: {' '.join(method['description'].split())}" for method in methods)
    for record in records.of("PassBase"):
        yield from entry(f"--{record['argument']}", record)
        anchor = re.findall(r"OperationPass<([\w:]*)>", record["baseClass"])[0]
        yield f"Runs on {ANCHORS[anchor]}."
        if options := [records.all[option["def"]] for option in record["options"]]:
            rows = [f"| `{one['argument']}` | {one['defaultValue']} | {one['description']} |" for one in options]
            yield "\n".join(["| Option | Default | Meaning |", "|---|---|---|", *rows])
        if statistics := [records.all[statistic["def"]] for statistic in record["statistics"]]:
            rows = [f"| `{one['name']}` | {one['description']} |" for one in statistics]
            yield "\n".join(["| Statistic | What it counts |", "|---|---|", *rows])


def page(title: str, files: list[Path]) -> str:
    """Each file is a section, headed by the purpose in its banner."""
    paragraphs = [f"# {title}", NOTICE]
    for file in files:
        if section := list(definitions(Records(file))):
            paragraphs += [f"## {re.findall(r' - (.*?) -+[*]-', file.read_text())[0]}", *section]
    return "\n\n".join(paragraphs) + "\n"


def main(folder: Path) -> None:
    files = [file for top in ("include", "lib") for file in sorted((ROOT / top).rglob("*.td"))]
    pages = {"passes": page("Passes", [file for file in files if file.stem == "Passes"])}
    for name in ("Exec", "Graph", "Treadle"):
        own = [file for file in files if file.parts[-3:-1] == (name, "IR")]
        own.sort(key=lambda file: (file.stem != "Dialect", not file.stem.endswith("Ops")))
        pages[name.lower()] = page(f"The `{name.lower()}` dialect", own)
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in pages.items():
        (folder / f"{name}.md").write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
