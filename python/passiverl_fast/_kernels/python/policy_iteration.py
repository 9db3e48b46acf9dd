"""Policy iteration and the proof of its error, for models that are discounted or whose every loop loses."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lgmres

from ..arrays import Array, Factorise, Floats, Inverse, sums
from .model import Problem, greedy_pairs, head_for

ULP = 2.0**-52


def rounding(model: Problem) -> Floats:
    """A limit on the relative rounding error of a sum over each pair's outcomes."""
    return (2 * model.per_pair(np.ones(len(model.pair))) + 8) * ULP


def advantages(model: Problem, gamma: float, value: Floats) -> tuple[Floats, Floats]:
    """pay + gamma E[V(s')] - V(s) for each pair, and a limit on its rounding error."""
    change = model.probability * (value[model.to] - value[model.owner[model.pair]])
    decay = (1 - gamma) * value[model.owner]
    error = rounding(model) * (model.size + gamma * model.per_pair(abs(change)) + abs(decay))
    return model.pay + gamma * model.per_pair(change) - decay, error


def leaving(model: Problem, gamma: float) -> Floats:
    """Each pair's chance of not staying put, counting the discount as a way out."""
    return 1 - gamma + gamma * model.per_pair(model.probability * (model.to != model.owner[model.pair]))


def evaluate(model: Problem, gamma: float, policy: Array, factorise: Factorise) -> Floats:
    chain = model.keeping(np.isin(np.arange(len(model.owner)), policy))
    source = chain.owner[chain.pair]
    out = leaving(chain, gamma)
    moving = (gamma * chain.probability / out[chain.pair]) * (chain.to != source) * (chain.to != chain.n)
    moves = sparse.csr_array((moving, (source, chain.to)), shape=(chain.n + 1,) * 2)
    moves.eliminate_zeros()
    system = sparse.eye_array(chain.n + 1) - moves
    inverse: Inverse = factorise(moves.indptr, moves.indices, moves.data) or (
        lambda b: np.asarray(lgmres(system, b, rtol=1e-8, maxiter=200)[0])
    )
    value = np.zeros(chain.n + 1)
    for _ in range(4):  # iterative refinement
        residual = sums(chain.owner, advantages(chain, gamma, value)[0] / out, chain.n + 1)
        if np.isfinite(residual).all():
            value += inverse(residual)
        else:
            value += residual
    return value


def policy_iteration(model: Problem, gamma: float, policy: Array, factorise: Factorise) -> tuple[Floats, Array]:
    acting = model.acting()
    tried = set()
    while True:
        tried.add(policy.tobytes())
        value = evaluate(model, gamma, policy, factorise)
        gain, error = advantages(model, gamma, value)
        noise = error + 2 * ULP * abs(value[model.owner]) * leaving(model, gamma)
        best = greedy_pairs(model, gain - noise)
        better = policy.copy()
        better[acting] = np.where(
            (gain - noise)[best[acting]] > (gain + noise)[policy[acting]], best[acting], policy[acting]
        )
        if gamma == 1:  # rounding must not tempt it into a loop
            ends, _ = head_for(model, ~acting, np.isin(np.arange(len(model.owner)), better))
            better = np.where(ends, better, policy)
        if better.tobytes() in tried:
            return value, policy
        policy = better


def error_bound(model: Problem, gamma: float, value: Floats, policy: Array, factorise: Factorise) -> float:
    """Finds a w that falls, on average, by more than any pair can beat the values. Then w bounds the error."""
    gain, error = advantages(model, gamma, value)
    chosen = np.isin(np.arange(len(gain)), policy)
    excess = np.where(chosen, abs(gain), gain) + error + (gamma < 1) * ULP / 2 * abs(value[model.owner]) + 1e-300
    if not np.isfinite(excess).all():
        return np.inf
    flat = float(excess.max()) / (1 - gamma) * (1 + 8 * ULP) if gamma < 1 else np.inf
    out = leaving(model, gamma)
    for margin in (0.0, float(np.max(excess / out, where=out > 0, initial=0))):
        wanted = model._replace(pay=np.maximum(2 * excess, excess / 2) + margin * out)
        w, _ = policy_iteration(wanted._replace(size=abs(wanted.pay)), gamma, policy, factorise)
        slack, error = advantages(model._replace(pay=excess, size=abs(excess)), gamma, w)
        if (slack + error < 0).all():
            return min(flat, float(w.max()))
    return flat


def solve_finite(model: Problem, gamma: float, factorise: Factorise) -> tuple[Floats, Array, float]:
    # States that can never be paid are worth exactly 0, however long their episodes last.
    everything = np.ones(len(model.owner), bool)
    is_paid, _ = head_for(model, model.states_with(model.size > 0), everything)
    policy = greedy_pairs(model, model.pay) if gamma < 1 else head_for(model, ~model.acting(), everything)[1]
    if not is_paid.any():
        return np.zeros(model.n + 1), policy, 0.0
    kept = np.flatnonzero(is_paid[model.owner])
    paid = model.keeping(is_paid[model.owner])
    value, best = policy_iteration(paid, gamma, np.where(is_paid, np.searchsorted(kept, policy), -1), factorise)
    return value, np.where(is_paid, kept[best], policy), error_bound(paid, gamma, value, best, factorise)
