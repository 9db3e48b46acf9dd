"""Models and recordings from other libraries, through the real packages."""

import warnings
from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import passiverl_fast as prl

gym = pytest.importorskip("gymnasium")

# pymdptoolbox's forest, with the values from its documentation: action 0 waits and 1 cuts.
FOREST_P = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3])
FOREST_R = np.array([[0, 0], [0, 1], [4, 2.0]])
FOREST_FULL_R = np.repeat(FOREST_R.T[:, :, None], 3, axis=2)
FOREST_VALUES = [26.244, 29.484, 33.484]


def object_array(items):
    array = np.empty(len(items), object)
    for i, item in enumerate(items):
        array[i] = item
    return array


FOREST_LAYOUTS = {
    "A,S,S and S,A": (FOREST_P, FOREST_R),
    "A,S,S twice": (FOREST_P, FOREST_FULL_R),
    "S,A,S and S,A": (FOREST_P.swapaxes(0, 1), FOREST_R),
    "S,A,S twice": (FOREST_P.swapaxes(0, 1), FOREST_FULL_R.swapaxes(0, 1)),
    "lists": (FOREST_P.tolist(), FOREST_R.tolist()),
    "list of arrays": (list(FOREST_P), list(FOREST_FULL_R)),
    "list of np.matrix": ([sparse.csr_matrix(p).todense() for p in FOREST_P], FOREST_R),
    "object array of dense": (object_array(FOREST_P), object_array(FOREST_FULL_R)),
    "object array of sparse": (object_array([sparse.csr_matrix(p) for p in FOREST_P]), FOREST_R),
    "sparse and dense": ([sparse.csc_array(FOREST_P[0]), FOREST_P[1]], FOREST_FULL_R),
    "sparse S,A": (FOREST_P, sparse.csr_array(FOREST_R)),
    **{
        kind.__name__: (tuple(map(kind, FOREST_P)), list(map(kind, FOREST_FULL_R)))
        for kind in (sparse.csr_matrix, sparse.csr_array, sparse.coo_array, sparse.lil_matrix, sparse.dok_array)
    },
}


@pytest.mark.parametrize("layout", FOREST_LAYOUTS)
def test_forest_in_every_layout(api, layout):
    best = api.value_iteration(api.MDP.from_arrays(*FOREST_LAYOUTS[layout]), gamma=0.9, tol=1e-9)
    assert best.values == pytest.approx(FOREST_VALUES, abs=1e-9)
    assert dict(best.policy) == {0: 0, 1: 0, 2: 0}


def test_forest_with_a_finite_horizon(api):
    forest = api.MDP.from_arrays(FOREST_P, FOREST_R)
    for sweeps, values in {3: [2.6973, 5.9373, 9.9373], 2: [0.81, 3.24, 7.24], 1: [0, 1, 4]}.items():
        assert api.value_iteration(forest, gamma=0.9, sweeps=sweeps).values == pytest.approx(values, abs=1e-9)


@pytest.mark.parametrize("unavailable_row", [[0.5, 0.5], [0, 0], [np.nan, np.nan]])
def test_quantecons_example_from_puterman(api, unavailable_row):
    P, R = [[[0.5, 0.5], [0, 1]], [[0, 1], unavailable_row]], [[5, 10], [-1, -np.inf]]
    with pytest.raises(ValueError, match="actions_first"):
        api.MDP.from_arrays(P, R)
    model = api.MDP.from_arrays(P, R, actions_first=False)
    best = api.value_iteration(model, gamma=0.95, tol=1e-9)
    assert best.values == pytest.approx([-8.57142857, -20], abs=1e-8)
    assert (model.actions(1), dict(best.policy)) == ([0], {0: 0, 1: 0})


