"""Sampling, counting and learning: against answers worked out here, and between the backends."""

import inspect
import math
import pickle
from collections import defaultdict

import numpy as np
import polars as pl
import pytest

import passiverl_fast as prl
from passiverl_fast import reference

WORLD = prl.worlds.aima_4x3()
BEST = prl.value_iteration(WORLD)
ALPHAS = [0.1, prl.harmonic(60), lambda n: n**-0.7]


def random_log(rng, n=None, n_states=None):
    n, n_states = n or int(rng.integers(1, 900)), n_states or int(rng.integers(1, 40))
    state, ends = rng.integers(n_states, size=n), rng.random(n) < rng.choice([0.01, 0.2])
    finished = ends & (rng.random(n) < rng.choice([0.7, 1]))
    following = np.where(ends, rng.integers(n_states + 2, size=n), np.roll(state, -1))
    given = {"next_state": following} if rng.random() < 0.5 else {}
    return prl.Episodes.from_arrays(
        state,
        rng.normal(size=n),
        action=rng.integers(rng.choice([3, 300]), size=n),
        terminated=finished,
        truncated=ends,
        **given,
    )


def same_bits(a, b):
    return a.values.tobytes() == b.values.tobytes() and a.states == b.states


def test_reference_offers_every_name_with_the_same_signature():
    assert reference.__all__ == prl.__all__
    for name in prl.__all__:
        if inspect.isfunction(function := getattr(prl, name)):
            ours, theirs = (
                inspect.signature(function).parameters,
                inspect.signature(getattr(reference, name)).parameters,
            )
            assert list(ours) == list(theirs)
            assert "backend" not in ours or (ours["backend"].default, theirs["backend"].default) == ("native", "python")


@pytest.mark.parametrize("seed", range(25))
def test_backends_agree_on_random_logs(seed):
    rng = np.random.default_rng(seed)
    log, gamma = random_log(rng), float(rng.choice([0, 0.5, 0.97]))
    options = {"alpha": ALPHAS[seed % 3], "gamma": gamma, "passes": 1 + seed % 2}
    for lam in (0, 0.3, 1):
        initial = [0.0, 2.5, "first_reward", {0: 1.0, 77: 2.0}][rng.integers(4)]
        for traces in ("dutch", "accumulating", "replacing"):
            ours, theirs = (api.td(log, lam=lam, traces=traces, initial=initial, **options) for api in (prl, reference))
            np.testing.assert_allclose(ours.values, theirs.values, atol=1e-11)
            assert same_bits(ours, theirs) or (lam and traces == "dutch")
    assert same_bits(prl.q_learning(log, **options), reference.q_learning(log, **options))
    ours, theirs = prl.estimate_model(log).to_frame(), reference.estimate_model(log).to_frame()
    assert ours.drop("reward").equals(theirs.drop("reward"))
    np.testing.assert_allclose(ours["reward"], theirs["reward"], atol=1e-13)
    for first_visit in (False, True):
        both = [api.direct_utility(log, gamma=gamma, first_visit=first_visit).values for api in (prl, reference)]
        np.testing.assert_allclose(*both, atol=1e-6)


