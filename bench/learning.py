"""Sampling, the learners and files, against Numba, SciPy and Polars."""

import tempfile
from functools import partial
from pathlib import Path

import numba
import numpy as np
import polars as pl

import baselines
import passiverl_fast as prl
import workloads
from race import fresh, log_of, model_of, ready

GAMMA = 0.99


def same_values(ours, theirs, tolerance=1e-9):
    known = ~np.isnan(ours.values)
    theirs = theirs[np.asarray(ours.states)]
    return np.allclose(ours.values[known], np.nan_to_num(theirs[known], neginf=0), rtol=tolerance, atol=tolerance)


def sampling(race):
    steps, parts = race.size(20_000_000), numba.get_num_threads()
    for name, floor, make, max_steps in (
        ("garnet 1k", 8, partial(workloads.garnet, 1000), 100),
        ("garnet 1M", 7, partial(workloads.garnet, race.size(1_000_000)), 100),
        ("slippery grid", 5, partial(workloads.slippery_grid, race.size(300, 2)), 1000),
    ):
        if race.wants(name := f"sample: {name}"):
            _sample(race, name, floor, make(seed=race.seed), steps, max_steps, parts)


def _sample(race, name, floor, table, steps, max_steps, parts):
    policy = np.random.default_rng(race.seed).integers(table.action.max() + 1, size=table.n_states)
    draw = partial(prl.sample, policy=policy, seed=race.seed, max_steps=max_steps)
    episodes = int(steps * 2000 / draw(model_of(table), episodes=2000).n_steps) // parts * parts
    chain, starts = baselines.chain(table, policy), np.unique(table.state)

    def agrees(ours, theirs):
        taken = theirs[4][:, -1]
        their_mean = sum(rewards[:n].sum() for rewards, n in zip(theirs[2], taken, strict=True)) / taken.sum()
        our_mean = ours[: episodes // 4].to_frame()["reward"].mean()
        return abs(ours.n_steps / taken.sum() - 1) < 0.1 and abs(our_mean - their_mean) < 20 / np.sqrt(steps)

    rival = ready(baselines.sample, *chain, starts, episodes, max_steps, int(1.2 * steps / parts), parts)
    race.run(name, floor, fresh(partial(model_of, table), partial(draw, episodes=episodes)), {"Numba": rival}, agrees)


def estimators(race):
    for label, n_states, floors in (("1k", 1000, (1.3, 3, 8, 5)), ("1M", race.size(1_000_000), (1.5, 3, 5, 2))):
        works = ("td", "direct_utility", "estimate_model", "from_arrays and adp", "td(lam=0.8)", "q_learning on a log")
        names = [f"{work}: {label} states" for work in works]
        if any(map(race.wants, names)):
            log = workloads.clickstream(race.size(20_000_000), n_states, seed=race.seed)
            for name, floor, entry in zip(names, (*floors, 1, 1), _estimators(log), strict=True):
                if race.wants(name):
                    race.run(name, floor, *entry)


def _estimators(log):
    state, reward, following, ended, n = log.state, log.reward, log.next_state, log.terminated, log.n_states
    on_log = partial(fresh, partial(log_of, log))
    frame = pl.DataFrame({name: getattr(log, name) for name in log._fields[1:6]})

    def same_counts(ours, theirs):
        mine = ours.to_frame()
        if isinstance(theirs, pl.DataFrame):
            return (mine["count"] == theirs["len"]).all() and np.allclose(mine["reward"], theirs["reward"])
        return np.isclose(theirs.sum(), mine["count"].sum() + 1j * (mine["count"] * mine["reward"]).sum())

    yield (
        on_log(partial(prl.td, alpha=0.05, gamma=GAMMA)),
        {"Numba": ready(baselines.td, state, reward, following, ended, n, GAMMA, 0.05)},
        same_values,
    )
    yield (
        on_log(partial(prl.direct_utility, gamma=GAMMA)),
        {"Numba": ready(baselines.direct_utility, state, reward, ended, n, GAMMA)},
        same_values,
    )
    yield (
        on_log(prl.estimate_model),
        {"Polars": ready(baselines.count_polars, frame), "SciPy": ready(baselines.count_scipy, log)},
        same_counts,
    )
    yield (
        ready(lambda: prl.adp(log_of(log), gamma=GAMMA)),
        {"SciPy": ready(baselines.adp_scipy, log, GAMMA)},
        partial(same_values, tolerance=1e-4),
    )
    yield (
        on_log(partial(prl.td, alpha=0.01, gamma=GAMMA, lam=0.8)),
        {"Numba": ready(baselines.td_lambda, state, reward, following, ended, n, GAMMA, 0.8, 0.01)},
        same_values,
    )
    yield (
        on_log(partial(prl.q_learning, alpha=0.05, gamma=GAMMA)),
        {"Numba": ready(baselines.q_from_log, state, log.action, reward, following, ended, n, 4, GAMMA, 0.05)},
        lambda ours, q: same_values(ours, q.max(axis=1)),
    )


def intervals(race):
    def agrees(ours, theirs):
        """ADP's errors rest on a few random groups of episodes, so they agree only on the whole."""
        direct, adp, direct_error, adp_error = (column[ours["state"].to_numpy()] for column in theirs)
        common = ours["episodes"].to_numpy() >= 100
        for name, values, errors, slack in (("direct", direct, direct_error, 0.15), ("adp", adp, adp_error, 0.4)):
            width = (ours[f"{name}_high"] - ours[f"{name}_low"]).to_numpy()
            if not np.allclose(ours[name].to_numpy()[common], values[common], atol=1e-4):
                return False
            if not abs(np.median(width[common] / (3.92 * errors[common])) - 1) < slack:
                return False
        return True

    for steps, states in (("100k", "1k"), ("5M", "1k"), ("20M", "1k"), ("5M", "100k")):
        if race.wants(name := f"from_arrays and compare: {steps} over {states}"):
            n_steps, n_states = (int(size.replace("k", "000").replace("M", "000000")) for size in (steps, states))
            log = workloads.clickstream(race.size(n_steps), n_states, seed=race.seed)
            ours = ready(lambda log: prl.compare(log_of(log), gamma=GAMMA), log)
            race.run(name, 2, ours, {"Numba and SciPy": ready(baselines.intervals, log, GAMMA)}, agrees)


def questions(race):
    """The other questions about a log, against our own plain `compare`."""
    for n_states in (50, 1000):
        log = workloads.clickstream(race.size(1_000_000), n_states, seed=race.seed)
        plain = fresh(partial(log_of, log), prl.compare)
        for question, (floor, build, ask) in _questions(log, np.random.default_rng(race.seed)).items():
            if race.wants(name := f"{question}: {n_states} states"):
                race.run(name, floor, fresh(build, ask), {"plain compare": plain}, lambda ours, _: len(ours) > 0)


def _questions(log, random):
    def built(**more):
        columns = {"action": log.action, "terminated": log.terminated, "episode": log.episode}
        return partial(prl.Episodes.from_arrays, log.state, log.reward, **columns | more)

    time = np.cumsum(random.exponential(size=len(log.state)))
    n_episodes, n_actions = log.episode.max() + 1, log.action.max() + 1
    policy = random.dirichlet(np.full(n_actions, 50), log.n_states)
    grouped = {name: getattr(log, name) for name in ("episode", "state", "action", "reward", "terminated")}
    grouped["group"] = random.integers(0, 4, n_episodes)[log.episode]
    cut_off = built(terminated=log.terminated & (random.random(len(log.state)) < 0.7))
    return {
        "policy": (0.2, built(), partial(prl.compare, policy=policy)),
        "by": (0.2, partial(prl.Episodes.from_table, pl.DataFrame(grouped), by="group"), prl.compare),
        "explain": (0.2, built(), prl.explain),
        "predict": (0.2, cut_off, prl.predict),
        "count": (0.2, built(count=random.integers(1, 100, n_episodes)[log.episode]), prl.compare),
        "horizon in steps": (0.2, built(), partial(prl.compare, horizon=12)),
        "horizon in time": (0.05, built(time=time), partial(prl.compare, horizon=12)),
    }


def acting(race):
    if not race.wants(name := "q_learning by acting"):
        return
    table, episodes = workloads.slippery_grid(20, seed=race.seed), race.size(300_000)
    live = np.unique(table.state)
    row_of = np.full(table.n_states, -1)
    row_of[live] = np.arange(len(live))
    arrays = [column.reshape(-1, 4, 3) for column in (table.next_state, table.probability, table.reward)]
    race.run(
        name,
        1,
        fresh(
            partial(model_of, table),
            partial(prl.q_learning, alpha=0.05, gamma=GAMMA, episodes=episodes, max_steps=200, seed=race.seed),
        ),
        {"Numba": ready(baselines.q_by_acting, *arrays, row_of, live, GAMMA, 0.05, 0.1, episodes, 200)},
        lambda ours, q: abs(ours.values[live] - q.max(axis=1)).mean() < 0.1,
    )


def linear(race):
    if not race.wants(name := "linear_td: 32 features"):
        return
    log = workloads.clickstream(race.size(5_000_000), 1000, seed=race.seed)
    features = np.random.default_rng(race.seed).normal(size=(log.n_states, 32))
    ours = partial(prl.linear_td, features=lambda x: features[x[:, 0].astype(int)], gamma=GAMMA, lam=0.8, alpha=1e-4)
    rival = ready(
        baselines.linear_td, features, log.state, log.reward, log.next_state, log.terminated, GAMMA, 0.8, 1e-4
    )
    race.run(name, None, fresh(partial(log_of, log), ours), {"Numba": rival}, lambda a, b: np.allclose(a.weights, b))


def curves(race):
    if not race.wants(name := "learning_curves"):
        return
    alphas, runs = np.linspace(0.02, 0.6, 16), race.size(2000)
    build = partial(prl.worlds.random_walk, 19, left=-1.0)
    table = workloads.Table(*build().to_frame().select(workloads.Table._fields[:5]).to_dict().values(), 21)
    chain = baselines.chain(workloads.Table(*map(np.asarray, table[:5]), 21), np.zeros(21, int))
    ours = partial(
        prl.learning_curves, learners={a: {"alpha": a} for a in alphas}, episodes=100, runs=runs, seed=race.seed
    )
    race.run(
        name,
        5,
        fresh(build, ours),
        {
            "Numba": ready(
                baselines.td_curves, *chain[:4], 10, np.r_[0, np.arange(-9, 10) / 10, 0], 1.0, alphas, 100, runs
            )
        },
        lambda mine, theirs: abs(np.array(list(mine.error.values())).T - theirs).max() < 1.5 / np.sqrt(runs),
    )


def files(race):
    names = ("from_table and adp: CSV", "from_table and adp: Parquet")
    if not any(map(race.wants, names)):
        return
    log = workloads.clickstream(race.size(10_000_000), 1000, seed=race.seed)
    texts = {"state": "page-{}", "next_state": "page-{}", "action": "link-{}"}
    frame = pl.DataFrame({name: getattr(log, name) for name in log._fields[:6]})
    frame = frame.with_columns(pl.format(text, name).alias(name) for name, text in texts.items())
    expected = {f"page-{state}": value for state, value in prl.adp(log_of(log)).to_dict().items()}
    categories = dict.fromkeys(texts, pl.Categorical)

    def agrees(ours, read):
        return len(read) == len(frame) and np.allclose(ours.values, [expected[state] for state in ours.states])

    with tempfile.TemporaryDirectory() as folder:
        frame.write_csv(csv := Path(folder, "log.csv"))
        frame.write_parquet(parquet := Path(folder, "log.parquet"))
        readers = (
            ready(pl.read_csv, csv, schema_overrides=categories),
            ready(lambda: pl.scan_parquet(parquet).cast(categories).collect()),
        )
        for name, floor, path, reader in zip(names, (0.5, 0.4), (csv, parquet), readers, strict=True):
            if race.wants(name):
                ours = ready(lambda path: prl.adp(prl.Episodes.from_table(path)), path)
                race.run(name, floor, ours, {"Polars only reading": reader}, agrees)
