"""A short run of the generator of random shardings."""

import pytest
import random_shardings


# In 3986, a manual axis of size 1 has the name of an axis of another mesh.
@pytest.mark.parametrize("case", [*range(150), 3986])
def test_sharded_program_agrees_with_one_device(case):
    assert random_shardings.check(case) is None


def test_a_wrong_element_is_found():
    expected = random_shardings.run_on_one_device(0)
    results = [x.copy() for x in expected]
    assert random_shardings.find_difference(results, expected) is None
    results[-1].flat[-1] += 1
    assert "and not" in random_shardings.find_difference(results, expected)