def test_quantecons_inventory(api):
    P, R = np.zeros((4, 4, 4)), np.full((4, 4), -np.inf)
    pairs = [(stock, order) for stock in range(4) for order in range(4 - stock)]
    for (stock, order), reward in zip(pairs, [0, -1, -2, -5, 5, 0, -3, 6, -1, 5], strict=True):
        R[stock, order] = reward
        for demand, chance in enumerate([0.25, 0.5, 0.25]):
            P[stock, order, max(stock + order - demand, 0)] += chance
    model = api.MDP.from_arrays(P, R, actions_first=False)
    for sweeps, values in {3: [4.1875, 8.0625, 12.125, 14.1875], 2: [2, 6.25, 10, 10.5], 1: [0, 5, 6, 5]}.items():
        assert api.value_iteration(model, sweeps=sweeps).values == pytest.approx(values, abs=1e-12)


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_a_chain_and_what_its_terminal_is_worth(api, kind):
    P = kind(np.array([[0.5, 0.5, 0], [0, 0, 1], [0, 0, 0]]))

    def values(R):
        return api.evaluate(api.MDP.from_arrays(P, R, terminal=[2])).values

    assert values([1, 2, 10]) == pytest.approx([14, 12, 10])
    assert values([[1], [2], [10]]) == pytest.approx([4, 2, 0])
    assert values(kind(np.array([[0, 2, 0], [0, 0, 2], [10, 10, 10]]))) == pytest.approx([4, 2, 0])


def test_sparse_stays_sparse():
    n = 200_000  # dense, one matrix would take 320 GB
    ahead = sparse.eye_array(n, k=1, format="csr")
    for R in (np.ones((n, 2)), [ahead, ahead], np.append(np.ones(n - 1), 0)):
        model = prl.MDP.from_arrays([ahead, ahead], R, terminal=[n - 1])
        assert prl.value_iteration(model)[0] == pytest.approx(n - 1)
    with pytest.raises(ValueError, match="R must have the shape"):
        prl.MDP.from_arrays([ahead, ahead], ahead, terminal=[n - 1])


def test_arrays_are_copied_and_start_is_kept():
    P, R = FOREST_P.copy(), FOREST_R.copy()
    model = prl.MDP.from_arrays(P, R, start=2)
    P[:], R[:] = 0, 0
    assert (model.probability(0, 0, 1), model.reward(2, 0, 2)) == (0.9, 4)
    assert set(prl.sample(model, "uniform", episodes=9, max_steps=1, seed=0).to_frame()["state"]) == {2}


def spoiled(array, place, value):
    array = array.copy()
    array[place] = value
    return array


@pytest.mark.parametrize(
    ("P", "R", "options", "message"),
    [
        (spoiled(FOREST_P, (1, 2, 0), 0.5), FOREST_R, {}, "state 2, action 1 sum to 0.5"),
        (spoiled(FOREST_P, (1, 2), 0), FOREST_R, {}, "state 2, action 1 sum to 0"),
        (spoiled(FOREST_P, (1, 2), [2, -1, 0]), FOREST_R, {}, "-1.0 at state 2, action 1"),
        (spoiled(FOREST_P, (1, 2, 0), np.nan), FOREST_R, {}, "NaN at state 2, action 1"),
        (FOREST_P, spoiled(FOREST_R, (2, 1), np.nan), {}, r"NaN at \(2, 1\)"),
        (FOREST_P, spoiled(FOREST_R, (2, 1), np.inf), {}, "inf at state 2, action 1"),
        (FOREST_P, spoiled(FOREST_R, 2, -np.inf), {}, "state 2 has no action"),
        (FOREST_P, FOREST_R.T, {}, r"R must have the shape \(3,\) or \(3, 2\).*\(2, 3\)"),
        (FOREST_P, 1.0, {}, "R must have the shape"),
        (FOREST_P, FOREST_R, {"actions_first": False}, "square"),
        (FOREST_P, FOREST_R, {"terminal": [3]}, "no state 3"),
        (np.ones((2, 3, 4)), FOREST_R, {}, "square"),
        ([[1], [0, 1]], [0, 0], {}, "rectangular"),
        ([], [], {}, "square"),
        (np.zeros((0, 3, 3)), [], {}, "square"),
        ("P", FOREST_R, {}, "numbers"),
        (FOREST_P + 0j, FOREST_R, {}, "numbers"),
    ],
)
def test_bad_arrays(P, R, options, message):
    with pytest.raises(ValueError, match=message):
        prl.MDP.from_arrays(P, R, **options)


