"""What a cut-off log can tell, against hand calculations, Kaplan-Meier and an oracle of dicts."""

import itertools
from collections import defaultdict
from datetime import datetime
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import passiverl_fast as prl

NAN = float("nan")


class Step(NamedTuple):
    state: int
    action: int
    reward: float
    to: int | None
    ends: bool

    @property
    def is_open(self):
        return self.to is None and not self.ends


class Oracle:
    """The rules for cut-off logs, one after the other."""

    def __init__(self, episodes, gamma, waits):
        self.episodes, self.gamma, self.waits = episodes, gamma, waits
        self.steps = steps = [step for episode in episodes for step in episode]
        self.states = sorted({s.state for s in steps} | {s.to for s in steps} - {None})
        self.known = {s.state for s in steps if not s.is_open}
        if gamma == 1:
            self.known = set()
            for _ in self.states:
                self.known |= {s.state for s in steps if s.ends or s.to in self.known}
        self.final = set(self.states) - {s.state for s in steps} - {s.to for s in steps if not s.ends}
        self.outcomes = defaultdict(list)
        for step in steps:
            for chance, outcome in self.could_be(step):
                self.outcomes[outcome.state, outcome.action].append((chance, outcome))

    def could_be(self, step):
        """The complete steps that a step may be, with their chances."""
        if not step.is_open:
            return [(1.0, step)]
        own = [s for s in self.steps if s.state == step.state]
        if not self.waits:
            heirs = [s for s in own if s.action == step.action and not s.ends and not s.is_open]
            return [(1 / len(heirs), step._replace(to=s.to)) for s in heirs] or [(1.0, step)]
        found, surviving = [], 1.0  # the product-limit estimate, given a wait of more than this step's
        for wait in sorted({s.reward for s in own if not s.is_open and s.reward > step.reward}):
            at_risk = sum(s.reward >= wait for s in own)
            over = [s for s in own if s.reward == wait and not s.is_open]
            found += [(surviving / at_risk, s) for s in over]
            surviving *= 1 - len(over) / at_risk
        longest = [s for s in own if s.is_open and s.reward == max(s.reward for s in own)]
        return found + [(surviving / len(longest), s) for s in longest]

    def discount(self, step):
        return self.gamma**step.reward if self.waits else self.gamma

    def pay(self, step):
        return (1 - self.discount(step)) / -np.log(self.gamma) if self.waits and self.gamma < 1 else step.reward

    def is_lost(self, step):
        return not step.ends and step.to not in self.known

    def ahead(self, step, values, shares):
        """The discounted value and extrapolated share after a complete step."""
        if step.ends:
            return np.zeros(2)
        return self.discount(step) * np.array(
            [values[step.state], 1] if self.is_lost(step) else [values[step.to], shares[step.to]]
        )

    def solve(self, policy=None):
        """Values and extrapolated shares, before masking, of the recorded behaviour or of `{state: action}`."""
        n = max(self.states) + 1
        moves, stays, paid = np.zeros((n, n)), np.zeros(n), np.zeros(n)
        for state in self.known:
            taken = [
                outcome
                for (s, action), outcomes in self.outcomes.items()
                if s == state and (policy is None or policy[s] == action)
                for outcome in outcomes
            ]
            for weight, step in taken:
                chance = weight / sum(weight for weight, _ in taken)
                paid[state] += chance * self.pay(step)
                if self.is_lost(step):
                    stays[state] += chance * self.discount(step)
                elif not step.ends:
                    moves[state, step.to] += chance * self.discount(step)
        system = np.eye(n) - moves
        return np.linalg.solve(system - np.diag(stays), paid), np.linalg.solve(system, stays)

    def direct(self, first_visit):
        fitted, samples = self.solve(), defaultdict(list)
        for episode in self.episodes:
            if not (known := [t for t, step in enumerate(episode) if step.state in self.known]):
                continue
            *before, last = episode[: known[-1] + 1]
            to_go = sum(p * (self.ahead(s, *fitted) + np.array([self.pay(s), 0])) for p, s in self.could_be(last))
            found = [(last.state, to_go)]
            for step in reversed(before):
                to_go = self.discount(step) * to_go + [self.pay(step), 0]
                found.append((step.state, to_go))
            for state, to_go in dict(found).items() if first_visit else found:
                samples[state].append(to_go)
        return [{state: np.mean(found, axis=0)[part] for state, found in samples.items()} for part in (0, 1)]

    def actions(self, state, optimising):
        tried = [action for s, action in self.outcomes if s == state]
        useful = [a for a in tried if not all(self.is_lost(step) for _, step in self.outcomes[state, a])]
        return sorted(useful if optimising and useful else tried)

    def check(self, result, values, shares):
        assert list(result.states) == self.states
        for state, value, share in zip(self.states, result.values, result.extrapolated, strict=True):
            if state in self.known:
                expected = (values[state] if shares[state] <= 0.1 + 1e-9 else NAN, shares[state])
            else:
                expected = (0, 0) if state in self.final else (NAN, 1)
            assert (value, share) == pytest.approx(expected, abs=1e-5, nan_ok=True), (state, self.episodes)


