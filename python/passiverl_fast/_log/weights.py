"""How many identical episodes each one stands for, and its survey weight."""

from __future__ import annotations

import numpy as np

from .._errors import InputError
from .._kernels.arrays import Floats, Integers
from .ordering import Layout
from .rows import Rows

MOST_STEPS = 2**53  # up to which float64 counts exactly


def _of_episodes(rows: Rows, role: str, layout: Layout) -> Floats | None:
    if getattr(rows, role) is None:
        return None
    numbers = layout.arrange(getattr(rows, role))
    first = numbers[layout.offsets[:-1]]
    if (differs := numbers != np.repeat(first, np.diff(layout.offsets))).any():
        step = int(differs.argmax())
        raise InputError(
            f"{{{role}}} is of a whole episode, but changes from {{:g}} to {{:g}} at {{}}",
            numbers[step - 1],
            numbers[step],
            rows.where(layout.row(step)),
        )
    if (is_bad := (first < 0) | ((first != first.round()) & (role == "count"))).any():
        raise InputError(
            f"{{{role}}} is {{:g}} at {{}}; it must be "
            + ("a whole number of 0 or more, unlike {weight}" if role == "count" else "0 or more"),
            first[is_bad.argmax()],
            rows.where(layout.first_rows()[is_bad.argmax()]),
        )
    return np.asarray(first)


def weighed(rows: Rows, layout: Layout) -> tuple[Layout, Integers | None, Floats | None]:
    """The episodes that stand for anything, with their counts and weights."""
    count = _of_episodes(rows, "count", layout)
    weight = _of_episodes(rows, "weight", layout)
    given = [each for each in (count, weight) if each is not None]
    sizes = np.diff(layout.offsets)
    if not given:
        return layout, None, None
    if count is not None and not count.max() <= MOST_STEPS / sizes.sum():
        raise InputError("{count} reaches {:g}, which is too large to count exactly; give it as {weight}", count.max())
    if weight is not None and ((weight > 1e100) | ((weight > 0) & (weight < 1e-100))).any():
        raise InputError("{weight} must lie between 1e-100 and 1e100, or be 0; scale the weights")
    is_kept = np.logical_and.reduce([each > 0 for each in given])
    return (
        layout if is_kept.all() else layout.shortened(sizes * is_kept),
        None if count is None else count[is_kept].astype(np.int64),
        None if weight is None else weight[is_kept],
    )
