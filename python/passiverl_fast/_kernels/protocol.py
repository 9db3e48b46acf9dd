"""What a backend must offer. The compiled module and the `python` package both do."""

from __future__ import annotations

from typing import Protocol

from .arrays import (
    Array,
    Choices,
    Codes,
    Counts,
    Factorise,
    Features,
    Flags,
    Floats,
    Simulation,
    Steps,
    StepSize,
    Table,
    TdOptions,
)

# Why some states' total reward has no limit.
DEFINED, BALANCED_LOOP, BOTH_INFINITIES = range(3)


class Kernels(Protocol):
    def sample(
        self, simulation: Simulation, episodes: int, n_actions: int, step_limit: int, threads: int, /
    ) -> tuple[Counts, Codes, Array, Floats, Codes] | None:
        """The arrays of `Steps`, or None if there would be more than `step_limit` steps."""

    def count(self, steps: Steps, threads: int, /) -> tuple[Codes, Codes, Codes, Codes, Floats, Floats]:
        """The arrays of a `Table` of counts and mean rewards, with outcomes sorted by next state."""

    def sum_returns(
        self, steps: Steps, stop: Counts, tail: Floats, gamma: float, first_visit: bool, threads: int, /
    ) -> tuple[Floats, Counts]:
        """Each state's summed rewards-to-go and, with `first_visit`, their number.

        Unless they are empty, episode e counts only before step `stop[e]`, and then earns `tail[e]` at once.
        """

    def recurrence(self, rows: Floats, factor: Floats, /) -> Floats:
        """out[i] = rows[i] + factor[i] * out[i - 1]."""

    def agreement(self, steps: Steps, returns: Floats, tolerance: float, /) -> tuple[Counts, Counts]:
        """For each state, the episodes that visit it and the lead of their commonest first return."""

    def td(
        self, steps: Steps, initial: Floats, visits: Counts, alpha: StepSize, gamma: float, lam: float, passes: int, /
    ) -> Floats:
        """The values after learning, from `initial` (zero if empty) and `visits` earlier updates."""

    def linear_td(self, steps: Steps, features: Features, alpha: float, gamma: float, lam: float, /) -> Floats:
        """The weights after one pass from zero."""

    def q_from_steps(
        self, steps: Steps, first_pair: Codes, alpha: StepSize, gamma: float, passes: int, threads: int, /
    ) -> tuple[Floats, Flags]:
        """Each pair's value, and whether it was tried. A step's pair is `first_pair[state] + action`."""

    def q_by_acting(
        self,
        table: Table,
        start: Table,
        alpha: StepSize,
        gamma: float,
        epsilon: float,
        episodes: int,
        seed: int,
        max_steps: int,
        patience: int,
        threads: int,
        /,
    ) -> tuple[Floats, Counts]:
        """Each pair's value and updates, by epsilon-greedy acting. An episode that outlasts `patience` is an error."""

    def learning_curves(
        self,
        simulation: Simulation,
        td: list[TdOptions],
        direct: bool,
        adp: bool,
        truth: Floats,
        scored: Codes,
        gamma: float,
        episodes: int,
        runs: int,
        threads: int,
        /,
    ) -> tuple[Floats, Floats]:
        """Over runs, the RMS error's mean and summed squared deviations, flat by episode and then learner."""

    def solve(
        self,
        table: Table,
        choices: Choices | None,
        gamma: float,
        tol: float | None,
        factorise: Factorise,
        threads: int,
        /,
    ) -> tuple[Floats, Codes, float, int, Codes]:
        """The best values, or those of the choices; the best pairs; the error bound; and why which are undefined."""

    def sweep(
        self, table: Table, choices: Choices | None, gamma: float, sweeps: int, threads: int, /
    ) -> tuple[Floats, Floats, Codes]:
        """The values after that many sweeps from zero, those a sweep earlier, and the last sweep's best pairs."""

    def can_end(self, table: Table, choices: Choices | None, threads: int, /) -> Flags:
        """Which states have a way to an ending step."""

    def reachable(self, table: Table, choices: Choices | None, start: Codes, threads: int, /) -> Flags:
        """Which states can be visited from `start`."""