@pytest.mark.parametrize("n_states", [5, 300, 200_000])
def test_large_logs_against_polars(n_states):
    rng, n = np.random.default_rng(n_states), 400_000
    state, action, reward = (
        rng.integers(n_states, size=n),
        rng.integers(2, size=n) * (n_states < 100),
        rng.normal(size=n),
    )
    state[1::2] = (state[::2] * 7 + rng.integers(3, size=n // 2)) % n_states
    log = prl.Episodes.from_arrays(state, reward, action=action, terminated=np.arange(n) % 2)
    frame = log.to_frame()
    keys = ["state", "action", "next_state", "terminated"]
    counted = frame.group_by(keys).agg(pl.len(), pl.col("reward").mean()).sort(keys, nulls_last=True)
    returns = frame.with_columns(to_go=pl.col("reward").cum_sum(reverse=True).over("episode"))
    for threads in (1, 3):
        found = prl.estimate_model(log, threads=threads).to_frame()
        assert found.select(*keys, "count").equals(counted.select(*keys, count=pl.col("len").cast(pl.Int64)))
        np.testing.assert_allclose(found["reward"], counted["reward"], atol=1e-12)
        for first_visit, rows in ((False, returns), (True, returns.unique(["episode", "state"], keep="first"))):
            means = rows.group_by("state").agg(pl.col("to_go").mean()).sort("state")["to_go"]
            np.testing.assert_allclose(
                prl.direct_utility(log, first_visit=first_visit, threads=threads).values, means, atol=1e-12
            )
    assert same_bits(prl.td(log[:20_000], alpha=0.1), reference.td(log[:20_000], alpha=0.1))


def test_models_add_up_over_different_labels(api):
    frame = random_log(np.random.default_rng(3), 500).to_frame()
    halves = [
        api.estimate_model(prl.Episodes.from_table(half))
        for half in (frame.filter(pl.col("episode") < 2), frame.filter(pl.col("episode") >= 2))
    ]
    whole = api.estimate_model(prl.Episodes.from_table(frame))
    assert sum(halves).to_frame().drop("reward").equals(whole.to_frame().drop("reward"))
    np.testing.assert_allclose(
        api.adp(halves[0] + halves[1], gamma=0.9).values, api.adp(whole, gamma=0.9).values, atol=1e-7
    )


def test_accumulating_traces_against_dense_traces(api):
    log = prl.sample(prl.worlds.random_walk(7), episodes=30, seed=0)
    value, trace, visits = np.full(9, 0.5), np.zeros(9), np.zeros(9)
    for s, r, t, end in log.to_frame().select("state", "reward", "next_state", "terminated").rows():
        visits[s] += 1
        trace[s] += 1
        value += 0.3 / np.maximum(visits, 1) * trace * (r + 0.9 * value[t] * (not end) - value[s])
        trace *= 0.9 * 0.8 * (not end)
    learned = api.td(log, alpha=lambda n: 0.3 / n, gamma=0.9, lam=0.8, traces="accumulating", initial=0.5)
    assert learned.values == pytest.approx([0, *value[1:-1], 0], abs=1e-12)


def test_td_first_reward_is_the_textbook_agent(api):
    log = prl.sample(WORLD, BEST.policy, episodes=40, seed=0)
    utility, visits, previous = {}, defaultdict(int), None
    for state, reward, end in log.to_frame().select(pl.concat_list("^state_.*$"), "reward", "terminated").rows():
        utility.setdefault(state := tuple(state), reward)
        if previous:
            visits[previous[0]] += 1
            utility[previous[0]] += (
                60 / (59 + visits[previous[0]]) * (previous[1] + utility[state] - utility[previous[0]])
            )
        previous = None if end else (state, reward)
    learned = api.td(log, alpha=prl.harmonic(60), initial="first_reward")
    assert {state: learned[state] for state in utility} == utility


@pytest.mark.parametrize("alpha", ALPHAS)
@pytest.mark.parametrize("initial", [0.0, 3.0, "first_reward", {(4, 1): 2.0}])
def test_td_goes_on_from_a_result_over_other_labels(api, alpha, initial):
    frame = prl.sample(WORLD, BEST.policy, episodes=30, seed=1).to_frame()
    first, rest, whole = (
        prl.Episodes.from_table(frame.filter(which)) for which in (pl.col("episode") < 2, pl.col("episode") >= 2, True)
    )
    earlier = pickle.loads(pickle.dumps(api.td(first, alpha=alpha, initial=initial)))
    later, at_once = api.td(rest, alpha=alpha, initial=earlier), api.td(whole, alpha=alpha, initial=initial)
    assert same_bits(later, at_once)
    assert later.visits.tolist() == at_once.visits.tolist()


def test_td_knows_what_it_never_updated(api):
    log = prl.Episodes.from_arrays(
        list("abc"),
        [1, 1, 1],
        next_state=["end", "open", None],
        terminated=[1, 0, 0],
        truncated=[0, 1, 1],
        states=["unseen"],
    )
    expected = {"a": 2.5, "b": 4.5, "c": math.nan, "end": 0, "open": math.nan, "unseen": math.nan}
    assert api.td(log, alpha=0.5, initial=4).to_dict() == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 0}, r"alpha must lie in \(0, 1\]"),
        ({"alpha": "fast"}, "alpha must be a number"),
        ({"alpha": lambda n: n}, "on visit 2 it is 2"),
        ({"alpha": lambda n: math.nan}, "alpha is NaN at visit 1"),
        ({"gamma": 1.5}, "gamma must lie in"),
        ({"lam": -1}, "lam must lie in"),
        ({"passes": 0}, "passes must be at least 1"),
        ({"initial": "zero"}, "initial must be"),
        ({"initial": BEST}, "result of td"),
        ({"backend": "gpu"}, "backend must be"),
        ({"threads": 0}, "threads must be at least 1"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        prl.td(prl.sample(WORLD, BEST.policy, episodes=5, seed=0), **{"alpha": 0.1} | options)


@pytest.mark.parametrize("seed", range(6))
def test_sampling_is_the_same_on_both_backends_and_any_threads(seed):
    mdp, limit = [(WORLD, None), (prl.worlds.garnet(1500, 3, 9, seed), 300), (prl.worlds.garnet(3, 300, 2, seed), 7)][
        seed % 3
    ]
    options = {"seed": seed, "max_steps": limit}
    logs = [prl.sample(mdp, "uniform", episodes=3000, threads=threads, **options) for threads in (1, 3)]
    assert logs[0].to_frame().equals(logs[1].to_frame())
    assert reference.sample(mdp, "uniform", episodes=40, **options).to_frame().equals(logs[0][:40].to_frame())


def test_a_sample_may_outgrow_what_its_first_episodes_promise():
    rare = 1 / 3000
    mdp = prl.MDP.from_transitions(
        list("aabb"), None, list("zbzb"), [1 - rare, rare, rare, 1 - rare], [1, 2, 3, 4], [1, 0, 1, 0], start="a"
    )
    expected = reference.sample(mdp, episodes=12_000, seed=0).to_frame()
    lengths = np.bincount(expected["episode"])
    assert lengths.mean() > 1.3 * lengths[:1024].mean()
    for threads in (1, 2):
        assert prl.sample(mdp, episodes=12_000, seed=0, threads=threads).to_frame().equals(expected)


@pytest.mark.parametrize(("threads", "n_actions"), [(1, 7), (2, 300), (5, 7)])
def test_every_step_of_a_large_sample_lands_in_its_place(threads, n_actions):
    left = np.arange(1, 701)
    countdown = prl.MDP.from_transitions(left, left % n_actions, left - 1, np.ones(700), left / 4, terminal=[0])
    steps = prl.sample(countdown, episodes=9000, seed=0, threads=threads).to_frame()
    lengths = np.bincount(steps["episode"])
    expected = np.repeat(lengths.cumsum(), lengths) - np.arange(len(steps))
    assert (len(lengths), lengths.min(), lengths.max()) == (9000, 1, 700)
    assert np.array_equal(steps["state"], expected)
    assert np.array_equal(steps["action"], expected % n_actions)
    assert np.array_equal(steps["reward"], expected / 4)
    assert np.array_equal(steps["next_state"], expected - 1)


def test_a_large_model_with_few_successors_is_sampled_the_same_on_both_backends():
    mdp, options = prl.worlds.garnet(23_000, 1, 3, 0), {"episodes": 140, "max_steps": 150, "seed": 0}
    assert prl.sample(mdp, **options).to_frame().equals(reference.sample(mdp, **options).to_frame())


def test_generator_is_splitmix64():
    from passiverl_fast._kernels.python.sampling import Random

    random = Random(0, 0)
    random.state = 1234567
    assert [random.bits() for _ in range(2)] == [6457827717110365317, 3203168211198807973]


def test_sampled_frequencies_fit_the_model():
    from scipy.stats import chisquare

    chances = np.random.default_rng(0).dirichlet(np.ones(40))
    mdp = prl.MDP.from_transitions([0] * 41, [0] * 40 + [1], [*range(1, 41), 41], [*chances, 1], range(41), [True] * 41)
    frame = prl.sample(mdp, {0: {0: 0.7, 1: 0.3}}, episodes=400_000, seed=0).to_frame()
    assert chisquare(np.bincount(frame["next_state"])[1:], 400_000 * np.append(0.7 * chances, 0.3)).pvalue > 0.01
    assert (frame["reward"] + 1 == frame["next_state"]).all()
    starts = prl.sample(WORLD, "uniform", episodes=40_000, max_steps=1, start={(1, 1): 0.25, (3, 3): 0.75}, seed=0)
    assert (starts.to_frame()["state_0"] == 1).mean() == pytest.approx(0.25, abs=0.01)


def test_learners_approach_the_truth():
    log = prl.sample(WORLD, BEST.policy, episodes=100_000, seed=0)
    for estimate in (prl.direct_utility(log), prl.adp(log), prl.td(log, alpha=prl.harmonic(60))):
        assert estimate[1, 1] == pytest.approx(0.705, abs=0.015)


def test_a_policy_that_may_never_end_is_refused_only_if_it_can_get_stuck(api):
    mdp = prl.MDP.from_transitions(list("aabc"), None, list("abbc"), [1 - 1e-9, 1e-9, 1, 1], [0] * 4, [1, 0, 0, 1])
    with pytest.raises(ValueError, match=r"may never end: it can reach 'b'.*max_steps"):
        api.sample(mdp, episodes=1, start="a")
    assert api.sample(mdp, episodes=3, start="c").n_steps == 3
    assert api.sample(mdp, episodes=3, start="b", max_steps=5).n_steps == 15


LEARNERS = {
    "direct": "direct",
    "adp": "adp",
    "agent": {"alpha": prl.harmonic(60), "initial": "first_reward"},
    "traces": {"alpha": lambda n: 1 / (1 + n), "lam": 0.7, "initial": {(1, 1): 0.5}},
    "accumulating": {"alpha": 0.1, "lam": 0.7, "traces": "accumulating"},
    "replacing": {"alpha": prl.harmonic(3), "lam": 0.7, "traces": "replacing", "initial": "first_reward"},
    **{i: {"alpha": 0.04 * i, "initial": 0.5} for i in range(1, 23)},
}


def test_learning_curves_are_the_errors_of_the_plain_learners(api):
    curves = api.learning_curves(WORLD, BEST.policy, learners=LEARNERS, episodes=6, runs=3, gamma=0.95, seed=4)
    log, truth = (
        prl.sample(WORLD, BEST.policy, episodes=18, seed=4),
        prl.evaluate(WORLD, BEST.policy, gamma=0.95).values,
    )
    scored = [state not in ((3, 1), (4, 1)) for state in WORLD.states]
    for name, learner in LEARNERS.items():
        learn = {"direct": prl.direct_utility, "adp": prl.adp}.get(name, prl.td)
        options, unseen = ({}, 0) if isinstance(learner, str) else (learner, 0.5 * isinstance(name, int))
        values = [[learn(log[run : run + n], gamma=0.95, **options).values for n in range(1, 7)] for run in (0, 6, 12)]
        errors = np.sqrt(((np.nan_to_num(values, nan=unseen) - truth)[..., scored] ** 2).mean(axis=-1))
        assert curves.error[name] == pytest.approx(errors.mean(axis=0))
        assert curves.standard_error[name] == pytest.approx(errors.std(axis=0, ddof=1) / np.sqrt(3))


@pytest.mark.parametrize(("step_sizes", "gamma"), [(3, 1), (16, 1), (16, 0.9), (19, 0.9)])
def test_many_runs_at_once_learn_as_each_would_alone(step_sizes, gamma):
    learners = {i: {"alpha": 0.04 * (i + 1)} for i in range(step_sizes)} | {"direct": "direct"}
    options = {"learners": learners, "episodes": 3, "runs": 21, "gamma": gamma, "seed": 1}
    ours, expected = (api.learning_curves(prl.worlds.random_walk(5), **options) for api in (prl, reference))
    for name in learners:
        assert ours.error[name] == pytest.approx(expected.error[name], rel=1e-12)


def test_learning_curves_are_the_same_on_any_threads():
    learners = {"slow": {"alpha": lambda n: 1 / n}, "fixed": {"alpha": 0.1}}
    options = {"learners": learners, "episodes": 150, "runs": 37, "seed": 0}
    frames = [
        prl.learning_curves(prl.worlds.random_walk(29), threads=threads, **options).to_frame() for threads in (1, 3)
    ]
    assert frames[0].equals(frames[1])


def test_q_learning_counts_only_tried_actions(api):
    log = prl.Episodes.from_trials([[("a", "go", "b", 0), ("b", "pay", "end", -4)], [("c", "other", "end", 1)]])
    learned = api.q_learning(log, alpha=1, passes=2)
    assert learned.to_dict() == {"a": -4, "b": -4, "c": 1, "end": 0}
    assert dict(learned.policy) == {"a": "go", "b": "pay", "c": "other"}
    assert "end" not in learned.policy
    assert math.isnan(learned.q("b", "go"))


@pytest.mark.parametrize("alpha", ALPHAS)
def test_q_learning_acts_the_same_on_both_backends(alpha):
    both = [
        api.q_learning(WORLD, alpha=alpha, episodes=4500, epsilon=0.3, max_steps=9, seed=2) for api in (prl, reference)
    ]
    assert same_bits(*both)


def test_q_learning_solves_taxi():
    gymnasium = pytest.importorskip("gymnasium")
    env = gymnasium.make("Taxi-v4")
    taxi, start = prl.MDP.from_gymnasium(env), np.flatnonzero(env.unwrapped.initial_state_distrib)
    log = prl.sample(taxi, "uniform", episodes=3000, max_steps=200, seed=0)
    for learned in (prl.q_learning(log, alpha=0.5, passes=3), prl.q_learning(taxi, alpha=0.5, episodes=50_000, seed=0)):
        policy = {state: learned.policy.get(state, 0) for state in taxi.states}
        assert prl.evaluate(taxi, policy).values[start].mean() >= 0.99 * 7.93


@pytest.mark.parametrize("order", [1, -1])
def test_going_on_from_a_result_keeps_an_unknown_state_unknown(api, order):
    logs = [api.Episodes.from_arrays(["a"], [1], next_state=["z"], terminated=[ends]) for ends in (False, True)]
    first, second = logs[::order]
    learned = api.td(second, alpha=0.5, initial=api.td(first, alpha=0.5))
    assert learned["a"] == 0.75
    assert np.isnan(learned["z"])
