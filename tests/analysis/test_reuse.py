"""Work is shared within one answer, and never between two."""

import pytest

from cellgrow.analysis.reuse import reused, reusing


@reused
def scaled(values, factor=1):
    return [factor * value for value in values]


def test_a_value_is_shared_only_by_the_same_source_and_arguments():
    source = [1, 2]
    with reusing():
        first = scaled(source)
        with reusing():
            assert scaled(source) is first
        assert scaled(source) is first
        assert scaled([1, 2]) is not first
        assert (scaled(source, 2), scaled(source, factor=3)) == ([2, 4], [3, 6])
        assert [scaled([n]) for n in range(3)] == [[0], [1], [2]]  # these could take each other's ids


def test_nothing_outlasts_the_block_even_if_it_fails():
    source = [1]
    with pytest.raises(ZeroDivisionError), reusing():
        scaled(source)[0] / 0
    source.append(2)
    assert scaled(source) == [1, 2]
    assert scaled(source) is not scaled(source)