def random_episodes(random, n_actions, has_next, waits):
    """Later states are rarer, so some are unknown. Whole rewards make ties among waits."""
    chances, episodes = random.dirichlet([8, 6, 4, 1, 0.5, 0.3]), []
    least = -3 if not waits else n_actions - 1  # the oracle cannot solve a policy that loops in no time
    for number in range(random.integers(2, 25)):
        path = random.choice(6, random.integers(2, 7), p=chances).tolist()
        steps = [
            Step(s, int(random.integers(n_actions)), float(random.integers(least, 6)), to, False)
            for s, to in itertools.pairwise(path)
        ]
        ends = bool(number < 2 or random.random() < 0.5)
        last = steps[-1]._replace(ends=ends, to=path[-1] if has_next else None)
        episodes.append([*steps[:-1], last._replace(reward=0.0) if waits and ends else last])
    if waits:  # no open wait is its state's longest, or that would pass the window; and 6 is unknown
        episodes += [[Step(s, 0, 9.0, (s + 1) % 7, False), Step((s + 1) % 7, 0, 0.0, None, s < 5)] for s in range(6)]
    return episodes


def log_of(api, episodes, n_actions, has_next, waits):
    rows = [
        (number, *step, sum(s.reward for s in episode[:t]) - sum(s.reward for s in episode))
        for number, episode in enumerate(episodes)
        for t, step in enumerate(episode)
    ]
    names = ["episode", "state", "action", "reward", "next_state", "terminated", "time"]
    return api.Episodes.from_table(
        pl.DataFrame(rows, names, orient="row"),
        action=n_actions > 1 and "action",
        next_state=has_next and "next_state",
        reward=api.elapsed("time", until=0) if waits else "reward",
    )


@pytest.mark.parametrize("gamma", [1, 0.9, 0.3])
@pytest.mark.parametrize("n_actions", [1, 2])
@pytest.mark.parametrize(("has_next", "waits"), [(True, False), (False, False), (False, True)])
def test_random_logs_follow_the_rules(api, gamma, n_actions, has_next, waits):
    random = np.random.default_rng([round(10 * gamma), api is prl])  # each case has logs of its own
    for _ in range(12 if api is prl else 3):
        episodes = random_episodes(random, n_actions, has_next, waits)
        oracle = Oracle(episodes, gamma, waits)
        log, a, b = (
            log_of(api, part, n_actions, has_next, waits) for part in (episodes, episodes[::2], episodes[1::2])
        )
        pooled = api.estimate_model(a) + api.estimate_model(b)
        for source in (log, api.estimate_model(log), pooled):
            oracle.check(api.adp(source, gamma=gamma), *oracle.solve())
        for first_visit in (False, True):
            oracle.check(api.direct_utility(log, gamma=gamma, first_visit=first_visit), *oracle.direct(first_visit))
        if n_actions == 1:
            for solver in (api.evaluate, api.value_iteration):
                oracle.check(solver(pooled, gamma=gamma), *oracle.solve())
        elif gamma < 1:  # at 1, some policies never end, which the oracle cannot solve
            check_policies(api, oracle, pooled)


def check_policies(api, oracle, model):
    known = sorted(oracle.known)
    policy = {state: oracle.actions(state, False)[-1] for state in known}
    oracle.check(api.evaluate(model, policy, gamma=oracle.gamma), *oracle.solve(policy))
    offered = itertools.product(*(oracle.actions(state, True) for state in known))
    best = np.max([oracle.solve(dict(zip(known, actions, strict=True)))[0] for actions in offered], axis=0)
    solution = api.value_iteration(model, gamma=oracle.gamma)
    oracle.check(solution, best, oracle.solve(solution.policy)[1])


