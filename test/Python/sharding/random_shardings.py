"""Gives seeded random programs random shardings, and compares each with the same program on one device.

    python random_shardings.py --count 10000

Every element is a whole number that its type holds exactly, and so is every partial sum, so results must be equal.
"""

import argparse
import functools
import random
import sys

import numpy as np
from sharded_programs import Program, generate

import treadle

# Compiling is most of the time, so cases share a program and its result on one device.
CASES_PER_PROGRAM = 5
MESHES = {
    2: [(2,)],
    3: [(3,)],
    4: [(4,), (2, 2), (2, 2), (2, 1, 2)],
    5: [(5,)],
    6: [(2, 3), (3, 2), (6,)],
    7: [(7,)],
    8: [(2, 2, 2), (2, 4), (4, 2), (8,)],
}


class Annotator:
    """Chooses the devices of one case, and a sharding for each tensor that it is asked about."""

    def __init__(self, seed):
        self.rng = rng = random.Random(f"shardings {seed}")
        self.devices = rng.choice([2, 2, 3, 4, 4, 4, 5, 6, 6, 7, 8, 8])
        self.pins = rng.random() < 0.1
        self.meshes = [rng.choice(MESHES[self.devices]) for _ in range(rng.choice([1, 1, 1, 2]))]
        self.header = "".join(f"#mesh{i} = {self.describe(sizes)}\n" for i, sizes in enumerate(self.meshes))

    def describe(self, sizes):
        axes = ", ".join(f'"{name}" = {size}' for name, size in zip("xyz", sizes, strict=False))
        order = f", devices {self.rng.sample(range(self.devices), self.devices)}" if self.rng.random() < 0.15 else ""
        return f'#treadle.mesh<"mesh", [{axes}]{order}>'

    def choose(self, shape, chance):
        """The text of a sharding, or None."""
        rng = self.rng
        if rng.random() >= chance:
            return None
        if self.pins or rng.random() < 0.01:
            return f"<device {rng.randrange(self.devices)}>"
        mesh = rng.randrange(len(self.meshes))
        splits, unreduced = [[] for _ in shape], []
        for axis in rng.sample("xyz"[: len(self.meshes[mesh])], len(self.meshes[mesh])):
            if shape and rng.random() < 0.8:
                rng.choice(splits).append(f'"{axis}"')
            elif rng.random() < 0.2:
                unreduced.append(f'"{axis}"')
        dimensions = ", ".join("{" + ", ".join(split + ["?"] * (rng.random() < 0.2)) + "}" for split in splits)
        return f"<#mesh{mesh}, [{dimensions}]" + (", unreduced {" + ", ".join(unreduced) + "}") * bool(unreduced) + ">"

    def choose_manual(self, shape):
        """An axis, a sharding that cuts a dimension evenly along it, and the shape of a shard. Or None."""
        options = [
            (a, d) for a, tiles in enumerate(self.meshes[0]) for d, size in enumerate(shape) if size % tiles == 0
        ]
        if self.pins or not options:
            return None
        axis, cut = self.rng.choice(options)
        name = f'"{"xyz"[axis]}"'
        dimensions = ", ".join(f"{{{name}, ?}}" if d == cut else "{?}" for d in range(len(shape)))
        shard = tuple(size // self.meshes[0][axis] if d == cut else size for d, size in enumerate(shape))
        return name, f"#treadle.sharding<#mesh0, [{dimensions}]>", shard


@functools.cache
def get_client():
    return treadle.Client(cpu_devices=8)


@functools.lru_cache(1)
def run_on_one_device(seed):
    program = generate(seed, None)
    return get_client().compile(program.text)(*program.arguments)


def build(case) -> tuple[Program, int]:
    annotator = Annotator(case)
    return generate(case // CASES_PER_PROGRAM, annotator), annotator.devices


def find_difference(actual, expected):
    for number, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
        if got.shape != wanted.shape or not np.array_equal(got, wanted):
            return f"result {number} is\n{got}\nand not\n{wanted}"
    return None


def check(case):
    """Says what is wrong, if anything."""
    program, devices = build(case)
    expected = run_on_one_device(case // CASES_PER_PROGRAM)
    try:
        return find_difference(get_client().compile(program.text, devices=devices)(*program.arguments), expected)
    except treadle.Error as error:
        return str(error)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--first", type=int, default=0, help="the first case")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--show", type=int, metavar="CASE", help="print one case's program")
    options = parser.parse_args()
    if options.show is not None:
        program, devices = build(options.show)
        print(f"// On {devices} devices.\n{program.text}")
        return 0
    failed = 0
    for done, case in enumerate(range(options.first, options.first + options.count), 1):
        if difference := check(case):
            failed += 1
            print(f"FAIL case {case}: {difference}", flush=True)
        if done % 250 == 0 or done == options.count:
            print(f"{done - failed} passed, {failed} failed", flush=True)
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
