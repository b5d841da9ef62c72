import pytest

from robustkernel._base.arrays import paired_spans


@pytest.mark.parametrize("most", [128, 1000, 4096])
def test_rows_are_cut_into_one_run_or_into_pairs(most):
    for n_rows in [0, 1, most, most + 1, *range(2 * most, 40 * most, most // 3)]:
        lengths = [span.stop - span.start for span in paired_spans(n_rows, most)]
        assert sum(lengths) == n_rows
        assert max(lengths) <= most
        assert max(lengths) - min(lengths) <= 1
        assert len(lengths) == 1 if n_rows <= most else len(lengths) % 2 == 0