def paths(api, *episodes, reward=1.0):
    """A log from strings with a letter for each row's state, and a full stop if the episode finished."""
    rows = [
        (number, state, text[t + 1 :] == ".")
        for number, text in enumerate(episodes)
        for t, state in enumerate(text.rstrip("."))
    ]
    episode, state, terminated = zip(*rows, strict=True)
    return api.Episodes.from_arrays(state, np.full(len(rows), reward), episode=episode, terminated=terminated)


def test_a_missing_next_state_is_one_of_those_that_did_not_end(api):
    # Of a's four steps one ends, and the open one joins the two that lead to b: 1 + 3/4.
    log = paths(api, "a.", "ab.", "ab.", "a")
    assert api.adp(log)["a"] == api.direct_utility(log)["a"] == pytest.approx(1.75)


@pytest.mark.parametrize(("finished", "expected"), [(9, 10 / 9), (8, NAN)])
def test_a_value_is_masked_once_more_than_a_tenth_is_extrapolated(api, finished, expected):
    log = paths(api, *["a."] * finished, "ab")
    for estimate in (api.adp(log), api.direct_utility(log)):
        assert_allclose(estimate.values, [expected, NAN])
        assert_allclose(estimate.extrapolated, [1 / (finished + 1), 1])


def test_one_cut_off_loop_does_not_make_values_infinite(api):
    log = paths(api, *["a."] * 19, "abcbcb")
    model = api.estimate_model(log)
    for result in (api.adp(log), api.direct_utility(log), api.evaluate(model), api.value_iteration(model)):
        assert_allclose(result.values, [20 / 19, NAN, NAN])
    assert_allclose(api.adp(log, gamma=0.5).values, [1.05, 2, 2])


def test_without_a_finished_episode_only_discounted_values_exist(api):
    log = paths(api, "abab", "ba")
    for estimator in (api.adp, api.direct_utility):
        with pytest.raises(ValueError, match="no episode finishes"):
            estimator(log)
        assert_allclose(estimator(log, gamma=0.5).values, [2, 2])


@pytest.mark.parametrize("gamma", [1, 0.9])
def test_value_iteration_ignores_an_action_that_only_leads_to_the_unknown(api, gamma):
    log = api.Episodes.from_arrays(
        ["a", "a"], [1, 100], action=["safe", "leap"], next_state=["z", "b"], terminated=[True, False], episode=[0, 1]
    )
    model = api.estimate_model(log)
    best = api.value_iteration(model, gamma=gamma)
    assert best.policy["a"] == "safe"
    assert_allclose(best.values, [1, NAN, 0])
    assert_allclose(api.evaluate(model, {"a": "leap"}, gamma=gamma).values, [NAN, NAN, 0])


def subscriptions(api, window, n=3000):
    """A row for each month paid. Nobody stays for more than 24."""
    random = np.random.default_rng(0)
    life = np.minimum(np.ceil(8 * random.weibull(0.8, n)), 24).astype(int)
    seen = np.minimum(life, random.integers(1, window + 1, n))
    tenure, episode = np.concatenate([np.arange(1, months + 1) for months in seen]), np.repeat(np.arange(n), seen)
    log = api.Episodes.from_arrays(tenure, np.ones(len(tenure)), episode=episode, terminated=tenure == life[episode])
    return log, seen, seen == life


@pytest.mark.parametrize("gamma", [1, 0.95])
def test_subscriptions_by_tenure_agree_with_kaplan_meier(api, gamma):
    log, seen, left = subscriptions(api, window=36)
    stays = [1 - left[seen == month].sum() / (seen >= month).sum() for month in range(1, 25)]
    months_to_come = [1 + np.cumprod(gamma * np.array(stays[month:])).sum() for month in range(24)]
    for estimator in (api.adp, api.direct_utility):
        assert_allclose(estimator(log, gamma=gamma).values, months_to_come, atol=1e-6)


def test_a_window_too_short_to_tell(api):
    log, _, _ = subscriptions(api, window=6)
    for estimate in (api.adp(log), api.direct_utility(log)):
        assert np.isnan(estimate.values).all()
        assert (estimate.extrapolated > 0.3).all()


def tickets(api, opened, waits, stages, until):
    """Row i of `stages` is a ticket's states, and of `waits` the times between them. Each ends at "done"."""
    time = opened[:, None] + np.cumsum(np.column_stack([0 * opened, waits]), axis=1)
    episode = np.repeat(np.arange(len(opened)), time.shape[1])
    table = pl.DataFrame({"episode": episode, "state": np.ravel(stages), "time": time.ravel()})
    return api.Episodes.from_table(
        table.filter(pl.col("time") <= until), reward=api.elapsed("time", until=until), stop_at=["done"]
    )


