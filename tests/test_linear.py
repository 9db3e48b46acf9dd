"""linear_td and tiles, against the tabular methods, known weights and plain NumPy."""

import pickle

import numpy as np
import pytest
from scipy import sparse

import passiverl_fast as prl


def one_hot(states):
    return np.eye(7)[states[:, 0].astype(int)]


def sparse_one_hot(states):
    return sparse.coo_array(one_hot(states))


def affine(states):
    return np.column_stack([np.ones(len(states)), states])


@pytest.fixture(scope="module")
def walks():
    return prl.sample(prl.worlds.random_walk(), episodes=60, seed=0)


@pytest.fixture(scope="module")
def drift():
    """A log of vectors in which every third episode is cut off, and its episodes as (states, rewards, finished)."""
    random = np.random.default_rng(0)
    episodes = [
        (random.random((n + 1, 2)), random.normal(1, 1, n), i % 3 > 0) for i, n in enumerate(random.integers(1, 12, 80))
    ]
    log = prl.Episodes.from_arrays(
        np.vstack([states[:-1] for states, _, _ in episodes]),
        np.hstack([rewards for _, rewards, _ in episodes]),
        next_state=np.vstack([states[1:] for states, _, _ in episodes]),
        terminated=np.hstack([[False] * (len(rewards) - 1) + [finished] for _, rewards, finished in episodes]),
        episode=np.hstack([[i] * len(rewards) for i, (_, rewards, _) in enumerate(episodes)]),
    )
    return log, episodes


def traced_steps(episodes, features, gamma, lam):
    """Each step's trace, x - gamma x' and reward."""
    for states, rewards, finished in episodes:
        x, trace = features(states), 0
        x[-1] *= not finished
        for t, reward in enumerate(rewards):
            trace = gamma * lam * trace + x[t]
            yield trace, x[t] - gamma * x[t + 1], reward


@pytest.mark.parametrize("features", [one_hot, sparse_one_hot, prl.tiles(0, 7, bins=7, tilings=1)])
@pytest.mark.parametrize("gamma", [1, 0.9])
def test_one_hot_features_give_the_tabular_methods(api, walks, features, gamma):
    for options, tabular in [
        ({}, api.adp(walks, gamma=gamma, tol=1e-11)),
        ({"lam": 1}, api.direct_utility(walks, gamma=gamma)),
        ({"alpha": 0.1}, api.td(walks, alpha=0.1, gamma=gamma)),
        ({"alpha": 0.1, "lam": 0.7}, api.td(walks, alpha=0.1, lam=0.7, gamma=gamma, traces="accumulating")),
    ]:
        fitted = api.linear_td(walks, features, gamma=gamma, **options)
        assert fitted.predict([1, 2, 3, 4, 5]) == pytest.approx(tabular.values[1:6], abs=1e-10)


@pytest.mark.parametrize("options", [{}, {"lam": 0.5}, {"alpha": 0.02, "lam": 0.5}])
def test_boyans_weights(api, options):
    rows = [(s, None, s - hop, 0.5, -3) for s in range(2, 13) for hop in (1, 2)] + [(1, None, 0, 1, -2)]
    chain = prl.MDP.from_transitions(*zip(*rows, strict=True), terminal=[0], start=12)
    log = prl.sample(chain, episodes=1500, seed=0)
    fitted = api.linear_td(log, lambda states: (1 - abs(states - [12, 8, 4, 0]) / 4).clip(0), **options)
    assert fitted.weights == pytest.approx([-24, -16, -8, 0], abs=0.8 if "alpha" in options else 0.25)


@pytest.mark.parametrize("features", [affine, prl.tiles([0, 0], [1, 1], bins=2, tilings=3)])
@pytest.mark.parametrize("lam", [0, 0.6, 1])
def test_against_plain_numpy(api, drift, features, lam):
    log, episodes = drift
    steps = list(traced_steps(episodes, features, 0.9, lam))
    system, paid = sum(np.outer(z, change) for z, change, _ in steps), sum(z * reward for z, _, reward in steps)
    online = np.zeros(len(paid))
    for z, change, reward in steps:
        online += 0.01 * (reward - change @ online) * z
    probes = log.states[:50]
    solved = features(probes) @ np.linalg.lstsq(system, paid, rcond=1e-10)[0]
    assert api.linear_td(log, features, gamma=0.9, lam=lam).predict(probes) == pytest.approx(solved, abs=1e-8)
    assert api.linear_td(log, features, gamma=0.9, lam=lam, alpha=0.01).weights == pytest.approx(online, abs=1e-12)