@cache
def table_of(name):
    return prl.MDP.from_gymnasium(gym.make(name))


def test_frozen_lake(api):
    published = [0.54202593, 0.49880319, 0.47069569, 0.4568517, 0.55845096, 0, 0.35834807, 0]
    published += [0.59179874, 0.64307982, 0.61520756, 0, 0, 0.74172044, 0.86283743, 0]
    best = api.value_iteration(table_of("FrozenLake-v1"), gamma=0.99, tol=1e-10)
    assert best.values == pytest.approx(published, abs=1e-8)


@pytest.mark.parametrize(("name", "limit", "value"), [("FrozenLake-v1", 100, 0.74), ("FrozenLake8x8-v1", 200, 0.91)])
def test_the_registrys_best_scores_within_the_time_limit(api, name, limit, value):
    assert api.value_iteration(table_of(name), sweeps=limit)[0] == pytest.approx(value, abs=0.005)


def test_taxi(api):
    start = gym.make("Taxi-v4").unwrapped.initial_state_distrib
    best = api.value_iteration(table_of("Taxi-v4"))
    assert start @ best.values == pytest.approx(7.93, abs=1e-9)
    first = api.sample(table_of("Taxi-v4"), best.policy, episodes=200, seed=0, max_steps=1).to_frame()["state"]
    assert start[first.to_numpy()].all()


def test_cliff_walking(api):
    published = [*range(-14, -2), *range(-13, -1), *range(-12, 0), -13]
    assert api.value_iteration(table_of("CliffWalking-v1")).values[:37] == pytest.approx(published, abs=1e-9)


def test_a_slippery_cliff_keeps_each_outcomes_reward():
    # Up from the start slips left into the wall for -1, or right off the cliff for -100: both lead back to 36.
    model = table_of("CliffWalkingSlippery-v1")
    assert (model.probability(36, 0, 36), model.reward(36, 0, 36)) == pytest.approx((2 / 3, -50.5))


def test_icu_sepsis(api, sepsis):
    model, start, expert = sepsis
    solved = [api.evaluate(model, "uniform"), api.evaluate(model, expert), api.value_iteration(model)]
    assert [start @ each.values for each in solved] == pytest.approx([0.780071, 0.781845, 0.875142], abs=1e-6)


@pytest.mark.parametrize(
    "make",
    [
        lambda: gym.make("Blackjack-v1"),
        lambda: gym.make("CartPole-v1"),
        lambda: gym.make("Taxi-v4", fickle_passenger=True),
        lambda: gym.wrappers.ClipReward(gym.make("Taxi-v4"), -1, 1),
        lambda: gym.wrappers.NormalizeReward(gym.make("Taxi-v4")),
        lambda: gym.wrappers.StickyAction(gym.make("Taxi-v4"), 0.5),
    ],
)
def test_an_environment_that_its_table_does_not_describe_points_to_record(make):
    with pytest.raises(ValueError, match=r"record\("):
        prl.MDP.from_gymnasium(make())


def test_wrappers_that_only_watch_are_accepted():
    env = gym.Wrapper(gym.wrappers.RecordEpisodeStatistics(gym.make("FrozenLake-v1")))
    assert prl.MDP.from_gymnasium(env).to_frame().equals(table_of("FrozenLake-v1").to_frame())


class Corridor(gym.Env):
    """From -2, action 1 moves right for a reward of 1 and action 0 stays. Entering 1 ends the episode."""

    observation_space, action_space = gym.spaces.Discrete(4, start=-2), gym.spaces.Discrete(2)

    def __init__(self):
        self.P = {s: {a: [(1.0, np.int64(s + a), a, s + a == 1)] for a in (0, 1)} for s in (-2, -1, 0)}
        self.initial_state_distrib = np.array([1.0, 0, 0, 0])

    def reset(self, *, seed=None, options=None):
        self.place = -2
        return np.int64(self.place), {}

    def step(self, action):
        _, self.place, reward, terminated = self.P[self.place][action][0]
        return self.place, reward, terminated, False, {}


