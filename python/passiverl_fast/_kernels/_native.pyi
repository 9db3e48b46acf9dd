from typing import Any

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

# The kernels: `protocol.py` says what they do.
def sample(
    simulation: Simulation, episodes: int, n_actions: int, step_limit: int, threads: int, /
) -> tuple[Counts, Codes, Array, Floats, Codes] | None: ...
def count(steps: Steps, threads: int, /) -> tuple[Codes, Codes, Codes, Codes, Floats, Floats]: ...
def sum_returns(
    steps: Steps, stop: Counts, tail: Floats, gamma: float, first_visit: bool, threads: int, /
) -> tuple[Floats, Counts]: ...
def recurrence(rows: Floats, factor: Floats, /) -> Floats: ...
def agreement(steps: Steps, returns: Floats, tolerance: float, /) -> tuple[Counts, Counts]: ...
def td(
    steps: Steps, initial: Floats, visits: Counts, alpha: StepSize, gamma: float, lam: float, passes: int, /
) -> Floats: ...
def linear_td(steps: Steps, features: Features, alpha: float, gamma: float, lam: float, /) -> Floats: ...
def q_from_steps(
    steps: Steps, first_pair: Codes, alpha: StepSize, gamma: float, passes: int, threads: int, /
) -> tuple[Floats, Flags]: ...
def q_by_acting(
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
) -> tuple[Floats, Counts]: ...
def learning_curves(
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
) -> tuple[Floats, Floats]: ...
def solve(
    table: Table, choices: Choices | None, gamma: float, tol: float | None, factorise: Factorise, threads: int, /
) -> tuple[Floats, Codes, float, int, Codes]: ...
def sweep(
    table: Table, choices: Choices | None, gamma: float, sweeps: int, threads: int, /
) -> tuple[Floats, Floats, Codes]: ...
def can_end(table: Table, choices: Choices | None, threads: int, /) -> Flags: ...
def reachable(table: Table, choices: Choices | None, start: Codes, threads: int, /) -> Flags: ...

# Helpers that build models and logs for both backends: `cpp/building` says what they do.
def encode_integers(values: Array, allow_narrow: bool, threads: int, /) -> tuple[Counts, Array, Counts]: ...
def encode_objects(values: list[Any], /) -> tuple[list[Any], Codes]: ...
def histogram(codes: Codes, n: int, threads: int, /) -> Counts: ...
def copy_finite(numbers: Floats, threads: int, /) -> tuple[Floats, bool]: ...
def differences(a: Array, b: Array, threads: int, /) -> Counts: ...
def look_up(table: Codes, codes: Codes, threads: int, /) -> Codes: ...
def first_rows(codes: Codes, n: int, /) -> Counts: ...
def group_rows(group: Codes, offsets: Counts, /) -> Counts: ...
def sort_groups(rows: Counts, offsets: Counts, key: Counts, threads: int, /) -> Counts: ...
def best_pairs(first_pair: Codes, q: Floats, threads: int, /) -> Codes: ...
def find_pairs(table: Table, state: Codes, action: Codes, threads: int, /) -> Codes: ...
def merge_counts(
    state: Codes,
    action: Codes,
    target: Codes,
    weight: Floats,
    reward: Floats,
    n_states: int,
    n_actions: int,
    threads: int,
    /,
) -> tuple[Codes, Codes, Codes, Codes, Floats, Floats]: ...
