"""The textbook's models: a reward for each state, and methods that a subclass may override."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from .. import _checks as checks
from .._labels.labels import Label

Cell = tuple[int, int]
Outcomes = Sequence[tuple[float, Label]]
Transitions = Mapping[Label, Mapping[Label, Outcomes]]

ARROWS = {(1, 0): ">", (0, 1): "^", (-1, 0): "<", (0, -1): "v"}


class MDP:
    """`transitions[s][a]` lists (probability, next state). `actlist` is a list, or a list for each state."""

    def __init__(
        self,
        init: Label,
        actlist: Collection[Label] | Mapping[Label, Sequence[Label]],
        terminals: Collection[Label],
        transitions: Transitions | None = None,
        reward: dict[Label, float] | None = None,
        states: Collection[Label] | None = None,
        gamma: float = 0.9,
    ) -> None:
        self.init = init
        self.terminals = terminals
        self.gamma = checks.fraction("gamma", gamma)
        self.actlist: Any = list(actlist) if isinstance(actlist, set) else actlist
        self.transitions = transitions or {}
        self.states = states or self.get_states_from_transitions(self.transitions)
        self.reward = reward or dict.fromkeys(self.states, 0.0)

    def R(self, state: Label) -> float:
        return self.reward[state]

    def T(self, state: Label, action: Label) -> Outcomes:
        if action is None and state in self.terminals:
            return [(0.0, state)]
        if not self.transitions:
            raise ValueError("the model has no transitions; give them, or override T")
        return self.transitions[state][action]

    def actions(self, state: Label) -> Sequence[Label]:
        if state in self.terminals:
            return [None]
        offered: Sequence[Label] = self.actlist[state] if isinstance(self.actlist, Mapping) else self.actlist
        return offered

    def get_states_from_transitions(self, transitions: Transitions) -> set[Label]:
        entered = (state for row in transitions.values() for outcomes in row.values() for _, state in outcomes)
        return {*transitions, *entered}


class GridMDP(MDP):
    """Rows of rewards, top row first, with None for a wall. States are (x, y) from (0, 0) at the bottom left."""

    def __init__(
        self,
        grid: Sequence[Sequence[float | None]],
        terminals: Collection[Cell],
        init: Cell = (0, 0),
        gamma: float = 0.9,
    ) -> None:
        if len(widths := {len(row) for row in grid}) != 1:
            raise ValueError(f"the rows of a grid must all have one length, not {sorted(widths)}")
        self.grid = grid[::-1]
        self.rows = len(grid)
        self.cols = len(grid[0])
        reward = {
            (x, y): paid for x in range(self.cols) for y in range(self.rows) if (paid := self.grid[y][x]) is not None
        }
        # Added one by one, so that the set, and with it each sweep, has the order that it has in aima-python.
        self.states = set(iter(reward))
        transitions = {cell: {move: self.calculate_T(cell, move) for move in ARROWS} for cell in self.states}
        super().__init__(init, list(ARROWS), terminals, transitions, reward, self.states, gamma)

    def T(self, state: Cell, action: Cell | None) -> Outcomes:
        return self.transitions[state][action] if action else [(0.0, state)]

    def calculate_T(self, state: Cell, action: Cell) -> Outcomes:
        dx, dy = action
        return [(0.8, self.go(state, action)), (0.1, self.go(state, (dy, -dx))), (0.1, self.go(state, (-dy, dx)))]

    def go(self, state: Cell, direction: Cell) -> Cell:
        ahead = (state[0] + direction[0], state[1] + direction[1])
        return ahead if ahead in self.states else state

    def to_grid(self, mapping: Mapping[Cell, Any]) -> list[list[Any]]:
        return [[mapping.get((x, y)) for x in range(self.cols)] for y in reversed(range(self.rows))]

    def to_arrows(self, policy: Mapping[Cell, Cell | None]) -> list[list[str | None]]:
        return self.to_grid({cell: "." if move is None else ARROWS[move] for cell, move in policy.items()})


sequential_decision_environment = GridMDP(
    [[-0.04, -0.04, -0.04, 1], [-0.04, None, -0.04, -1], [-0.04, -0.04, -0.04, -0.04]], terminals=[(3, 2), (3, 1)]
)