def single_stage(api, opened, waits, until):
    return tickets(api, np.array(opened, float), waits, [["open", "done"]] * len(opened), until)


def test_an_open_wait_outlasts_the_waits_that_it_ties_with(api):
    # Waits of 2, 2+, 4, 4+ and 8: a fifth end at 2, a third of the other 4/5 at 4, and the remaining 8/15 at 8.
    log = single_stage(api, [0, 8, 0, 6, 0], [2, 99, 4, 99, 8], until=10)
    for estimate in (api.adp(log), api.direct_utility(log), api.evaluate(api.estimate_model(log))):
        assert estimate["open"] == pytest.approx(2 / 5 + 4 * 4 / 15 + 8 * 8 / 15)
        assert not estimate.extrapolated.any()


def test_what_lies_past_the_window_goes_on_at_its_hazard(api):
    # 98 waits of 2, and two open at 2 and 4. Both count as 4, and then 98 waits end in every 202 units of time.
    log = single_stage(api, [0] * 98 + [2, 0], [2] * 98 + [99, 99], until=4)
    for estimate in (api.adp(log), api.direct_utility(log), api.evaluate(api.estimate_model(log), "uniform")):
        assert estimate["open"] == pytest.approx(0.98 * 2 + 0.02 * (4 + 202 / 98))
        assert_allclose(estimate.extrapolated, [0, 0.02], atol=1e-12)


def test_open_waits_with_competing_destinations(api):
    # Quick triage leads to a short fix and slow triage to a long review, so open tickets are mostly the slow kind.
    random, n = np.random.default_rng(0), 10_000
    is_slow = random.random(n) < 0.4
    triage = np.where(is_slow, random.uniform(20, 40, n), random.exponential(5, n))
    work = np.where(is_slow, random.uniform(40, 55, n), random.gamma(2, 5, n))
    stages = [["new", "review" if slow else "fix", "done"] for slow in is_slow]
    log = tickets(api, random.uniform(0, 120, n), np.column_stack([triage, work]), stages, until=120)
    for estimator in (api.adp, api.direct_utility):
        assert estimator(log).to_dict() == pytest.approx({"new": 40, "fix": 10, "review": 47.5, "done": 0}, rel=0.03)


def timed(api, times, finished="all", **options):
    table = pl.DataFrame({"episode": [0, 0], "state": ["a", "b"], "at": times})
    return api.Episodes.from_table(table, reward=api.elapsed("at", **options), finished=finished)


DATES = [datetime(2024, 3, 1), datetime(2024, 3, 2, 12)]


@pytest.mark.parametrize(
    ("times", "options", "expected"),
    [
        (DATES, {}, [1.5, 0]),
        (DATES, {"unit": "hours", "finished": "none", "until": "2024-03-03"}, [36, 12]),
        (["2024-03-01", "2024-03-15"], {"unit": "weeks"}, [2, 0]),
        ([1, 4], {"finished": "none", "until": 4.5}, [3, 0.5]),
        ([2**60, 2**60 + 1], {"finished": "none", "until": 2**60 + 3}, [1, 2]),
    ],
)
def test_elapsed_is_the_time_to_the_next_row(api, times, options, expected):
    assert timed(api, times, **options).to_frame()["reward"].to_list() == expected


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        ([1, 4], {"finished": "none"}, "1 episode is cut off, so elapsed needs until"),
        ([1, 4], {"finished": "none", "until": 2}, "until is 2, before the 4"),
        ([1, 4], {"finished": "none", "until": "2024-03-03"}, "until is '2024-03-03', but 'at' holds"),
        (DATES, {"finished": "none", "until": 7}, "until is 7, but 'at' holds"),
        (DATES, {"finished": "none", "until": "soon"}, "soon"),
        ([1, 4], {"finished": "none", "until": NAN}, "nan"),
        ([1, 4], {"finished": "none", "until": float("inf")}, "inf"),
        ([1, None], {}, "at"),
        (DATES, {"unit": "moons"}, "unit must be one of .*not 'moons'"),
        ([1, 4], {"unit": "days"}, "'at' holds plain numbers.*time_format"),
    ],
)
def test_elapsed_names_what_is_wrong(api, times, options, message):
    with pytest.raises(ValueError, match=message):
        timed(api, times, **options)
