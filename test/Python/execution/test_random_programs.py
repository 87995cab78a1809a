"""A short run of the generator of random programs."""

import pytest

import random_programs
from harness import run


@pytest.mark.parametrize("seed", range(200))
def test_program_agrees_with_numpy(seed):
    program = random_programs.generate(seed)
    assert program.find_difference(run(program.function, *program.arguments)) is None


def test_a_wrong_element_is_found():
    program = random_programs.generate(0)
    results = [x.copy() for x in program.expected]
    assert program.find_difference(results) is None
    results[0].flat[-1] = not results[0].flat[-1]
    assert "result 0 at" in program.find_difference(results)