def test_states_below_zero(api):
    model = api.MDP.from_gymnasium(Corridor())
    best = api.value_iteration(model)
    for log in (api.record(Corridor(), best.policy, episodes=2), api.sample(model, best.policy, episodes=2)):
        assert api.adp(log).to_dict() == pytest.approx({-2: 3, -1: 2, 0: 1, 1: 0})


def test_record_takes_each_form_of_policy():
    for policy in ({-2: 1, -1: {0: 0, 1: 1}, 0: 1}, lambda observation: 1):
        assert prl.record(Corridor(), policy, episodes=2).to_frame()["state"].to_list() == [-2, -1, 0] * 2
    mixed = prl.record(Corridor(), {-2: {0: 0.75, 1: 0.25}, -1: 1, 0: 1}, episodes=1000, seed=0)
    assert mixed.n_steps / 1000 == pytest.approx(4 + 2, abs=0.4)
    assert prl.record(Corridor(), "uniform", episodes=1000, seed=0).n_steps / 1000 == pytest.approx(6, abs=0.3)


@pytest.mark.parametrize("policy", ["uniform", dict.fromkeys(range(16), dict.fromkeys(range(4), 0.25)), lambda s: 1])
def test_record_is_seeded(policy):
    first, again, other = (prl.record(gym.make("FrozenLake-v1"), policy, episodes=20, seed=s) for s in (3, 3, 4))
    assert first.to_frame().equals(again.to_frame())
    assert not first.to_frame().equals(other.to_frame())
    assert len({tuple(first[i].to_frame()["state"]) for i in range(20)}) > 5


def test_time_limits_cut_off_unless_the_last_step_ends():
    def shape(env, **options):
        log = prl.record(env, lambda observation: 1, episodes=2, **options)
        return len(log), log.n_steps, log.n_finished

    assert shape(gym.wrappers.TimeLimit(Corridor(), 2)) == shape(Corridor(), max_steps=2) == (2, 4, 0)
    assert shape(gym.wrappers.TimeLimit(Corridor(), 3)) == shape(Corridor(), max_steps=3) == (2, 6, 2)


def test_a_solutions_policy_earns_its_value_in_the_real_environment():
    best = prl.value_iteration(table_of("FrozenLake-v1"), gamma=0.99)
    log = prl.record(gym.make("FrozenLake-v1"), best.policy, episodes=600, seed=0)
    assert log.n_finished < len(log)
    assert prl.adp(log, gamma=0.99)[0] == pytest.approx(0.542, abs=0.04)


def test_record_keeps_box_observations_as_vectors():
    env = gym.make("Pendulum-v1", max_episode_steps=5)
    log = prl.record(env, lambda observation: -observation[2:].clip(-2, 2), episodes=3, seed=7)
    assert (log.states.shape, log.n_steps, log.n_finished) == ((18, 3), 15, 0)
    assert log.states[0].tolist() == env.reset(seed=7)[0].tolist()


def test_record_takes_tuples_of_boxes_and_labels():
    env = gym.wrappers.TransformObservation(Corridor(), lambda s: (np.array([s / 2]), (s, 7)), None)
    log = prl.record(env, lambda observation: 1, episodes=1)
    assert log.states.tolist() == [[s / 2, s, 7] for s in (-2, -1, 0, 1)]


@pytest.mark.parametrize(
    ("env", "policy", "options", "error", "message"),
    [
        (Corridor(), {-2: 1}, {}, KeyError, "no action for state -1"),
        (Corridor(), {-2: {0: 0.5, 1: 0.4}}, {}, ValueError, "state -2.*sum to 1"),
        (Corridor(), "greedy", {}, TypeError, "policy must be"),
        (Corridor(), "uniform", {"episodes": 0}, ValueError, "episodes"),
        (Corridor(), "uniform", {"seed": -1}, ValueError, "seed"),
        ("FrozenLake-v1", "uniform", {}, TypeError, "Gymnasium environment"),
        (gym.make("CartPole-v1"), {}, {}, TypeError, "must be a function"),
    ],
)
def test_record_refuses(env, policy, options, error, message):
    with pytest.raises(error, match=message):
        prl.record(env, policy, **{"episodes": 1, **options})


