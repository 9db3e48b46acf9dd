"""Other policies, better policies, explanations, predictions and groups."""

import itertools

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import passiverl_fast as prl
from passiverl_fast._cli import main

pytestmark = pytest.mark.filterwarnings("error")
WORLD = prl.worlds.aima_4x3()


def exploring(world, epsilon):
    return {
        state: {a: epsilon / len(world.actions(state)) + (1 - epsilon) * (a == best) for a in world.actions(state)}
        for state, best in prl.value_iteration(world).policy.items()
    }


def weighted_means(episodes, ratio, gamma, state):
    """Weighted per-decision importance sampling as Thomas and Brunskill define it, from each visit to the state."""
    tails = [episode[t:] for episode in episodes for t, step in enumerate(episode) if step[0] == state]
    weights, rewards = np.ones((2, len(tails), max(map(len, tails)))) * [[[1]], [[0]]]
    for row, tail in enumerate(tails):
        weights[row, : len(tail)] = [ratio[s, a] for s, a, _ in tail]
        rewards[row, : len(tail)] = [r for _, _, r in tail]
    weights = weights.cumprod(axis=1)
    by_lag = (weights * rewards).sum(axis=0) / np.maximum(weights.sum(axis=0), 1e-308)
    return by_lag @ gamma ** np.arange(len(by_lag))


