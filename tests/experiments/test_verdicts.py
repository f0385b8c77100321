"""An interval holds zero just where its test says that the difference could be chance."""

import numpy as np
import pytest

from crepe_kim.experiments.significance import accuracy_difference, micro_f1_difference


def agree(difference):
    low, high = difference.interval
    return (low <= 0 <= high) == (difference.p_value >= 0.05)


@pytest.mark.parametrize("rows", [60, 5_000])
def test_with_one_label(rows):
    pairs = [(broken + gain, broken) for broken in (0, 1, 2, 5, 9, 20) for gain in range(18)]
    assert all(agree(accuracy_difference(*pair, rows)) for pair in pairs)
    assert all(agree(accuracy_difference(*pair[::-1], rows)) for pair in pairs)


def test_with_several_labels():
    def counts(right):
        return np.column_stack([right, np.full(len(right), 2)])

    rows = np.arange(100)
    results = [micro_f1_difference(counts(rows < 9), counts(rows > n)) for n in range(72, 90)]
    assert all(map(agree, results))
    assert {result.p_value < 0.05 for result in results} == {True, False}