def test_record_stops_an_endless_episode(monkeypatch):
    monkeypatch.setattr("passiverl_fast._log.gymnasium.PATIENCE", 10)
    with pytest.raises(ValueError, match="max_steps"):
        prl.record(Corridor(), lambda observation: 0, episodes=1)
    assert prl.record(gym.make("Taxi-v4"), lambda observation: 0, episodes=1).n_steps == 200


CARDS = [*range(1, 10), 10, 10, 10, 10]


def hand(total, has_ace):
    """The best sum of a hand whose aces count 1 in `total`."""
    return total + 10 if has_ace and total <= 11 else total


@cache
def showdown(player, total, has_ace):
    """The player's mean reward while the dealer draws to 17."""
    if (dealer := hand(total, has_ace)) >= 17:
        return 1 if dealer > 21 else np.sign(player - dealer)
    return np.mean([showdown(player, total + card, has_ace or card == 1) for card in CARDS])


@cache
def stick_on_20(total, has_ace, shown):
    if (player := hand(total, has_ace)) >= 20:
        return -1 if player > 21 else showdown(player, shown, shown == 1)
    return np.mean([stick_on_20(total + card, has_ace or card == 1, shown) for card in CARDS])


def test_blackjack_gives_the_exact_surface():
    # The recursion gives no edge to a natural, so neither does the game.
    env = gym.make("Blackjack-v1", sab=False)
    log = prl.record(env, lambda observation: int(observation[0] < 20), episodes=25_000, seed=0)
    states = [(player, shown, usable) for player in range(12, 22) for shown in range(1, 11) for usable in (0, 1)]
    exact = np.array([stick_on_20(player - 10 * usable, bool(usable), shown) for player, shown, usable in states])
    for estimate in (prl.direct_utility(log), prl.adp(log)):
        codes = [estimate.states.index(state) for state in states]
        # Returns lie in [-1, 1], so a standard error is at most 1 / sqrt(visits).
        misses = (estimate.values[codes] - exact) * np.sqrt(estimate.visits[codes])
        assert abs(misses).max() < 3.5
        assert abs(misses.mean()) < 0.2


@pytest.fixture
def make_dataset(tmp_path, monkeypatch):
    minari = pytest.importorskip("minari")
    from minari.data_collector import EpisodeBuffer

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))

    def make(observation_space, action_space, *episodes):
        """Each episode is (observations, actions, rewards, terminated, truncated), with the flags of its last step."""
        buffers = [
            EpisodeBuffer(
                observations=observations,
                actions=actions,
                rewards=rewards,
                terminations=[False] * (len(rewards) - 1) + [terminated],
                truncations=[False] * (len(rewards) - 1) + [truncated],
            )
            for observations, actions, rewards, terminated, truncated in episodes
        ]
        return minari.create_dataset_from_buffers(
            "made/here-v0", buffers, observation_space=observation_space, action_space=action_space
        )

    return make


