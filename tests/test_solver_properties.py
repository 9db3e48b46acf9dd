"""Values, bounds and policies against exact answers, on random models with free loops, costly loops and ties."""

import functools
import math
import random
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog
from scipy.sparse.linalg import spsolve

import passiverl_fast as prl
from exact import UNDEFINED, all_policy_values, chain_values, policy_values
from passiverl_fast._api.mdp import model_of
from passiverl_fast._kernels import select
from passiverl_fast._model import near_ties

REWARDS = ([0, 0, 0, 1], [0, 0, -1], [0, 0, 0, -1, -3, 1], [-1, -2, 1], [0, 0.1, -0.3, -0.7], [0])
SPLITS = ([1], [1], [0.5, 0.5], [0.25, 0.75], [0.1, 0.9], [1 / 3] * 3, [2**-20, 1 - 2**-20])


def random_model(rng):
    n, rewards, ending = rng.randint(1, 4), rng.choice(REWARDS), rng.choice([0.1, 0.3])

    def outcomes():
        split = [Fraction(p) for p in rng.choice(SPLITS)]
        ends = [rng.random() < ending for _ in split]
        return [
            (p / sum(split), None if end else rng.randrange(n), Fraction(rng.choice([-2, 0, 1, 3] if end else rewards)))
            for p, end in zip(split, ends, strict=True)
        ]

    return {s: {a: outcomes() for a in range(rng.choice([1, 2, 2, 3]))} for s in range(n)}


def as_mdp(model):
    rows = [(s, a, t or 0, float(p), float(r), t is None) for s in model for a in model[s] for p, t, r in model[s][a]]
    return prl.MDP.from_transitions(*zip(*rows, strict=True))


def assert_within_bound(result, exact):
    for state, value in exact.items():
        if value in (math.inf, -math.inf):
            assert result[state] == value
        else:
            assert abs(Fraction(result[state]) - value) <= result.error_bound


def is_a_fair_refusal(error, model, every):
    """Some policy has no limit, or is so close to it or so slow that float64 cannot tell."""
    if "no limit" in str(error) and any(UNDEFINED in values.values() for values in every):
        return True
    rare = sum(p < 1e-6 for actions in model.values() for outcomes in actions.values() for p, _, _ in outcomes)
    decimal = any(
        r.denominator > 1 for actions in model.values() for outcomes in actions.values() for *_, r in outcomes
    )
    return rare >= 2 or (decimal and "no limit" in str(error))


@pytest.mark.parametrize("seed", range(3))
def test_best_values_and_policies_match_exact_fractions(api, seed):
    rng, kinds = random.Random(seed + 3 * (api is prl)), set()
    for _ in range(500 if api is prl else 100):
        model, gamma = random_model(rng), rng.choice([1, 1, 1, 1, 0.5, 0.999])
        every = all_policy_values(model, Fraction(gamma))
        try:
            result = api.value_iteration(as_mdp(model), gamma=gamma)
        except ValueError as error:
            assert is_a_fair_refusal(error, model, every), (model, error)
            kinds.add("refused")
            continue
        for s in model:
            found = [values[s] for values in every]
            assert UNDEFINED not in found or math.inf in found, (model, "an undefined total went unreported")
        best = {s: max(values[s] for values in every if values[s] != UNDEFINED) for s in model}
        assert_within_bound(result, best)
        assert_within_bound(result, policy_values(model, result.policy, Fraction(gamma)))
        kinds |= {value if value in (math.inf, -math.inf) else "finite" for value in best.values()}
    assert kinds >= {"finite", math.inf, -math.inf}


@functools.cache
def bounded_models(tries):
    rng, found = random.Random(0), []
    for _ in range(tries):
        model = random_model(rng)
        every = all_policy_values(model, Fraction(1))
        if not any(value in (UNDEFINED, math.inf) for values in every for value in values.values()):
            found.append((model, every, model_of(as_mdp(model)).table))
    return found


@pytest.mark.parametrize("near", [1e-9, 0.3, 10])
def test_the_proof_by_merging_holds_however_much_is_merged(api, near, monkeypatch):
    monkeypatch.setattr(near_ties, "NEAR", [near] * len(near_ties.DECAYS))
    bounds = []
    for model, every, table in bounded_models(300 if api is prl else 40):
        with select("native" if api is prl else "python") as backend:
            solved = near_ties.solve_between(table, 1e-9, backend)
        if solved is not None and solved.error_bound < math.inf:
            bounds.append(solved.error_bound)
            for s in model:
                assert abs(Fraction(solved.values[s]) - max(values[s] for values in every)) <= solved.error_bound
    assert len(bounds) > 10
    assert np.median(bounds) < 1e-9 or near > 1e-9


