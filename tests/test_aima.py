"""passiverl_fast.aima, against the book's numbers, sums done by hand, and the textbook's own code."""

import math
import pickle
import random
import subprocess
import sys
import tracemalloc
from collections import Counter

import numpy as np
import pytest

from passiverl_fast import aima
from passiverl_fast.aima import _trials

EAST, NORTH, WEST = (1, 0), (0, 1), (-1, 0)
BOOK_UTILITIES = [[0.812, 0.868, 0.918, 1], [0.762, None, 0.66, -1], [0.705, 0.655, 0.611, 0.388]]
BOOK_POLICY = {
    **{(0, 2): EAST, (1, 2): EAST, (2, 2): EAST, (3, 2): None, (0, 1): NORTH, (2, 1): NORTH, (3, 1): None},
    **{(0, 0): NORTH, (1, 0): WEST, (2, 0): WEST, (3, 0): WEST},
}
AGENTS = [aima.PassiveDUEAgent, aima.PassiveADPAgent, aima.PassiveTDAgent]


@pytest.fixture
def original():
    pytest.importorskip("aima3")
    import aima3.mdp
    import aima3.rl

    return aima3


def four_by_three(gamma=1.0, step=-0.04, kind=aima.GridMDP):
    return kind([[step, step, step, 1], [step, None, step, -1], [step] * 4], [(3, 2), (3, 1)], gamma=gamma)


def chain(gamma=1.0):
    """a, b, end for certain, paying 1, 2 and 4."""
    moves = {"a": {"go": [(1.0, "b")], "skip": [(1.0, "end")]}, "b": {"go": [(1.0, "end")]}}
    actions = {"a": ["go", "skip"], "b": ["go"]}
    return aima.MDP("a", actions, ["end"], moves, {"a": 1, "b": 2, "end": 4}, gamma=gamma), {"a": "go", "b": "go"}


def exact_utilities(mdp, pi):
    states = sorted(mdp.states)
    moves = np.zeros((len(states), len(states)))
    for s in set(states) - set(mdp.terminals):
        for chance, ahead in mdp.T(s, pi[s]):
            moves[states.index(s), states.index(ahead)] += chance
    solved = np.linalg.solve(np.eye(len(states)) - mdp.gamma * moves, [mdp.R(s) for s in states])
    return dict(zip(states, solved, strict=True))


def feed(agent, *percepts):
    return [agent(percept) for percept in percepts]


def test_importing_loads_neither_scipy_nor_polars():
    code = "import sys, passiverl_fast.aima; assert not {'scipy', 'polars'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_books_utilities_and_policy():
    world = four_by_three()
    U = aima.value_iteration(world)
    assert world.to_grid({s: round(u, 3) for s, u in U.items()}) == BOOK_UTILITIES
    assert aima.best_policy(world, U) == aima.policy_iteration(world) == BOOK_POLICY
    assert world.to_arrows(BOOK_POLICY) == [[">", ">", ">", "."], ["^", None, "^", "."], ["^", "<", "<", "<"]]


@pytest.mark.parametrize("epsilon", [1e-11, 1e-30, 0])
def test_a_tiny_epsilon(epsilon):
    world = four_by_three()
    assert aima.value_iteration(world, epsilon) == pytest.approx(exact_utilities(world, BOOK_POLICY), abs=1e-11)


@pytest.mark.parametrize(("gamma", "step"), [(0.9, -0.04), (0.5, -2), (0.99, 0.1)])
def test_solvers_agree_with_the_original_on_its_own_model(original, gamma, step):
    world = four_by_three(gamma, step, original.mdp.GridMDP)
    U = original.mdp.value_iteration(world, 1e-9)
    assert aima.value_iteration(world) == pytest.approx(U, abs=1e-6)
    pi = original.mdp.best_policy(world, U)
    assert aima.best_policy(world, U) == pi
    assert exact_utilities(world, aima.policy_iteration(world)) == pytest.approx(U, abs=1e-6)
    assert aima.expected_utility(EAST, (2, 1), U, world) == original.mdp.expected_utility(EAST, (2, 1), U, world)
    ours = dict.fromkeys(world.states, 3.0)
    theirs = original.mdp.policy_evaluation(pi, dict(ours), world, 3)
    assert aima.policy_evaluation(pi, ours, world, 3) is ours
    assert ours == theirs