@pytest.mark.filterwarnings("ignore::UserWarning")
class TestMinari:
    def test_discrete(self, api, make_dataset):
        dataset = make_dataset(
            gym.spaces.Discrete(3),
            gym.spaces.Discrete(2),
            ([0, 1, 2], [1, 0], [1.0, 2.0], True, True),
            ([0, 1], [1], [3.0], False, True),
        )
        for source in (dataset, "made/here-v0"):
            log = api.Episodes.from_minari(source)
            assert (len(log), log.n_finished, log.to_frame()["action"].to_list()) == (2, 1, [1, 0, 1])
            assert api.adp(log).to_dict() == pytest.approx({0: 4, 1: 2, 2: 0})
        assert api.Episodes.from_minari(dataset.filter_episodes(lambda episode: len(episode) == 1)).n_steps == 1

    def test_tuples(self, api, make_dataset):
        space = gym.make("Blackjack-v1").observation_space
        episode = (([12, 20, 20], [5, 5, 5], [0, 0, 0]), [1, 0], [0.0, 1.0], True, False)
        log = api.Episodes.from_minari(make_dataset(space, gym.spaces.Discrete(2), episode))
        assert api.direct_utility(log).to_dict() == {(12, 5, 0): 1, (20, 5, 0): 1}

    def test_vectors(self, api, make_dataset):
        box = gym.spaces.Box(-9, 9, (2,))
        episode = (np.float32([[1, 0], [0, 1], [5, 5]]), np.float32([[0.5, 0], [0, 0.5]]), [1.0, 2.0], True, False)
        log = api.Episodes.from_minari(make_dataset(box, box, episode))
        assert api.linear_td(log, lambda states: states).weights == pytest.approx([3, 2])

    def test_a_tuple_with_a_matrix(self, make_dataset):
        space = gym.spaces.Tuple([gym.spaces.Box(-9, 9, (2, 2)), gym.spaces.Discrete(3)])
        episode = ((np.arange(8, dtype=np.float32).reshape(2, 2, 2), [1, 2]), [0], [1.0], True, False)
        log = prl.Episodes.from_minari(make_dataset(space, gym.spaces.Discrete(2), episode))
        assert log.states.tolist() == [[0, 1, 2, 3, 1], [4, 5, 6, 7, 2]]

    def test_refusals(self, make_dataset):
        space = gym.spaces.Dict({"place": gym.spaces.Discrete(2)})
        with pytest.raises(TypeError, match="dictionary"):
            prl.Episodes.from_minari(make_dataset(space, space["place"], ({"place": [0, 1]}, [0], [1.0], True, False)))
        with pytest.raises(TypeError, match="Minari data set"):
            prl.Episodes.from_minari([])


def test_d4rls_columns(api):
    # A finished episode, one that timed out, and a tail with no flag. The last rows of those two have no next state.
    a, b = [1, 0], [0, 1]
    log = api.Episodes.from_arrays(
        np.float32([a, b, a, b, a]),
        np.float32([1, 2, 3, 99, 99]),
        action=np.linspace(-1, 1, 15, dtype=np.float32).reshape(5, 3),
        terminated=np.float32([0, 1, 0, 0, 0]),
        truncated=np.float32([0, 0, 0, 1, 0]),
    )
    assert (len(log), log.n_finished) == (3, 1)
    assert api.linear_td(log, lambda states: states).predict([a, b]) == pytest.approx([4, 2])


@pytest.mark.parametrize("ending", [None, "parquet", "ndjson"])
def test_rllibs_columns(api, ending, tmp_path):
    source = pl.DataFrame(
        [
            (907, 0, 1, 1.0, 1, False, False),
            (33, 0, 1, 3.0, 1, False, True),
            (907, 1, 0, 2.0, 2, True, False),
        ],
        ["eps_id", "obs", "actions", "rewards", "new_obs", "terminateds", "truncateds"],
        orient="row",
    )
    if ending:
        getattr(source, f"write_{ending}")(source := tmp_path / f"batch.{ending}")
    roles = {"episode": "eps_id", "state": "obs", "action": "actions", "reward": "rewards"}
    log = api.Episodes.from_table(
        source, **roles, next_state="new_obs", terminated="terminateds", truncated="truncateds"
    )
    assert api.adp(log).to_dict() == pytest.approx({0: 4, 1: 2, 2: 0})


@pytest.mark.parametrize(
    "column",
    [
        lambda rows: rows,
        lambda rows: list(np.float32(rows)),
        lambda rows: [list(row) for row in np.float32(rows)],
        lambda rows: object_array(np.array(rows)),
        lambda rows: pl.Series(rows),
        lambda rows: pl.DataFrame(rows, orient="row"),
        lambda rows: pytest.importorskip("pandas").Series(rows),
    ],
    ids=["lists", "arrays", "lists of float32", "objects", "polars", "polars frame", "pandas"],
)
def test_rllibs_vector_columns(column):
    obs, new_obs = column([[0.5, 0.0], [0.0, 0.5]]), column([[0.0, 0.5], [7.5, 7.5]])
    log = prl.Episodes.from_arrays(obs, [1, 2], next_state=new_obs, terminated=[False, True], episode=[907, 907])
    assert prl.linear_td(log, lambda states: states).weights == pytest.approx([6, 4])
    assert isinstance(log.states, np.ndarray)