@pytest.mark.parametrize(("gamma", "longest"), [(1, 12), (0.9, 12), (0.3, 60), (0, 5), (1, 600)])
@pytest.mark.parametrize("target", [[0.6, 0.4], [1, 0], [0.999, 0.001]])
def test_the_direct_estimate_is_weighted_importance_sampling(api, gamma, longest, target):
    random, behaviour = np.random.default_rng(longest), np.full((3, 2), 0.5)
    ends = np.cumsum(random.integers(1, longest, 6000 // longest // 4 + 3))
    state, action, reward = random.integers(0, 3, ends[-1]), random.integers(0, 2, ends[-1]), random.random(ends[-1])
    log = api.Episodes.from_arrays(state, reward, action=action, terminated=np.isin(np.arange(ends[-1]), ends - 1))
    steps, policy = list(zip(state, action, reward, strict=True)), np.array([target] * 3)
    episodes = [steps[begin:end] for begin, end in itertools.pairwise([0, *ends])]
    estimate = api.direct_utility(log, gamma=gamma, policy=policy, behaviour=behaviour)
    expected = [weighted_means(episodes, policy / behaviour, gamma, s) for s in estimate.states]
    no_episode_follows = longest == 600 and target == [1, 0]
    assert_allclose(estimate.values, np.nan if no_episode_follows else expected, rtol=1e-9)


def test_effective_episodes(api):
    # Of 40 one-step episodes, the 10 that took the action weigh 4 and the others 0.
    log = api.Episodes.from_arrays([0] * 40, np.arange(40.0), action=[1, 0, 0, 0] * 10, terminated=[True] * 40)
    estimate = api.direct_utility(log, policy={0: 1})
    assert (estimate[0], estimate.effective_episodes[0]) == pytest.approx((18, 10))
    assert np.isnan(api.interval(log, estimate)).all()


def test_the_recorded_frequencies_as_a_policy_change_nothing(api):
    log = api.sample(WORLD, exploring(WORLD, 0.4), episodes=300, seed=0)
    rows = log.to_frame().group_by("state_0", "state_1", "action").len().rows()
    total = {state: sum(n for *s, _, n in rows if tuple(s) == state) for state in log.states}
    policy = {state: {a: n / total[state] for *s, a, n in rows if tuple(s) == state} for state in log.states}
    for estimator in (api.direct_utility, api.adp):
        assert_allclose(estimator(log, policy=policy).values, estimator(log).values, atol=1e-8)


def test_intervals_for_a_near_policy_cover():
    target, covers = exploring(WORLD, 0.15), []
    truth, recorded = prl.evaluate(WORLD, target), exploring(WORLD, 0.3)
    for seed in range(40):
        table = prl.compare(prl.sample(WORLD, recorded, episodes=1500, seed=seed), policy=target)
        table = table.filter(pl.col("direct_low") < pl.col("direct_high")).drop_nans()
        true = np.array([truth[state] for state in table.select("state_0", "state_1").rows()])
        covers += [
            np.transpose(
                [
                    (table[f"{e}_low"].to_numpy() <= true) & (table[f"{e}_high"].to_numpy() >= true)
                    for e in ("direct", "adp")
                ]
            )
        ]
    assert len(np.vstack(covers)) > 40 * 6
    assert np.vstack(covers).mean(axis=0) == pytest.approx([0.945, 0.945], abs=0.045)


def test_a_far_policy_has_no_direct_interval():
    log = prl.sample(WORLD, exploring(WORLD, 0.1), episodes=1000, seed=0)
    assert np.isnan(prl.compare(log, policy=exploring(WORLD, 1)).filter(state_0=1, state_1=1)["direct_low"][0])


def test_blackjack_from_random_play():
    gym = pytest.importorskip("gymnasium")

    class Dealt(gym.Wrapper):
        def reset(self, **options):
            self.env.reset(**options)
            game = self.unwrapped
            game.player, game.dealer[0] = [1, 2], 2
            return (13, 2, 1), {}

    log = prl.record(Dealt(gym.make("Blackjack-v1", sab=True)), "uniform", episodes=6000, seed=0)
    for estimator in (prl.direct_utility, prl.adp):
        estimate = estimator(log, policy=lambda state: int(state[0] < 20))
        low, high = prl.interval(log, estimate, of="start")
        assert low < -0.27726 < high < low + 0.2


def test_an_untried_action_steps_into_the_unknown(api):
    log = api.Episodes.from_arrays(["a", "b"] * 5, [1, 2] * 5, action=["x", "y"] * 5, terminated=[False, True] * 5)
    policy = {"a": {"x": 0.95, "y": 0.05}, "b": "y", "unseen": "x"}
    for estimate in (api.adp(log, policy=policy), api.evaluate(api.estimate_model(log), policy)):
        assert estimate.extrapolated == pytest.approx([0.05, 0])
        assert estimate["b"] == 2
    assert np.isnan(api.adp(log, policy={"a": "y", "b": "y"})["a"])
    with pytest.raises(ValueError, match="'z'"):
        api.adp(log, policy={"a": "z", "b": "y"})
    with pytest.raises(ValueError, match="uniform"):
        api.evaluate(api.estimate_model(log), "uniform")


def test_the_optimum_of_the_counts_points_to_improve():
    model = prl.estimate_model(prl.sample(WORLD, "uniform", episodes=50, seed=0))
    assert "improve" in repr(prl.value_iteration(model))
    assert "improve" not in repr(prl.value_iteration(WORLD))


@pytest.mark.parametrize(("episodes", "least"), [(1000, 0.77), (17_000, 0.805), (100_000, 0.83)])
def test_improving_on_the_clinicians(sepsis, episodes, least):
    model, start, expert = sepsis
    found = prl.improve(prl.sample(model, expert, episodes=episodes, start=start, seed=3))
    policy, rows = expert.copy(), found.to_frame()
    policy[rows["state"]] = 0
    policy[rows["state"], rows["action"]] = rows["probability"]
    worth = start @ prl.evaluate(model, policy).values
    assert worth >= least
    assert not found.gain or found.gain_low < worth - 0.781845


def test_improving_a_random_walker(api):
    found = api.improve(api.sample(WORLD, "uniform", episodes=60, seed=1))
    gain = prl.evaluate(WORLD, dict(found.policy))[1, 1] - prl.evaluate(WORLD, "uniform")[1, 1]
    assert 0 < found.gain_low < gain < found.gain_high
    assert gain > 2


def test_actions_that_do_not_matter_are_left_as_they_were():
    random, changed = np.random.default_rng(0), 0
    for _ in range(40):
        action = random.integers(0, 3, 600)
        log = prl.Episodes.from_arrays(
            [0, 1] * 300, random.normal(size=600), action=action, terminated=[False, True] * 300
        )
        found = prl.improve(log)
        changed += found.gain > 0
        if not found.gain:
            assert (found.gain_low, found.gain_high) == (0, 0)
            assert found.policy[0][1] == pytest.approx((action[::2] == 1).mean())
    assert changed <= 4


def test_a_rare_action_that_was_lucky_is_not_adopted():
    # In state 0, eight tries of action 1 all paid 1. The usual action shows that a step there may also cost 20.
    reward = np.append(np.tile([1] * 49 + [-20], 20), np.ones(8))
    log = prl.Episodes.from_arrays([0] * 1008, reward, action=[0] * 1000 + [1] * 8, terminated=[True] * 1008)
    assert prl.improve(log).gain == 0


@pytest.mark.parametrize("gamma", [1, 0.8])
def test_explain_against_a_dense_inverse(api, gamma):
    log = api.sample(WORLD, exploring(WORLD, 0.5), episodes=200, seed=0)
    states, n = list(log.states), len(log.states)
    moves, paid, visits = np.zeros((n, n)), np.zeros(n), np.zeros(n)
    for row in log.to_frame().iter_rows(named=True):
        here = states.index((row["state_0"], row["state_1"]))
        visits[here], paid[here] = visits[here] + 1, paid[here] + row["reward"]
        if not row["terminated"]:
            moves[here, states.index((row["next_state_0"], row["next_state_1"]))] += 1
    moves, paid, first = moves / visits[:, None], paid / visits, states.index((1, 1))

    def start_value(without=None):
        kept = np.arange(n) != without
        return np.linalg.solve(np.eye(n) - gamma * moves * kept[:, None], paid * kept)[first]

    table, inverse = api.explain(log, gamma=gamma), np.linalg.inv(np.eye(n) - moves)
    assert_allclose(table["expected_visits"], inverse[first], atol=1e-8)
    assert_allclose(table["reached"], inverse[first] / inverse.diagonal(), atol=1e-8)
    assert_allclose(table["contribution"], np.linalg.inv(np.eye(n) - gamma * moves)[first] * paid, atol=1e-8)
    assert_allclose(table["removal"], [1 - start_value(state) / start_value() for state in range(n)], atol=1e-7)
    assert api.explain(log, states=[(3, 3)])["removal"].is_not_nan().sum() == 1


def test_explaining_the_channels(real_data, tmp_path):
    expected, source = pl.read_csv(real_data / "channels/expected.csv"), real_data / "channels/paths.csv.gz"
    flags = ["--path", "path", "--endings", "bought=total_conversions,left=total_null", "--reward", "bought=1"]
    assert main(["explain", str(source), *flags, "-o", str(tmp_path / "e.csv"), "--plot", str(tmp_path / "e.svg")]) == 0
    found = expected.select("state").join(pl.read_csv(tmp_path / "e.csv"), on="state", maintain_order="left")
    for name in ("expected_visits", "reached", "removal"):
        assert_allclose(found[name], expected[name], atol=1e-7)
    assert "alpha" in (tmp_path / "e.svg").read_text()


def test_predict_allows_for_the_wait_so_far(api):
    random, n = np.random.default_rng(0), 20_000
    opened = random.uniform(0, 40, n)
    rows = {"ticket": np.tile(np.arange(n), 2), "state": np.repeat(["open", "done"], n)}
    rows = pl.DataFrame(rows | {"day": np.append(opened, opened + random.uniform(0, 10, n))}).filter(pl.col("day") < 40)
    table = api.predict(
        api.Episodes.from_table(rows, episode="ticket", reward=api.elapsed("day", until=40), stop_at=["done"])
    )
    assert table.columns == ["ticket", "state", "waited", "value"]
    assert len(table) == 2 * n - len(rows)
    assert_allclose(table["waited"], 40 - opened[table["ticket"]])
    table = table.filter(pl.col("waited") < 9.9)
    assert_allclose(table["value"], (10 - table["waited"]) / 2, atol=0.1)


def test_predict_without_a_time(api):
    rows = {"episode": [1, 1, 2, 2, 3], "state": list("ababa"), "next_state": list("bcbcb"), "reward": [1, 2, 1, 4, 1]}
    log = api.Episodes.from_table(pl.DataFrame(rows | {"terminated": [False, True, False, True, False]}))
    assert api.predict(log).rows() == [(3, "b", 0, pytest.approx(3))]


def test_groups_are_estimated_apart(api):
    frames = [prl.sample(WORLD, exploring(WORLD, e), episodes=400, seed=0).to_frame() for e in (0.2, 0.6)]
    rows = pl.concat(f.with_columns(pl.col("episode") + 400 * k, arm=pl.lit("ba"[k])) for k, f in enumerate(frames))
    table = api.compare(api.Episodes.from_table(rows, by="arm")).filter(state_0=1, state_1=1).sort("arm")
    apart = [api.compare(api.Episodes.from_table(f)).filter(state_0=1, state_1=1) for f in reversed(frames)]
    assert_allclose(table.select("direct", "adp"), pl.concat(apart).select("direct", "adp"), atol=1e-8)
    assert table["difference"][1] == pytest.approx(table["direct"][1] - table["direct"][0])
    widths = (table["direct_high"] - table["direct_low"]).to_numpy()
    assert table["difference_high"][1] - table["difference_low"][1] == pytest.approx(np.hypot(*widths), rel=0.1)


def test_transplants_by_age(real_data):
    roles = {"episode": "patient", "time": "day", "until": "last_seen", "stop_at": ["relapse", "death"], "by": "age"}
    log = prl.Episodes.from_table(real_data / "transplants/log.csv.gz", reward={"death": 1}, **roles)
    table = prl.compare(log, horizon=1826).filter(state="transplant").sort("age")
    assert table["age"].to_list() == ["20-40", "<=20", ">40"]
    assert_allclose(table["direct"], [0.238760995, 0.138636902, 0.295087024], rtol=1e-7)
    errors = (table["difference_high"] - table["difference_low"])[1:] / 3.92
    assert_allclose(errors, np.hypot(0.0124, [0.0150, 0.0207]), rtol=0.05)


def test_from_a_log_to_a_policy_on_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    prl.sample(WORLD, "uniform", episodes=500, max_steps=150, seed=0).to_frame().write_csv("log.csv")
    assert main(["improve", "log.csv", "-o", "policy.csv"]) == 0
    assert "raises the start value" in capsys.readouterr().err
    assert main(["estimate", "log.csv", "--policy", "policy.csv", "-o", "values.csv"]) == 0
    assert pl.read_csv("values.csv").filter(state_0=1, state_1=1)["adp"][0] == pytest.approx(0.705, abs=0.06)
    assert main(["predict", "log.csv", "-o", "open.csv"]) == 0
    assert len(pl.read_csv("open.csv")) == 500 - pl.read_csv("log.csv")["terminated"].sum() > 0
