"""Models that are hard in one particular way, with closed-form answers."""

import math

import numpy as np
import pytest

import passiverl_fast as prl
from passiverl_fast._kernels.sparse_lu import factorise


def model(rows, **options):
    return prl.MDP.from_transitions(*zip(*rows, strict=True), **options)


def assert_proven(result, expected, within=1e-6):
    assert abs(result.values - expected).max() <= result.error_bound <= within


def walk(n, forward, reward=-1.0, wait=None):
    """States 0 to n - 1 in a line, held at 0 and leaving at the far end."""
    s = np.arange(n)
    rows = [
        (s, 0 * s, s + 1, np.full(n, forward), np.full(n, reward)),
        (s, 0 * s, np.maximum(s - 1, 0), np.full(n, 1 - forward), np.full(n, reward)),
    ]
    rows += [] if wait is None else [(s, 0 * s + 1, s, np.ones(n), np.full(n, wait))]
    return prl.MDP.from_transitions(*map(np.concatenate, zip(*rows, strict=True)), terminal=[n])


def test_bound_allows_for_slow_ends(api):
    """The residual is at rounding here, but the error may be a million times that."""
    mdp = model([(0, 0, 1, 1, 0.1, 0), (1, 0, 0, 1 - 2**-20, 0, 0), (1, 0, 0, 2**-20, 0, 1)])
    result = api.evaluate(mdp)
    assert_proven(result, np.array([2**20, 2**20 - 1]) * 0.1, 1e-3)
    assert result.error_bound > 1e-11


@pytest.mark.parametrize("n", [150, 3000])
def test_long_fair_walk(api, n):
    s = np.arange(n + 1)
    assert_proven(api.evaluate(walk(n, 0.5)), s * (s + 1) - n * (n + 1), 1e-4 * n * n)


def test_deep_chain_with_a_wait_in_every_state():
    n = 200_000
    result = prl.value_iteration(walk(n, 0.75, wait=-1.0))
    s = np.arange(n + 1.0)
    assert_proven(result, 2 * (s - n) + 3.0**-s, 1e-3)
    assert set(result.policy.values()) == {0}


def test_a_fair_walk_over_a_million_states():
    n = 1_000_000
    assert_proven(prl.evaluate(prl.worlds.random_walk(n)), np.append(np.arange(n + 1) / (n + 1), 0), 1e-4)


def test_a_million_states_in_a_row():
    s = np.arange(1_000_000)
    mdp = prl.MDP.from_transitions(s, None, s + 1, np.ones(len(s)), np.ones(len(s)), terminal=[len(s)])
    assert_proven(prl.evaluate(mdp), np.arange(len(s), -1, -1))