@pytest.mark.parametrize("ending", ["parquet", "ndjson"])
def test_rllibs_vector_columns_in_a_file(ending, tmp_path):
    columns = {"obs": [[0.5, 0.0], [0.0, 0.5]], "new_obs": [[0.0, 0.5], [7.5, 7.5]], "reward": [1, 2], "done": [0, 1]}
    getattr(pl.DataFrame(columns), f"write_{ending}")(path := tmp_path / f"batch.{ending}")
    log = prl.Episodes.from_table(path, state="obs", next_state="new_obs", terminated="done")
    assert prl.linear_td(log, lambda states: states).weights == pytest.approx([6, 4])


@pytest.mark.parametrize("method", ["step", "reset"])
def test_a_table_is_refused_if_a_subclass_or_wrapper_changes_what_happens(method):
    gym = pytest.importorskip("gymnasium")
    lake, changed = gym.make("FrozenLake-v1").unwrapped, {method: lambda self, *args, **options: None}
    for env in (type("Windy", (type(lake),), changed)(), type("Windy", (gym.Wrapper,), changed)(lake)):
        with pytest.raises(ValueError, match="leaves out what"):
            prl.MDP.from_gymnasium(env)
    assert len(prl.MDP.from_gymnasium(type("Same", (type(lake),), {})()).states) == 16


@pytest.mark.parametrize("kind", ["nested", "text", "scalar box", "text and number", "box and number"])
def test_minari_and_record_make_the_same_states(kind, tmp_path, monkeypatch):
    gym, minari = pytest.importorskip("gymnasium"), pytest.importorskip("minari")
    number, text, box = gym.spaces.Discrete(3), gym.spaces.Text(3), gym.spaces.Box(0, 2, ())
    space, observe = {
        "nested": (gym.spaces.Tuple([number, gym.spaces.Tuple([number, number])]), lambda t: (t, (t, 0))),
        "text": (text, lambda t: f"s{t}"),
        "scalar box": (box, lambda t: np.array(t, np.float32)),
        "text and number": (gym.spaces.Tuple([text, number]), lambda t: (f"s{t}", t)),
        "box and number": (gym.spaces.Tuple([box, number]), lambda t: (np.array(t, np.float32), t)),
    }[kind]

    class Counting(gym.Env):
        observation_space, action_space = space, gym.spaces.Discrete(1)

        def reset(self, seed=None):
            self.t = 0
            return observe(0), {}

        def step(self, action):
            self.t += 1
            return observe(self.t), 1.0, self.t == 2, False, {}

    def by_part(observations):
        return (
            tuple(map(by_part, zip(*observations, strict=True)))
            if isinstance(observations[0], tuple)
            else list(observations)
        )

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    steps = {"actions": [0, 0], "rewards": [1.0, 1.0], "terminations": [False, True], "truncations": [False] * 2}
    episode = minari.data_collector.EpisodeBuffer(observations=by_part([observe(t) for t in range(3)]), **steps)
    with warnings.catch_warnings(action="ignore"):
        minari.create_dataset_from_buffers(
            "t-v0", [episode], observation_space=space, action_space=Counting.action_space
        )
    assert (
        prl.Episodes.from_minari("t-v0").to_frame().rows()
        == prl.record(Counting(), "uniform", episodes=1).to_frame().rows()
    )


def test_packed_observations_are_refused():
    packed = pl.DataFrame({"state": ["BCJNGGhAmwAAAAAAAAB1mwAAgIAFlZAAAAAAAAAAjBM="], "reward": [1.0]})
    with pytest.raises(ValueError, match="output_compress_columns"):
        prl.Episodes.from_table(packed, finished="all")