def test_traces_carry_over_a_long_log():
    # With lam=1 and finished episodes, the fixed point is the least-squares fit to the returns.
    random = np.random.default_rng(0)
    states, rewards = random.normal(size=(40_000, 99)), random.normal(size=(8, 5000))
    log = prl.Episodes.from_arrays(states, rewards.ravel(), episode=np.arange(40_000) // 5000, finished="all")
    returns = rewards[:, ::-1].cumsum(axis=1)[:, ::-1].ravel()
    assert prl.linear_td(log, affine, lam=1).weights == pytest.approx(np.linalg.lstsq(affine(states), returns)[0])


@pytest.mark.parametrize(
    "features",
    [
        lambda states: affine(states) * [1e-7, 1, 1e7],
        lambda states: affine(states) * [1e-12, 1, 1e12],
        lambda states: np.hstack([affine(states), affine(states), 0 * states]),
        lambda states: np.asfortranarray(affine(states)),
        lambda states: affine(states).tolist(),
        lambda states: sparse.csr_matrix(affine(states)),
    ],
)
def test_the_fixed_point_depends_only_on_what_the_features_span(drift, features):
    log = drift[0]
    expected = prl.linear_td(log, affine).predict(log.states)
    assert prl.linear_td(log, features).predict(log.states) == pytest.approx(expected)


def test_tiles_by_hand():
    # The first tiling has its edge at 0.5, and the second, half a tile aside, at 0.25 and 0.75.
    active = prl.tiles(0, 1, bins=2, tilings=2)([-5, 0.2, 0.3, 0.6, 0.8]).nonzero()[1].reshape(-1, 2)
    assert active.tolist() == [[0, 3], [0, 3], [0, 4], [1, 4], [1, 5]]


def test_the_upper_edge_shares_its_tiles_with_the_states_just_inside():
    tiles = prl.tiles(0, 1, bins=2, tilings=2)
    assert (tiles([1, 7]) == tiles([0.99])).all()


@pytest.mark.parametrize("options", [{}, {"alpha": 0.1 / 8}])
def test_tiles_fit_a_curve_and_know_where_they_have_seen_nothing(api, options):
    x = np.random.default_rng(0).random((3000, 1))
    log = prl.Episodes.from_arrays(x, np.sin(6 * x[:, 0]), terminated=np.ones(3000, bool))
    fitted = api.linear_td(log, prl.tiles(0, 2, bins=20), **options)
    probes = np.linspace(0.1, 0.9, 30)
    assert fitted.predict(probes) == pytest.approx(np.sin(6 * probes), abs=0.06)
    assert np.isnan(fitted.predict([1.5])).all()


@pytest.mark.parametrize(("steps", "alpha"), [(5000, 3.0), (30, 3.0), (200, 2.05)])
def test_divergence_is_an_error_even_while_it_is_finite(api, steps, alpha):
    # Each step multiplies the error by 1 - alpha.
    log = prl.Episodes.from_arrays(np.ones((steps, 1)), np.ones(steps), terminated=np.ones(steps, bool))
    with pytest.raises(ValueError, match=r"diverged.*smaller alpha"):
        api.linear_td(log, lambda states: states, alpha=alpha)


def test_a_long_cut_off_chain_may_be_worth_more_than_any_episode_earned(api):
    # One step in 500 ends, so a reward of 1 a step is worth 500, though no episode has more than one step.
    ends = np.arange(20_000) % 500 == 0
    ones = np.ones((20_000, 1))
    log = prl.Episodes.from_arrays(ones, ones[:, 0], next_state=ones, terminated=ends, truncated=~ends)
    assert api.linear_td(log, lambda states: states).weights == pytest.approx([500])
    assert api.linear_td(log, lambda states: states, alpha=0.2).weights == pytest.approx([500], rel=0.15)


def test_no_fixed_point_is_an_error(api):
    endless = prl.Episodes.from_arrays(np.ones((5, 1)), np.ones(5), finished="none")
    with pytest.raises(ValueError, match="gamma below 1"):
        api.linear_td(endless, affine)
    assert api.linear_td(endless, affine, gamma=0.5).predict([1]) == pytest.approx([2])
    partly = prl.Episodes.from_arrays([1, 2, 2], [1, 1, 1], terminated=[1, 0, 0])
    with pytest.raises(ValueError, match="no fixed point"):
        api.linear_td(partly, one_hot)


@pytest.mark.parametrize("method", ["adp", "direct_utility", "estimate_model", "compare", "td", "q_learning"])
def test_a_tabular_method_points_to_linear_td(api, drift, method):
    with pytest.raises(ValueError, match="linear_td"):
        getattr(api, method)(drift[0], **({"alpha": 0.1} if method in ("td", "q_learning") else {}))


def test_a_slice_learns_from_its_own_episodes_only(api, drift):
    log, episodes = drift
    steps = list(traced_steps(episodes[10:40], affine, 1, 0))
    weights = np.linalg.solve(sum(np.outer(z, d) for z, d, _ in steps), sum(z * r for z, _, r in steps))
    assert api.linear_td(log[10:40], affine).weights == pytest.approx(weights)


@pytest.mark.parametrize("features", [affine, prl.tiles(0, 1, 2, 2)])
def test_a_result_is_read_only_and_can_be_pickled(drift, features):
    fitted = prl.linear_td(drift[0], features)
    copy = pickle.loads(pickle.dumps(fitted))
    assert copy.predict([0.3, 0.4]).tolist() == fitted.predict([[0.3, 0.4]]).tolist()
    assert copy.predict(np.zeros((0, 2))).shape == (0,)
    assert not (fitted.weights.flags.writeable or copy.weights.flags.writeable)


def test_features_cannot_change_the_log(drift):
    before = drift[0].states.copy()
    prl.linear_td(drift[0], lambda states: np.add(states, 1, out=states))
    assert (drift[0].states == before).all()


@pytest.mark.parametrize(
    ("features", "options", "message"),
    [
        (np.eye(2), {}, "features must be a function"),
        (lambda states: states[:, 0], {}, "shape"),
        (lambda states: states[1:], {}, "shape"),
        (lambda states: None, {}, "features must"),
        (lambda states: "text", {}, "features must"),
        (lambda states: states * 1j, {}, "features must"),
        (lambda states: states * np.nan, {}, "not all finite"),
        (lambda states: 0 * states, {}, "not zero"),
        (lambda states: 1e200 * states, {}, "overflow"),
        (prl.tiles([0] * 3, [1] * 3), {}, "3 dimensions"),
        (prl.tiles(0, 1, bins=10**5), {}, "tiles"),
        (prl.tiles(0, 1, bins=1000, tilings=16), {}, "give alpha"),
        (affine, {"alpha": 0}, "alpha"),
        (affine, {"alpha": prl.harmonic(1)}, "alpha"),
        (affine, {"lam": 2}, "lam"),
        (affine, {"gamma": -1}, "gamma"),
    ],
)
def test_bad_arguments(drift, features, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        prl.linear_td(drift[0], features, **options)


@pytest.mark.parametrize("states", [[[1, 2, 3]], [[np.nan, 0]], "text", np.zeros((2, 2, 2))])
def test_bad_states(drift, states):
    with pytest.raises(ValueError, match="states must"):
        prl.linear_td(drift[0], affine).predict(states)


def test_bad_logs_and_tiles():
    with pytest.raises(ValueError, match="must be numbers"):
        prl.linear_td(prl.Episodes.from_trials([[("a", 1)]]), affine)
    with pytest.raises(ValueError, match="row 1"):
        prl.Episodes.from_arrays(np.array([[0.5], [np.inf]]), [1, 1], finished="all")
    with pytest.raises(ValueError, match="shape of the first"):
        prl.Episodes.from_arrays([[0.5], [0.5, 1]], [1, 1], finished="all")
    for low, high in [(1, 1), ([0, 0], [1, 1, 1]), (-np.inf, 0)]:
        with pytest.raises(ValueError, match="low"):
            prl.tiles(low, high)
