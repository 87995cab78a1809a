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


PORTABLE_HEADERS = {"dlfcn.h", "pthread.h", "semaphore.h", "stdbool.h", "stddef.h", "stdint.h", "unistd.h"}
LIBRARY_HEADERS = {"cblas.h", "cublasLt.h", "cuda.h", "lapack.h", "zip.h", "zlib.h"}
UNPORTABLE = re.compile(
    r"""\b(_mm\w+|__m\d+\w*|__builtin_(cpu|ia32)_\w+|__get_cpuid\w*|__x86_64__|__linux__|asm|target_clones|gnu::target
    |pthread_\w+_np|sched_\w+|CPU_SET\w*|syscall|SYS_\w+|sysinfo|_SC_LEVEL\w+|getpagesize|memfd_create|madvise|on_exit
    |gettid|prctl|Elf64_\w+)\b|"/(proc|sys)/""",
    re.VERBOSE,
)


def find_unportable(source):
    code = re.sub(r"//.*", "", source.read_text())
    headers = set(re.findall(r"#include <(?!treadle/)(\S+\.h)>", code)) - PORTABLE_HEADERS - LIBRARY_HEADERS
    return headers | {match[0] for match in UNPORTABLE.finditer(code)}


def test_only_the_system_folder_knows_x86_and_linux():
    """A port to another processor or operating system changes lib/Runtime/System alone."""
    folders = ("lib/Runtime", "lib/Client", "lib/CAPI", "lib/PJRT", "include/treadle/Runtime")
    sources = [path for name in folders for path in (ROOT / name).rglob("*") if path.suffix in (".h", ".cpp")]
    seam = {path for path in sources if path.parent.name == "System"}
    assert {"linux/futex.h", "elf.h", "_mm_pause", "memfd_create", '"/proc/'} <= set().union(
        *map(find_unportable, seam)
    )
    assert {path.name: found for path in sources if path not in seam and (found := find_unportable(path))} == {}
