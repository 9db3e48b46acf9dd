"""Ready models. The states of a grid are (column, row), from (1, 1) at the bottom left."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import _checks as checks
from ._api.mdp import MDP

__all__ = ["aima_4x3", "garnet", "grid", "random_walk", "slippery_bridge"]

_MOVES = {"up": (0, 1), "down": (0, -1), "left": (-1, 0), "right": (1, 0)}


def _read_grid(text: str) -> tuple[list[tuple[int, int]], dict[tuple[int, int], float], list[tuple[int, int]]]:
    """The open cells, the exits with their rewards, and the starts."""
    lines = [line.split() for line in checks.instance("text", text, str, "a string").splitlines() if line.strip()]
    if len({len(line) for line in lines}) != 1:
        raise ValueError(
            f"the rows of a grid must all have the same number of cells, not {[len(line) for line in lines]}"
        )
    cells = {(x, y): mark for y, line in enumerate(reversed(lines), 1) for x, mark in enumerate(line, 1)}
    exits = {}
    for cell, mark in cells.items():
        if mark not in (".", "S", "#"):
            try:
                exits[cell] = checks.number("an exit's reward", float(mark))
            except ValueError:
                raise ValueError(
                    f"the cell {cell} is {checks.show(mark)}; it must be ., S, # or a number, with spaces between cells"
                ) from None
    return [cell for cell in cells if cells[cell] in (".", "S")], exits, [cell for cell in cells if cells[cell] == "S"]


def grid(text: str, *, step_reward: float = -0.04, slip: float = 0.2, pay_on_entry: bool = False) -> MDP:
    """A grid world from rows of cells separated by spaces: `.` is open, `S` a start, `#` a wall, a number an exit.

    A move goes astray with the chance `slip`, half to each side, and a blocked move stays put. An exit has one
    action, `exit`, that pays its number; with `pay_on_entry`, the move into it pays that and ends the episode.
    """
    open_cells, exits, starts = _read_grid(text)
    step_reward = checks.number("step_reward", step_reward)
    slip = checks.fraction("slip", slip)
    cells = {*open_cells, *exits}
    rows: list[tuple[Any, ...]] = (
        [] if pay_on_entry else [(cell, "exit", cell, 1.0, paid, True) for cell, paid in exits.items()]
    )
    for x, y in open_cells:
        for action, (dx, dy) in _MOVES.items():
            for to, chance in (
                ((x + dx, y + dy), 1 - slip),
                ((x + dy, y + dx), slip / 2),
                ((x - dy, y - dx), slip / 2),
            ):
                reward = exits.get(to, step_reward) if pay_on_entry else step_reward
                rows.append(((x, y), action, to if to in cells else (x, y), chance, reward, False))
    if not rows:
        raise ValueError("the grid has no open cell")
    start = dict.fromkeys(starts, 1 / len(starts)) if starts else None
    return MDP.from_transitions(*zip(*rows, strict=True), terminal=list(exits) if pay_on_entry else None, start=start)


def aima_4x3(edition: int = 3, *, step_reward: float = -0.04, slip: float = 0.2) -> MDP:
    """Russell and Norvig's 4x3 world. The 3rd edition pays on leaving a cell, and the 4th on entering an exit."""
    if edition not in (3, 4):
        raise ValueError(f"edition must be 3 or 4, not {checks.show(edition)}")
    return grid(". . . +1\n. # . -1\nS . . .", step_reward=step_reward, slip=slip, pay_on_entry=edition == 4)


def slippery_bridge(
    slip: float = 0.2, *, length: int = 5, near: float = 1.0, far: float = 10.0, drop: float = -100.0
) -> MDP:
    """A path one cell wide between drops. It starts beside the `near` prize; the `far` one is across the bridge."""
    length = checks.whole("length", length, 1)
    checks.room_for(4000 * length, f"a bridge of {length:,} cells")
    near = checks.number("near", near)
    far = checks.number("far", far)
    drop = checks.number("drop", drop)
    edge = f"# {f'{drop} ' * length}#"
    return grid(f"{edge}\n{near} S {'. ' * (length - 1)}{far}\n{edge}", step_reward=0.0, slip=slip)


def random_walk(n: int = 5, *, left: float = 0.0, right: float = 1.0) -> MDP:
    """Sutton and Barto's walk on the states 1 to n, from the middle. Entering 0 pays `left`, and n + 1 `right`."""
    checks.room_for(200 * checks.whole("n", n, 1), f"a walk of {n:,} states")
    state = np.repeat(np.arange(1, n + 1), 2)
    to = state + np.tile([-1, 1], n)
    reward = checks.number("left", left) * (to == 0) + checks.number("right", right) * (to == n + 1) + 0.0
    return MDP.from_transitions(
        state, 0 * state, to, np.full(2 * n, 0.5), reward, terminal=[0, n + 1], start=(n + 1) // 2
    )


def garnet(n_states: int, n_actions: int = 5, branching: int = 10, seed: int | None = 0) -> MDP:
    """A random model that mixes fast and never ends. Each action has `branching` outcomes and a normal reward."""
    pairs = checks.whole("n_states", n_states, 1) * checks.whole("n_actions", n_actions, 1)
    checks.room_for(100 * pairs * checks.whole("branching", branching, 1), f"{pairs * branching:,} outcomes")
    random = np.random.default_rng(checks.seed_of(seed))
    state, action = np.divmod(np.repeat(np.arange(pairs), branching), n_actions)
    probability = random.dirichlet(np.ones(branching), pairs).ravel()
    reward = np.repeat(random.normal(size=pairs), branching)
    return MDP.from_transitions(state, action, random.integers(n_states, size=len(state)), probability, reward)
