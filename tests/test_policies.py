"""Policies worth following: near ties, finite horizons, average rewards, and the forms that a policy takes."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from numpy.testing import assert_allclose

import passiverl_fast as prl
from test_solver import model


def lake(name="FrozenLake-v1", **options):
    return prl.MDP.from_gymnasium(gym.make(name, **options))


def pits(side, seed):
    cells = np.where(np.random.default_rng(seed).random((side, side)) < 0.1, "-1", ".")
    cells[0, -1] = "+1"
    return prl.worlds.grid("\n".join(map(" ".join, cells)), step_reward=0)


def test_a_lake_of_near_ties_is_proven(api):
    mdp = lake(desc=generate_random_map(20, 0.9, seed=2))
    best = api.value_iteration(mdp)
    assert best[0] == pytest.approx(0.99993382, abs=2e-8)
    assert best.error_bound <= 1e-8
    assert_allclose(api.evaluate(mdp, best.policy).values, best.values, atol=2e-8)


@pytest.mark.parametrize("seed", range(4))
def test_pit_grids_without_a_step_reward_are_proven(seed):
    best = prl.value_iteration(pits(20, seed))
    assert best.error_bound <= 1e-7
    assert_allclose(prl.evaluate(pits(20, seed), best.policy).values, best.values, atol=1e-7)
    assert (prl.value_iteration(pits(20, seed), sweeps=3000).values <= best.values + 1e-2).all()


def test_of_equal_policies_the_one_that_ends_soonest_is_taken(api):
    mdp = lake("FrozenLake8x8-v1")
    best = api.value_iteration(mdp)
    assert api.evaluate(mdp, best.policy)[0] == pytest.approx(1)
    assert api.evaluate(mdp, best.policy, horizon=200)[0] == pytest.approx(0.89, abs=0.01)
    assert pickle.loads(pickle.dumps(api.value_iteration(mdp))).policy == best.policy


@pytest.mark.parametrize("gamma", [1, 0.9])
def test_a_slower_way_that_is_slightly_better_is_no_tie(api, gamma):
    def first_action(bonus):
        rows = [("a", "slow", "b", 1, 0, 0), ("b", "go", "b", 1, bonus, 1), ("a", "quick", "a", 1, 0, 1)]
        return api.value_iteration(model(rows), gamma=gamma).policy["a"]

    assert (first_action(0), first_action(1e-12)) == ("quick", "slow")


@pytest.mark.parametrize(("rewards", "expected"), [((-100, -1), 1), ((-1, -100), 0), ((1, 100), 1), ((100, 1), 0)])
def test_where_values_are_infinite_the_best_reward_per_step_is_taken(api, rewards, expected):
    rows = [("s", a, a, 1, 0) for a in (0, 1)] + [(a, "stay", a, 1, reward) for a, reward in enumerate(rewards)]
    assert api.value_iteration(model(rows)).policy["s"] == expected


def test_a_richer_loop_is_not_worth_the_risk_of_losing_for_ever(api):
    rows = [("s", "bet", "rich", 0.9, 0), ("s", "bet", "poor", 0.1, 0), ("s", "stay", "s", 1, 1)]
    mdp = model([*rows, ("rich", "on", "rich", 1, 100), ("poor", "on", "poor", 1, -1)])
    assert api.value_iteration(mdp).policy["s"] == "stay"
    assert (api.average_reward(mdp).policy["s"], api.average_reward(mdp)["s"]) == ("bet", pytest.approx(89.9))


@pytest.mark.parametrize(
    ("name", "horizon", "value"), [("FrozenLake-v1", 100, 0.744190), ("FrozenLake8x8-v1", 200, 0.913220)]
)
def test_a_horizons_policy_earns_its_value(api, name, horizon, value):
    best, n = api.value_iteration(lake(name), horizon=horizon), 20_000 if api is prl else 500
    assert best[0] == best.start_value == pytest.approx(value, abs=1e-6)
    assert len(best.policy) == horizon
    assert best.policy[0] != best.policy[horizon - 1]
    assert_allclose(api.evaluate(lake(name), best.policy).values, best.values, atol=1e-12)
    assert api.evaluate(lake(name), best.policy[0], horizon=horizon)[0] < value - 1e-3
    for log in (
        api.sample(lake(name), best.policy, episodes=n, seed=0),
        api.record(gym.make(name), best.policy, episodes=200, seed=0),
    ):
        rows = log.to_frame()
        assert rows["episode"].unique_counts().max() <= horizon
        assert rows["reward"].sum() / len(log) == pytest.approx(value, abs=1.5 / np.sqrt(len(log)))
        assert set(rows.filter(reward=1)["next_state"]) == {len(best) - 1}


def test_what_goes_wrong_with_a_horizon_is_named(api):
    best = api.value_iteration(lake(), horizon=3)
    with pytest.raises(ValueError, match="rules for 3 steps, fewer than the horizon of 4"):
        api.evaluate(lake(), best.policy, horizon=4)
    with pytest.raises(ValueError, match="sweeps or horizon, not both"):
        api.value_iteration(lake(), horizon=3, sweeps=3)
    with pytest.raises(TypeError, match="one rule for all steps"):
        api.average_reward(lake(), best.policy)
    assert "need not earn" in repr(api.value_iteration(lake(), sweeps=3))


def test_the_access_control_queue(api):
    """Sutton and Barto's example 10.2."""
    from scipy.stats import binom

    rows = [
        ((free, pay), accept, (left + freed, following), binom.pmf(freed, 10 - left, 0.06) / 4, pay * accept)
        for free in range(11)
        for pay in (1, 2, 4, 8)
        for accept in range(1 + (free > 0))
        for left in [free - accept]
        for freed in range(11 - left)
        for following in (1, 2, 4, 8)
    ]
    best = api.average_reward(model(rows))
    assert_allclose(best.values, 2.747642, atol=1e-6)
    assert (best.policy[10, 1], best.policy[1, 8]) == (0, 1)


def test_policies_as_functions_and_starts_as_arrays(api):
    by_mapping = api.evaluate(lake(), {state: state % 4 for state in range(16)})
    assert_allclose(api.evaluate(lake(), lambda state: state % 4).values, by_mapping.values)
    assert_allclose(
        api.evaluate(lake(), lambda _: dict.fromkeys(range(3), 0.333)).values,
        api.evaluate(lake(), np.tile([1 / 3] * 3 + [0], (16, 1))).values,
    )
    log = api.sample(lake(), "uniform", episodes=5, start=np.eye(16)[14], max_steps=1)
    assert log.to_frame()["state"].to_list() == [14] * 5
    assert set(api.record(gym.make("FrozenLake-v1"), np.full(16, 2), episodes=2).to_frame()["action"]) == {2}


@pytest.mark.parametrize(("chances", "is_rounded"), [([0.333] * 3, True), ([0.33] * 3, False), ([0.332] * 3, False)])
def test_probabilities_are_renormalised_only_if_rounding_explains_the_gap(chances, is_rounded):
    rows = [("a", 0, "a", chance, 3, True) for chance in chances]
    if is_rounded:
        assert prl.evaluate(model(rows))["a"] == pytest.approx(3)
    else:
        with pytest.raises(ValueError, match="sum to"):
            model(rows)


def test_an_estimated_model_starts_where_its_log_did(api):
    estimated = api.estimate_model(api.Episodes.from_trials([[("a", 1), ("b", 1), ("c", 1)]]))
    assert api.sample(estimated, episodes=20, seed=0).n_steps == 60
