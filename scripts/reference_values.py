"""Print the values that the statistics are tested against, from SciPy and statsmodels.

    python scripts/reference_values.py > core/tests/verdicts/reference.csv

Each row is a function, its arguments and its value.
"""

from collections.abc import Iterator
from itertools import product

from scipy.stats import binom, norm, t
from statsmodels.stats.contingency_tables import mcnemar  # type: ignore[import-untyped]
from statsmodels.stats.proportion import proportion_confint  # type: ignore[import-untyped]

Row = tuple[str, float, float, float, float]

SIZES = (1, 2, 10, 200, 30_000, 10**6, 10**9)
LEVELS = (0.6, 0.95, 0.999999)


def around(n: int, rate: float) -> list[int]:
    """Counts from 0 to n: both ends, the expected one, and two standard errors either side."""
    spread = 2 * (n * rate * (1 - rate)) ** 0.5
    near = {round(n * rate + offset) for offset in (-spread, 0, spread)}
    return sorted(k for k in near | {0, n} if 0 <= k <= n)


def rows() -> Iterator[Row]:
    """Every row. A function with fewer than three arguments is padded with zeros."""
    for level in (1e-9, 0.05, 0.5, *LEVELS):
        yield "normal", level, 0, 0, norm.ppf(level)
        for n in SIZES:
            yield "t", level, n, 0, t.ppf(level, n)
    for n, level in product(SIZES, LEVELS):
        for k in sorted({0, 1, n * 9 // 10, n}):
            lower, upper = proportion_confint(k, n, 2 * (1 - level), "wilson")
            yield "wilson_lower", k, n, level, lower
            yield "wilson_upper", k, n, level, upper
    for n, rate in product(SIZES, (0.001, 0.5, 0.9)):
        for k in around(n, rate):
            yield "lower_tail", k, n, rate, binom.cdf(k, n, rate)
            yield "upper_tail", k, n, rate, binom.sf(k - 1, n, rate)
    for n in (0, *SIZES):
        for k in around(n, 0.5):
            yield "mcnemar", k, n, 0, mcnemar([[0, k], [n - k, 0]], exact=True).pvalue


if __name__ == "__main__":
    for name, first, second, third, value in rows():
        print(name, first, second, third, f"{value:.15g}", sep=",")
