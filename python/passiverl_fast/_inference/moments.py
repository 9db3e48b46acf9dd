"""From the moments of independent influences on some estimates, to their intervals."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._kernels.arrays import Floats, Integers

_INVERSE_FREEDOM = np.geomspace(1e-5, 1, 100)


@lru_cache(16)
def _log_quantiles(chance: float) -> Floats:
    from scipy.special import stdtrit

    return np.asarray(np.log(stdtrit(1 / _INVERSE_FREEDOM, chance)))


def student_quantile(freedom: Floats, chance: float) -> Floats:
    """For a chance above a half. It is interpolated, as SciPy takes microseconds for each."""
    return np.asarray(np.exp(np.interp(1 / freedom, _INVERSE_FREEDOM, _log_quantiles(chance))))


class Moments(NamedTuple):
    """For each estimate, the sums of the powers of its influences, and about how many of those there are."""

    second: Floats
    third: Floats
    fourth: Floats
    independent: Floats

    def take(self, rows: Integers) -> Moments:
        return Moments(*(column[rows] for column in self))

    @property
    def variance(self) -> Floats:
        return np.asarray(self.second * self.independent / (self.independent - 1))

    def margins(self, level: float) -> tuple[Floats, Floats]:
        """How many standard errors Student's limits lie from the estimate, with Hall's correction for skew."""
        # A variance that a few episodes dominate is itself uncertain. This is twice Satterthwaite's degrees of
        # freedom, because the correction for skew already allows for much of that.
        kurtosis = np.maximum(self.fourth / self.second**2 - 1 / self.independent, 1e-9)
        quantile = student_quantile(np.clip(4 / kurtosis, 1, self.independent - 1), (1 + level) / 2)
        # With more skew, the transformation would come close to folding over.
        skew = np.clip(self.third / (self.second * np.sqrt(self.second)), -0.5 / quantile, 0.5 / quantile)

        def margin(t: Floats) -> Floats:
            root = np.cbrt(1 + skew * (t - skew / 6))
            return np.asarray(-3 * (t - skew / 6) / (root * root + root + 1))

        return margin(quantile), margin(-quantile)