def test_the_grid_is_the_originals(original):
    ours, theirs = aima.sequential_decision_environment, original.mdp.sequential_decision_environment
    assert list(ours.states) == list(theirs.states)
    for name in ("init", "terminals", "gamma", "grid", "rows", "cols"):
        assert getattr(ours, name) == getattr(theirs, name)
    for s in theirs.states:
        assert (ours.R(s), ours.actions(s)) == (theirs.R(s), list(theirs.actions(s)))
        assert all(ours.T(s, a) == theirs.T(s, a) for a in theirs.actions(s))


def test_a_grid_keeps_the_callers_rows_and_its_free_cells():
    rows = [[0, 1], [0, None]]
    assert aima.GridMDP(rows, [(1, 1)]).states == {(0, 0), (0, 1), (1, 1)}
    assert rows == [[0, 1], [0, None]]


def test_ties_go_to_the_first_action():
    moves = {"a": {"z": [(1.0, "end")], "y": [(1.0, "end")]}}
    for gamma in (0.9, 1):
        world = aima.MDP("a", ["z", "y"], ["end"], moves, gamma=gamma)
        assert aima.policy_iteration(world) == aima.best_policy(world, {"a": 0, "end": 0}) == {"a": "z", "end": None}


@pytest.mark.parametrize("prize", [1, 0])
def test_undiscounted_policies_end_although_waiting_is_free(prize):
    moves = {s: {"wait": [(1.0, s)], "go": [(0.5, s), (0.5, s + 1)]} for s in (0, 1)}
    world = aima.MDP(0, ["wait", "go"], [2], moves, {0: 0, 1: 0, 2: prize}, gamma=1)
    assert aima.policy_iteration(world) == {0: "go", 1: "go", 2: None}
    assert aima.best_policy(world, aima.value_iteration(world)) == {0: "go", 1: "go", 2: None}


def test_a_free_grid_reaches_the_prize_for_certain():
    world = four_by_three(step=0)
    for pi in (aima.policy_iteration(world), aima.best_policy(world, aima.value_iteration(world))):
        assert exact_utilities(world, pi)[0, 0] == pytest.approx(1)


def test_a_grid_that_pays_for_staying_is_never_left():
    world = four_by_three(step=0.1)
    assert aima.value_iteration(world)[0, 0] == math.inf
    pi = aima.policy_iteration(world)
    assert pi[3, 2] is None
    assert aima.policy_evaluation(pi, dict.fromkeys(world.states, 0), world, 1000)[0, 0] > 10


def test_subclasses_and_later_changes_are_seen():
    class Sure(aima.GridMDP):
        def T(self, state, action):
            return [(1.0, self.go(state, action))]

    world = four_by_three(kind=Sure)
    assert aima.value_iteration(world)[0, 0] == pytest.approx(1 - 5 * 0.04)
    world.reward[3, 2], world.gamma = 64, 0.5
    assert aima.value_iteration(world)[2, 2] == pytest.approx(32 - 0.04)


def test_labels_of_any_kind_and_thirds_to_three_places():
    moves = {2.0: {0: [(0.333, "x"), (0.333, frozenset()), (0.333, (1, 2))]}}
    rewards = {2.0: 0, "x": 3, frozenset(): 6, (1, 2): 9}
    world = aima.MDP(2.0, [0], ["x", frozenset(), (1, 2)], moves, rewards, gamma=1)
    assert aima.value_iteration(world) == pytest.approx({**rewards, 2.0: 6})


@pytest.mark.parametrize("outcomes", [[(0.5, "end")], [(1.5, "end"), (-0.5, "a")], [(math.nan, "end")]])
def test_bad_probabilities_are_named(outcomes):
    with pytest.raises(ValueError, match=r"T\('a', 'go'\)"):
        aima.value_iteration(aima.MDP("a", ["go"], ["end"], {"a": {"go": outcomes}}))


