"""Models in other layouts, as lists of outcomes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Annotated, Any, TypedDict

import numpy as np

from .._checks import room_for, show, unmasked
from .._kernels.arrays import Array, Floats
from .._labels.columns import read_labels
from .._labels.encoding import Coded, encode_set, unify
from .._labels.labels import Label, Labels
from .._labels.roles import ColumnNames, FileRoles, Role, find_columns, kinds_of, never_occurs, open_for
from .._labels.spelling import as_typed
from .assembly import Model, build_model


class _ModelColumns(TypedDict, total=False):
    state: Annotated[ColumnNames, Role("The state before the step.", "label", several=True, required=True)]
    action: Annotated[ColumnNames, Role("The action taken.", "label")]
    next_state: Annotated[ColumnNames, Role("The state after the step.", "label", several=True, required=True)]
    probability: Annotated[ColumnNames, Role("The chance of the outcome.", "number", required=True)]
    reward: Annotated[ColumnNames, Role("What the outcome pays.", "number", required=True)]
    terminated: Annotated[ColumnNames, Role("True where the outcome ends the episode.", "flag")]
    terminal: Annotated[
        Iterable[Label] | None, Role("States whose entry ends the episode.", metavar="STATES", is_list=True)
    ]


class ModelRoles(_ModelColumns, FileRoles, total=False):
    pass


def table_model(source: Any, roles: ModelRoles) -> Model:
    table = open_for(source, ModelRoles, roles)
    columns = find_columns(table, ModelRoles, roles)
    terminal = roles.get("terminal")
    states, actions, flags = columns["state"], columns["action"], columns["terminated"]
    batch = table.read(kinds_of(ModelRoles, columns))
    if not len(batch):
        raise ValueError("the table has no rows")

    def typed(*columns: Coded) -> list[Coded]:
        shared = unify(*columns)
        if not batch.from_text(states[0]):
            return shared
        labels, new_code = as_typed(shared[0].labels)
        return [column.recoded(labels, new_code) for column in shared]

    here, there = typed(read_labels(batch, states), read_labels(batch, columns["next_state"], allow_missing=True))
    taken = typed(read_labels(batch, actions, allow_missing=True))[0] if actions else None
    ending = batch.flags(flags[0]) if flags else None
    if terminal is not None:
        named = list(encode_set("terminal", terminal).labels)
        codes = here.labels.find_printed(named)
        if codes.min(initial=0) < 0:
            raise never_occurs("terminal", named[codes.argmin()], here.labels.listing())
        terminal = here.labels.take(np.unique(codes))
    chances = batch.numbers(*columns["probability"])
    rewards = batch.numbers(*columns["reward"])
    return build_model(here, taken, there, chances, rewards, ending, terminal, batch.where)


def _is_sparse(matrix: Any) -> bool:
    return hasattr(matrix, "tocoo")


def _numbers(name: str, values: Any) -> Floats:
    unmasked(name, values)
    room_for(8 * (len(values) if isinstance(values, range) else getattr(values, "size", 0)), name)
    try:
        array = np.asarray(values.toarray() if _is_sparse(values) else values)
        if array.dtype.kind in "biufO":
            return array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(f"{name} must be a rectangular array of numbers, not {show(values)}")


def _listed(values: Any) -> list[Any] | None:
    """One matrix for each action, if they are given one by one."""
    is_list = isinstance(values, list | tuple) or (
        isinstance(values, np.ndarray) and values.dtype == object and values.ndim == 1
    )
    if is_list and any(_is_sparse(item) or (isinstance(values, np.ndarray) and np.ndim(item) == 2) for item in values):
        return [item if _is_sparse(item) else _numbers("each matrix", item) for item in values]
    return None


def _by_action(array: Floats, actions_first: bool | None) -> list[Any]:
    return [array] if array.ndim != 3 else list(array if actions_first else array.swapaxes(0, 1))


def _transition_matrices(P: Any, actions_first: bool | None) -> tuple[list[Any], bool]:
    """A matrix for each action, and whether `P` has its actions first."""
    matrices = [P] if _is_sparse(P) else _listed(P)
    if matrices is None:
        P = _numbers("P", P)
        if P.ndim == 3 and actions_first is None:
            if P.shape[0] == P.shape[1] == P.shape[2] > 1:
                raise ValueError(
                    f"P has the shape {P.shape}, so say actions_first=True for (A, S, S) or False for (S, A, S)"
                )
            actions_first = P.shape[1] == P.shape[2]
        matrices = _by_action(P, actions_first)
    shapes = {matrix.shape for matrix in matrices}
    if len(shapes) != 1 or len(shape := matrices[0].shape) != 2 or shape[0] != shape[1] or not shape[0]:
        raise ValueError(
            f"P must hold a square matrix of one size for each action, but the shapes are {sorted(shapes)}"
        )
    return matrices, actions_first is not False


def _entries(matrix: Any) -> tuple[Array, Array, Floats]:
    if not _is_sparse(matrix):
        row, column = np.nonzero(matrix)
        return row, column, matrix[row, column]
    entries = matrix.tocoo()
    kept = entries.data != 0
    return entries.row[kept], entries.col[kept], _numbers("P", entries.data[kept])


def _at(matrix: Any, row: Array, column: Array) -> Floats:
    if _is_sparse(matrix) and len(row):
        return _numbers("R", matrix.tocsr()[row, column]).ravel()
    return np.asarray(matrix[row, column]) if len(row) else np.zeros(0)


def _reward_matrices(R: Any, n: int, n_actions: int, actions_first: bool) -> tuple[list[Any], Floats | None]:
    """A matrix for each action, and the rewards by state if that is all they depend on."""
    matrices = [R] if _is_sparse(R) and R.shape not in ((n,), (n, n_actions)) else _listed(R)
    by_state = None
    if matrices is None:
        R = _numbers("R", R)
        if np.isnan(R).any():
            raise ValueError(f"R is NaN at {tuple(np.argwhere(np.isnan(R))[0].tolist())}")
        by_state = R if R.shape == (n,) else None
        if R.shape in ((n,), (n, n_actions)):
            matrices = [
                np.broadcast_to(paid[:, None], (n, n)) for paid in np.broadcast_to(R.reshape(n, -1), (n, n_actions)).T
            ]
        else:
            matrices = _by_action(R, actions_first)
    if len(matrices) != n_actions or any(matrix.shape != (n, n) for matrix in matrices):
        found = R.shape if hasattr(R, "shape") else [matrix.shape for matrix in matrices]
        raise ValueError(f"R must have the shape ({n},) or ({n}, {n_actions}), or that of P, not {found}")
    return matrices, by_state


def array_outcomes(P: Any, R: Any, actions_first: bool | None, terminal: Any) -> dict[str, Any]:
    moves, actions_first = _transition_matrices(P, actions_first)
    n = moves[0].shape[0]
    n_actions = len(moves)
    rewards, by_state = _reward_matrices(R, n, n_actions, actions_first)
    states = Labels(np.arange(n))
    ends = np.array(
        [states.code(s) for s in encode_set("terminal", [] if terminal is None else terminal).labels], np.int32
    )
    is_terminal = np.isin(np.arange(n), ends)

    pieces = []
    for action, (matrix, paid) in enumerate(zip(moves, rewards, strict=True)):
        row, column, probability = _entries(matrix)
        # An empty row gets an outcome with no chance, so that it is reported unless R rules the action out.
        empty = np.flatnonzero(np.bincount(row, minlength=n) == 0)
        row = np.append(row, empty)
        column = np.append(column, empty)
        probability = np.append(probability, 0.0 * empty)
        reward = _at(paid, row, column)
        kept = ~np.isin(row, row[reward == -np.inf]) & ~is_terminal[row]
        pieces.append(
            (
                row[kept],
                np.full(kept.sum(), action),
                column[kept],
                probability[kept],
                reward[kept],
                np.zeros(kept.sum(), bool),
            )
        )
    if by_state is not None:  # as in the textbook, a terminal state pays its reward on the way out
        pieces.append((ends, 0 * ends, ends, np.ones(len(ends)), by_state[ends], np.ones(len(ends), bool)))
    state, taken, next_state, probability, reward, terminated = map(np.concatenate, zip(*pieces, strict=True))
    if (is_stuck := (np.bincount(state, minlength=n) == 0) & ~is_terminal).any():
        raise ValueError(f"state {is_stuck.argmax()} has no action and is not terminal")
    return {
        "state": Coded(states, state.astype(np.int32)),
        "action": Coded(Labels(np.arange(n_actions)), taken.astype(np.int32)),
        "next_state": Coded(states, next_state.astype(np.int32)),
        "probability": probability,
        "reward": reward,
        "terminated": terminated,
        "terminal": ends if by_state is None else None,
    }