def test_chain_of_free_two_state_loops_is_analysed_quickly():
    n = 40_000
    s = np.arange(n)
    onward = (s[::2], 0 * s[::2] + 1)
    rows = [
        (s, 0 * s, s ^ 1, np.ones(n)),
        (*onward, s[::2] + 2, np.full(n // 2, 0.75)),
        (*onward, np.maximum(s[::2] - 2, 0), np.full(n // 2, 0.25)),
    ]
    state, action, following, chance = map(np.concatenate, zip(*rows, strict=True))
    best = prl.value_iteration(prl.MDP.from_transitions(state, action, following, chance, following == n, terminal=[n]))
    assert_proven(best, np.append(np.ones(n), 0))


def test_two_dimensional_diffusion(api):
    """A function with no curvature is its own average, so it is the value when it is paid at the edge."""
    side = 60
    x, y, move = np.indices((side, side, 4)).reshape(3, -1)
    to_x, to_y = x + np.array([1, -1, 0, 0])[move], y + np.array([0, 0, 1, -1])[move]
    leaves = (np.minimum(to_x, to_y) < 0) | (np.maximum(to_x, to_y) == side)
    mdp = prl.MDP.from_transitions(
        x * side + y, None, (to_x * side + to_y) * ~leaves, np.full(len(x), 0.25), leaves * to_x * to_y, leaves
    )
    assert_proven(api.evaluate(mdp), (x * y)[::4])


def test_a_rare_way_out_of_one_state(api):
    result = api.evaluate(model([(0, 0, 0, 1 - 2**-45, 0, 0), (0, 0, 0, 2**-45, 3, 1)]))
    assert_proven(result, 3, 1e-12)


def test_unpaid_states_are_zero_however_slow(api):
    assert_proven(api.evaluate(walk(500, 0.25, reward=0.0)), 0, 0)


@pytest.mark.parametrize(("rewards", "value"), [((3, -2), math.inf), ((2, -3), -math.inf), ((1, -1 + 1e-9), math.inf)])
def test_loop_that_pays_both_ways(api, rewards, value):
    assert api.evaluate(model([("a", 0, "b", 1, rewards[0]), ("b", 0, "a", 1, rewards[1])]))["a"] == value


def test_long_loop_with_one_prize(api):
    def ring(prize):
        return model(
            [(s, "on", (s + 1) % 500, 1, -1 if s else prize, 0) for s in range(500)] + [(7, "off", 7, 1, 0, 1)]
        )

    assert api.value_iteration(ring(500))[3] == math.inf
    assert api.value_iteration(ring(498))[0] == pytest.approx(492)


@pytest.mark.parametrize("rewards", [(1, -1, 0), (0.1, 0.2, -0.3)])
def test_balanced_loop_is_named(api, rewards):
    mdp = model(
        [(s, 0, t, 1, r, 0) for s, t, r in zip("abc", "bca", rewards, strict=True)] + [("fine", 0, "a", 1, 0, 1)]
    )
    with pytest.raises(ValueError, match=r"no limit from the states 'a', 'b', 'c': .* both ways"):
        api.evaluate(mdp)


def test_both_infinities_are_named(api):
    mdp = model([("s", 0, "up", 0.5, 0), ("s", 0, "down", 0.5, 0), ("up", 0, "up", 1, 1), ("down", 0, "down", 1, -1)])
    with pytest.raises(ValueError, match=r"states 's': .* both of earning and of losing"):
        api.value_iteration(mdp)


@pytest.mark.parametrize(
    ("mdp", "options"),
    [
        (walk(500, 0.25), {}),
        (walk(5, 0.5), {"tol": 1e-300}),
        (walk(5, 0.5, reward=1e308), {}),
        (walk(500, 0.5, reward=1e308), {"gamma": 0.9}),
        (walk(5, 0.5, reward=1e308), {"sweeps": 3}),
    ],
)
def test_what_cannot_be_proven_is_an_error(api, mdp, options):
    with pytest.raises(ValueError, match="float64"):
        api.evaluate(mdp, **options)


def test_same_bits_on_any_number_of_threads():
    mdp = prl.worlds.garnet(5000)
    results = [prl.value_iteration(mdp, gamma=0.99, threads=threads) for threads in (1, 2, 5)]
    assert len({result.values.tobytes() for result in results}) == 1
    assert_proven(results[0], prl.value_iteration(mdp, gamma=0.99, sweeps=4000).values)


def test_a_way_out_that_only_later_looks_good(api):
    n, rng = 300, np.random.default_rng(0)
    rows = [(s, "stay", t, 0.25, -1.0, False) for s in range(n) for t in rng.integers(n, size=4).tolist()]
    best = api.value_iteration(model(rows + [(s, "quit", s, 1, -50.0, True) for s in range(n)]), gamma=0.999)
    assert_proven(best, -50)


def test_factorisation_declines_what_would_fill_in():
    n, rng = 50_000, np.random.default_rng(0)
    first, entries = np.arange(0, 4 * n + 1, 4, dtype=np.int32), np.full(4 * n, 0.2)
    assert factorise(first, rng.integers(n, size=4 * n, dtype=np.int32), entries) is None
    near = ((np.arange(n)[:, None] + [-1, 1, 2, 0]) * [1, 1, 1, 0]).clip(0, n - 1).astype(np.int32).ravel()
    assert factorise(first, near, entries)(np.ones(n)) == pytest.approx(5)


@pytest.mark.parametrize("gamma", [1, 0.999])
@pytest.mark.parametrize("shape", ["dense", "dense with gaps", "many actions"])
def test_wide_models_that_mix_slowly_agree_with_the_python_backend(shape, gamma):
    rng, n = np.random.default_rng(0), 150
    if shape == "many actions":
        state, action, step = np.indices((n, 40, 2)).reshape(3, -1)
        to, chance = np.clip(state + action // 10 - 2 + step, 0, n - 1), np.full(len(state), 0.5)
    else:
        state, action, to = np.indices((n, 2, n)).reshape(3, -1)
        chance = np.exp(-abs(to - state - action) / 2) * (shape == "dense" or to % 7 > 0)
        chance /= np.bincount(2 * state + action, chance)[2 * state + action]
    mdp = prl.MDP.from_transitions(state, action, to, chance, -rng.random(len(state)), to == 1)
    fast, plain = (prl.value_iteration(mdp, gamma=gamma, backend=backend) for backend in ("native", "python"))
    assert abs(fast.values - plain.values).max() <= fast.error_bound + plain.error_bound < 1e-6