@pytest.mark.parametrize("alpha", [None, lambda n: 60 / (59 + n)])
def test_td_equals_the_original_bit_for_bit(original, alpha):
    world = original.mdp.sequential_decision_environment
    ours, theirs = aima.PassiveTDAgent(BOOK_POLICY, world, alpha), original.rl.PassiveTDAgent(BOOK_POLICY, world, alpha)
    live = ours.U

    def both(percept):
        action = ours(percept)
        assert (action, live, ours.Ns) == (theirs(percept), theirs.U, theirs.Ns)
        return action

    random.seed(0)
    for _ in range(200):
        original.rl.run_single_trial(both, world)


def test_a_seeded_script_sees_the_originals_trials(original):
    def counts(library):
        random.seed(1)
        agent = library.PassiveADPAgent(BOOK_POLICY, aima.sequential_decision_environment)
        for _ in range(40):
            library.run_single_trial(agent, aima.sequential_decision_environment)
        return agent.Nsa, agent.Ns1_sa, random.random(), agent.U

    ours, theirs = counts(aima), counts(original.rl)
    assert ours[:3] == theirs[:3]
    assert ours[3] == pytest.approx(theirs[3], abs=1e-6)


def test_direct_utility_of_the_books_three_trials():
    trials = [
        [(0, 0), (0, 1), (0, 2), (0, 1), (0, 2), (1, 2), (2, 2), (3, 2)],
        [(0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 2), (3, 2)],
        [(0, 0), (1, 0), (2, 0), (2, 1), (3, 1)],
    ]
    world = four_by_three()
    agent = aima.PassiveDUEAgent(BOOK_POLICY, world)
    for trial, mean in zip(trials, [0.72, 0.72, (0.72 + 0.72 - 1.16) / 3], strict=True):
        feed(agent, *((s, world.R(s)) for s in trial))
        assert agent.estimate_U()[0, 0] == pytest.approx(mean)
    assert agent.U[0, 1] == pytest.approx((0.76 + 0.84 + 0.76) / 3)


def test_direct_utility_discounts_and_waits_for_the_end_of_a_trial():
    world, pi = chain(0.5)
    agent = aima.PassiveDUEAgent(pi, world)
    assert feed(agent, ("a", 1), ("b", 2)) == ["go", "go"]
    assert agent.U == {}
    assert agent(("end", 4)) is None
    assert agent.U == {"a": 3, "b": 4, "end": 4}


def test_adp_is_current_in_the_middle_of_a_trial():
    world, pi = chain()
    agent = aima.PassiveADPAgent(pi, world)
    assert agent.U == {}
    for percept, U in [
        (("a", 1), {"a": 1}),
        (("b", 2), {"a": 3, "b": 2}),
        (("a", 1), {"a": 4, "b": 6}),  # no end seen yet, so a ends half the time: a = 1 + b / 2, b = 2 + a
        (("end", 4), {"a": 8, "b": 10, "end": 4}),  # a = 1 + b / 2 + 4 / 2
    ]:
        agent(percept)
        assert pytest.approx(U) == agent.U


def test_adp_solves_a_slow_loop_and_follows_a_changed_policy():
    world, pi = chain()
    agent = aima.PassiveADPAgent(pi, world)
    feed(agent, *[("a", 1)] * 1000, ("end", 4))
    assert agent.U["a"] == pytest.approx(1004)
    pi["a"] = "skip"
    aima.run_trials(agent, world, 1)
    assert agent.U["a"] == pytest.approx(5)


@pytest.mark.parametrize("kind", AGENTS)
@pytest.mark.parametrize("gamma", [1, 0.9])
def test_run_trials_converges_and_is_seeded(kind, gamma):
    world = four_by_three(gamma)
    options = {"alpha": lambda n: 10 / (9 + n)} if kind is aima.PassiveTDAgent else {}
    agents = [kind(BOOK_POLICY, world, **options) for _ in range(3)]
    for agent, seed in zip(agents, (0, 0, 1), strict=True):
        aima.run_trials(agent, world, 100_000, seed)
    assert agents[0].U == agents[1].U != agents[2].U
    truth = exact_utilities(world, BOOK_POLICY)
    for s in [(0, 0), (0, 2), (2, 2), (3, 2), (3, 1)]:
        assert agents[0].U[s] == pytest.approx(truth[s], abs=0.01)