def best_average_by_linear_program(n, rows):
    """Puterman's multichain program: the least g with g >= P g and g + h >= r + P h. State n is the end."""
    state, action, following, chance, reward, ends = map(np.array, zip(*rows, strict=True))
    pairs, pair = np.unique(np.c_[state, action], axis=0, return_inverse=True)
    moves, own = np.zeros((len(pairs), n + 1)), np.eye(n + 1)[pairs[:, 0]]
    np.add.at(moves, (pair, np.where(ends, n, following)), chance)
    limits = np.block([[moves - own, 0 * own], [-own, moves - own]])
    bounds = ([(None, None)] * n + [(0, 0)]) * 2
    paid = np.r_[np.zeros(len(pairs)), -np.bincount(pair, chance * reward)]
    return linprog(np.r_[np.ones(n + 1), np.zeros(n + 1)], limits, paid, bounds=bounds).x[:n]


def test_average_rewards_agree_with_a_linear_program(api):
    rng, n_classes = np.random.default_rng(0), set()
    for _ in range(150 if api is prl else 25):
        n, ending, drift = rng.integers(1, 12), rng.choice([0, 0, 0.1]), rng.choice([0, 1])
        rows = [
            (s, a, int(rng.integers(drift * max(s - rng.integers(2), 0), n)) if rng.random() < 0.7 else s, p, *paid)
            for s in range(n)
            for a in range(rng.integers(1, 4))
            for p in rng.dirichlet(np.ones(rng.integers(1, 3)))
            for paid in [(float(rng.integers(-5, 6)), rng.random() < ending)]
        ]
        mdp = prl.MDP.from_transitions(*zip(*rows, strict=True))
        best = api.average_reward(mdp)
        assert best.error_bound < 1e-7
        np.testing.assert_allclose(best.values, best_average_by_linear_program(n, rows), atol=1e-6)
        taken = [row for row in rows if row[1] == best.policy[row[0]]]
        np.testing.assert_allclose(best.values, best_average_by_linear_program(n, taken), atol=1e-6)
        uniform = [(s, 0, t, p / len(mdp.actions(s)), *rest) for s, _, t, p, *rest in rows]
        np.testing.assert_allclose(
            api.average_reward(mdp, "uniform").values, best_average_by_linear_program(n, uniform), atol=1e-6
        )
        n_classes.add(len(np.unique(best.values.round(6))))
    assert n_classes >= {1, 2, 3}


@pytest.mark.parametrize("seed", range(2))
def test_mixed_policies_match_exact_fractions(api, seed):
    rng = random.Random(seed)
    for _ in range(500 if api is prl else 100):
        model, gamma = random_model(rng), rng.choice([1, 1, 0.9])
        chain = {s: [(p / len(model[s]), t, r) for a in model[s] for p, t, r in model[s][a]] for s in model}
        exact = chain_values(chain, Fraction(gamma))
        try:
            result = api.evaluate(as_mdp(model), "uniform", gamma=gamma)
        except ValueError as error:
            assert is_a_fair_refusal(error, model, [exact]), (model, error)
        else:
            assert UNDEFINED not in exact.values()
            assert_within_bound(result, exact)


def larger_model(rng):
    """Big enough for the iterative methods: near neighbours or not, with rare exits, free loops and ties."""
    n, actions, branching = rng.integers(60, 900), rng.integers(1, 4), rng.integers(1, 4)
    state, action, _ = np.indices((n, actions, branching)).reshape(3, -1)
    side = int(np.sqrt(n))
    steps = [[-1, 1], [-2, -1, 0, 1, 2], [-1, 1, side, -side], [-1, -1, -1, 1], np.arange(n)][rng.integers(5)]
    following = (state + rng.choice(steps, len(state))) % n
    ends = rng.random(len(state)) < rng.choice([0.003, 0.03, 0.2])
    probability = rng.dirichlet(np.full(branching, 5.0), n * actions).ravel()
    cost = [0.0, 1.0, rng.random(len(state)), rng.random(len(state)) < 0.5][rng.integers(4)]
    return state, action, following, probability, np.where(ends, rng.integers(-3, 9, len(state)), -1.0 * cost), ends


@pytest.mark.parametrize("seed", range(4))
def test_larger_models_agree_between_backends_and_with_scipy(seed):
    rng, solved = np.random.default_rng(seed), 0
    for _ in range(30):
        rows, gamma = larger_model(rng), rng.choice([1, 1, 0.9, 0.9999])
        mdp = prl.MDP.from_transitions(*rows)
        try:
            plain = prl.value_iteration(mdp, gamma=gamma, backend="python")
        except ArithmeticError:  # too slow to end for float64
            continue
        solved += 1
        fast = prl.value_iteration(mdp, gamma=gamma)
        earned = prl.evaluate(mdp, fast.policy, gamma=gamma, backend="python")
        for other in (plain, earned):
            np.testing.assert_allclose(fast.values, other.values, rtol=0, atol=fast.error_bound + other.error_bound)
        if gamma < 1:
            state, action, following, probability, reward, ends = rows
            taken = probability * (action == fast.to_frame()["action"].to_numpy()[state])
            moves = sparse.csc_array((gamma * taken * ~ends, (state, following)), shape=(len(fast),) * 2)
            expected = spsolve(sparse.eye_array(len(fast), format="csc") - moves, np.bincount(state, taken * reward))
            np.testing.assert_allclose(fast.values, expected, rtol=1e-10, atol=fast.error_bound + 1e-12)
    assert solved >= 20