@pytest.mark.parametrize(
    ("kind", "options"),
    [(kind, {}) for kind in AGENTS]
    + [
        (aima.PassiveTDAgent, {"alpha": alpha})
        for alpha in (lambda n: 0.1, lambda n: max(0.01, 1 / n), lambda n: 1 / math.sqrt(n), lambda n: 1 / np.max(n))
    ],
)
def test_run_trials_learns_what_its_percepts_would_teach(kind, options, monkeypatch):
    world = four_by_three(0.9)
    batched, stepped = kind(BOOK_POLICY, world, **options), kind(BOOK_POLICY, world, **options)
    sample = _trials.sample

    def sample_and_show(*args, **options):
        log = sample(*args, **options)
        feed(
            stepped,
            *((log.states[s], r) for s, r in zip(log.steps.state.tolist(), log.steps.reward, strict=True)),
        )
        return log

    monkeypatch.setattr(_trials, "sample", sample_and_show)
    monkeypatch.setattr(_trials, "STEPS_PER_OUTCOME", 4)
    monkeypatch.setattr(_trials, "STEPS_PER_BATCH", 1)
    random.seed(0)
    for n in (1, 200, 50):
        aima.run_trials(batched, world, n)
        aima.run_single_trial(lambda percept: (batched(percept), stepped(percept))[0], world)
        assert pytest.approx(stepped.U, rel=0, abs=0 if kind is aima.PassiveTDAgent else 1e-9) == batched.U
    for counts in ("Ns", "Nsa", "Ns1_sa"):
        assert getattr(batched, counts, None) == getattr(stepped, counts, None)


@pytest.mark.parametrize("kind", AGENTS)
def test_run_trials_cuts_off_an_open_trial_and_sees_changes(kind):
    world, pi = chain()
    agent = kind(pi, world, **({"alpha": lambda n: 1} if kind is aima.PassiveTDAgent else {}))
    agent(("b", 2))
    aima.run_trials(agent, world, 5, seed=0)
    feed(agent, ("a", 1), ("b", 2), ("end", 4))
    assert pytest.approx({"a": 7, "b": 6, "end": 4}) == agent.U
    world.init, world.reward["end"] = "end", 10
    aima.run_trials(agent, world, 6, seed=0)
    assert agent.U["end"] == pytest.approx(10 if kind is aima.PassiveTDAgent else 7)


@pytest.mark.parametrize("kind", AGENTS)
def test_an_agent_can_be_pickled_in_the_middle_of_a_trial(kind):
    world, pi = chain()
    agent = kind(pi, world)
    agent(("a", 1))
    copy = pickle.loads(pickle.dumps(agent))
    assert feed(agent, ("b", 2), ("end", 4)) == feed(copy, ("b", 2), ("end", 4))
    assert copy.U == agent.U


def test_agents_with_methods_of_their_own_see_every_percept():
    class Doubling(aima.PassiveADPAgent):
        def update_state(self, percept):
            state, reward = super().update_state(percept)
            return state, 2 * reward

    world, pi = chain()
    agent, seen = Doubling(pi, world), Counter()
    aima.run_trials(agent, world, 3)
    assert agent.U["a"] == pytest.approx(14)
    aima.run_trials(lambda percept: seen.update([percept]) or pi.get(percept[0]), world, 3)
    assert seen == {("a", 1): 3, ("b", 2): 3, ("end", 4): 3}


@pytest.mark.parametrize("kind", AGENTS)
def test_run_trials_needs_no_more_memory_for_more_trials(kind):
    def peak(n):
        tracemalloc.start()
        aima.run_trials(kind(BOOK_POLICY, four_by_three()), four_by_three(), n, seed=0)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(2_000_000) < 2 * peak(200_000) + 2**20


def test_run_trials_refuses_what_it_cannot_do():
    world = four_by_three()
    agent = aima.PassiveTDAgent(dict.fromkeys(world.states, WEST), world)
    with pytest.raises(ValueError, match=r"may never end.*\(0, 0\).*run_trials"):
        aima.run_trials(agent, world, 1)
    with pytest.raises(ValueError, match="n must"):
        aima.run_trials(agent, world, -1)
    with pytest.raises(ValueError, match="alpha is NaN at visit 1"):
        aima.run_trials(aima.PassiveTDAgent(BOOK_POLICY, world, lambda n: math.nan), world, 1)
    with pytest.raises(TypeError, match="alpha"):
        aima.PassiveTDAgent(BOOK_POLICY, world, 0.1)
