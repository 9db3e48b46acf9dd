"""Times the public calls through each way in, and on awkward shapes, in nanoseconds a row."""

import argparse
import subprocess
import sys
import tempfile
import time
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import passiverl_fast as prl
import workloads
from race import model_of


def ways_in(log, folder):
    state, reward, ended = log.state, log.reward, log.terminated
    texts = np.char.add("page-", np.arange(log.n_states).astype(str))
    frame = pl.DataFrame({name: getattr(log, name) for name in ("episode", "reward", "terminated")})
    frame = frame.with_columns(state=pl.Series(texts)[state], a=state // 32, b=state % 32, time=np.arange(len(state)))
    shuffled = frame.sample(fraction=1, shuffle=True, seed=0)
    frame.write_csv(csv := Path(folder, "log.csv"))
    frame.write_parquet(parquet := Path(folder, "log.parquet"))

    for name, make in {
        "int64": lambda: (state, reward),
        "int16 and float32": lambda: (state.astype(np.uint16), reward.astype(np.float32)),
        "float states": lambda: (state * 1.0, reward),
        "hashed 64-bit labels": lambda: (state.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15), reward),
        "lists": lambda: (state.tolist(), reward.tolist()),
        "NumPy text": lambda: (texts[state], reward),
        "list of text": lambda: (texts.astype(object)[state].tolist(), reward),
        "list of tuples": lambda: (frame.select("a", "b").rows(), reward),
        "two integer columns": lambda: (frame.select("a", "b").to_numpy(), reward),
        "Polars series": lambda: (frame["state"], frame["reward"]),
        "pandas series": lambda: (frame["state"].to_pandas(), frame["reward"].to_pandas()),
    }.items():
        yield f"from_arrays: {name}", make, lambda given: prl.Episodes.from_arrays(*given, terminated=ended)
    for name, make, roles in (
        ("Polars", lambda: frame, {}),
        ("pandas", frame.to_pandas, {}),
        ("Arrow", frame.to_arrow, {}),
        ("two columns", lambda: frame, {"state": ["a", "b"]}),
        ("shuffled, with order", lambda: shuffled, {"order": "time"}),
        ("elapsed", lambda: frame, {"reward": prl.elapsed("time", until=len(state))}),
        ("CSV", lambda: csv, {}),
        ("Parquet", lambda: parquet, {}),
    ):
        yield f"from_table: {name}", make, lambda source, roles=roles: prl.Episodes.from_table(source, **roles)
    command = [sys.executable, "-m", "passiverl_fast", "estimate", parquet]
    yield "passiverl estimate", lambda: command, lambda words: subprocess.run(words, check=True, capture_output=True)


def shapes(log):
    n, rng = len(log.state), np.random.default_rng(0)
    hub = np.where(np.arange(n) % 2, rng.integers(1, 1_000_001, size=n), 0)
    for shape, state, options in (
        ("sessions", log.state, {"terminated": log.terminated}),
        ("one episode", log.state, {"finished": "all"}),
        ("one-step episodes", log.state, {"terminated": np.ones(n, bool)}),
        ("a million successors", hub, {"terminated": log.terminated}),
        (
            "mostly cut off",
            log.state,
            {"truncated": log.terminated, "terminated": log.terminated & (log.episode % 10 == 0)},
        ),
    ):

        def build(state=state, options=options):
            return prl.Episodes.from_arrays(state, log.reward, action=log.action, **options)

        yield f"{shape}: from_arrays", lambda build=build: build, lambda build: build()
        for name, call in {
            "td": lambda log: prl.td(log, alpha=prl.harmonic(60), gamma=0.99),
            "direct_utility": lambda log: prl.direct_utility(log, gamma=0.99),
            "first visit": lambda log: prl.direct_utility(log, gamma=0.99, first_visit=True),
            "adp": prl.adp,
            "q_learning": lambda log: prl.q_learning(log, alpha=0.1, gamma=0.9),
            "to_frame": prl.Episodes.to_frame,
            "td_errors": lambda log: prl.td_errors(log, prl.td(log, alpha=0.1)),
            "interval": lambda log: prl.interval(log, prl.adp(log, gamma=0.99)),
            "compare": lambda log: prl.compare(log, gamma=0.99),
        }.items():
            yield f"{shape}: {name}", build, call


def help_desk(n):
    """Tickets with text ids and dates, in order of time. About a sixth are open."""
    rng = np.random.default_rng(0)
    ticket = np.arange(n) // 8
    minutes = (
        rng.integers(700_000, size=n // 8 + 1)[ticket]
        + rng.exponential(20_000, (n // 8 + 1, 8)).cumsum(axis=1).ravel()[:n]
    )
    frame = pl.DataFrame({"ticket": ticket, "status": rng.integers(40, size=n), "action": rng.integers(3, size=n)})
    frame = frame.with_columns(
        episode=pl.format("T-{}", "ticket"),
        state=pl.when(pl.int_range(n) % 8 == 7).then(pl.lit("closed")).otherwise(pl.format("queue {}", "status")),
        time=np.datetime64("2023-01-01T00:00", "ms") + (60_000 * minutes).astype("m8[ms]"),
        reward=rng.exponential(size=n),
        team=pl.format("team {}", pl.col("ticket") % 5),
        n=1 + pl.col("ticket") % 4,
    )
    return frame.filter(pl.col("time") < date(2024, 7, 1)).sort("time")


def features(n, folder):
    frame, load = help_desk(n), partial(prl.Episodes.from_table, finished=["closed"])
    frame.write_csv(csv := Path(folder, "tickets.csv"))
    frame.write_parquet(parquet := Path(folder, "tickets.parquet"))
    paths = frame.group_by("episode").agg(pl.col("state").str.join(" > "), pl.col("n").first())
    timed, even = {"time": "time", "until": "2024-07-01"}, {"time": 1}
    waits = {"reward": prl.elapsed("time", until="2024-07-01")}
    columns = {name: frame[name].to_numpy() for name in ("state", "reward", "episode", "time")}
    calls = {
        "time, arrays": lambda: prl.Episodes.from_arrays(**columns, until="2024-07-01", finished=["closed"]),
        "time, frame": lambda: load(frame, **timed),
        "time, CSV": lambda: load(csv, **timed),
        "time in months": lambda: load(frame, **timed, unit="months"),
        "count": lambda: load(frame, **even, count="n"),
        "by": lambda: load(frame, **even, by="team"),
        "by, with two columns": lambda: load(frame, **even, by="team", state=["state", "action"]),
        "from_paths": lambda: prl.Episodes.from_paths(paths, path="state", endings={"won": "n"}, reward={"won": 1}),
        "scan and adp": lambda: prl.adp(prl.scan(parquet, finished=["closed"], **waits)),
        "scan and compare": lambda: prl.compare(prl.scan(parquet, finished=["closed"], **even)),
    }
    for name, call in calls.items():
        yield f"tickets: {name}", lambda call=call: call, lambda call: call()
    policy = {state: {0: 0.5, 1: 0.25, 2: 0.25} for state in frame["state"].unique()}
    for name, roles, call in (
        ("compare", even, prl.compare),
        ("compare, open waits", waits, prl.compare),
        ("compare, weighted", even | {"weight": "n"}, prl.compare),
        ("compare, horizon in steps", even, partial(prl.compare, horizon=4)),
        ("compare, horizon in time", timed, partial(prl.compare, horizon=30)),
        ("compare, policy", even, partial(prl.compare, policy=policy)),
        ("explain", waits, prl.explain),
        ("predict", waits, prl.predict),
        ("improve", even, prl.improve),
    ):
        yield f"tickets: {name}", partial(load, frame, **roles), call
    for name in ("estimate", "explain", "predict", "improve"):
        words = [
            sys.executable,
            "-m",
            "passiverl_fast",
            name,
            csv,
            "--finished=closed",
            "--time=time",
            "--until=2024-07-01",
        ]
        yield f"tickets: passiverl {name}", words.copy, partial(subprocess.run, check=True, capture_output=True)


def models(n):
    table = workloads.garnet(max(1, n // 50))
    mdp, order = model_of(table), np.random.default_rng(0).permutation(len(table.state))
    actions = np.arange(table.n_states) % 5
    yield "from_transitions: sorted", lambda: table, model_of
    yield "from_transitions: shuffled", lambda: [c[order] for c in table[:5]], lambda c: prl.MDP.from_transitions(*c)
    yield "model: to_frame", lambda: mdp, prl.MDP.to_frame
    yield "MDP.from_table", mdp.to_frame, prl.MDP.from_table
    for name, make in {
        "array": lambda: actions,
        "dict": lambda: dict(enumerate(actions.tolist())),
        "dict of dicts": lambda: {s: {0: 0.5, 1: 0.5} for s in range(table.n_states)},
        "probabilities": lambda: np.full((table.n_states, 5), 0.2),
    }.items():
        yield f"evaluate: {name}", make, lambda policy: prl.evaluate(mdp, policy, gamma=0.9)
    yield "dict(policy)", lambda: prl.value_iteration(mdp, gamma=0.5).policy, dict
    yield "sample: one episode", lambda: mdp, lambda m: prl.sample(m, actions, episodes=1, max_steps=n)
    yield "sample: one-step episodes", lambda: mdp, lambda m: prl.sample(m, actions, episodes=n, max_steps=1)


def best_time(make, call, rounds):
    times = []
    while len(times) < rounds and sum(times) < 0.5:
        given = make()
        start = time.perf_counter()
        call(given)
        times.append(time.perf_counter() - start)
    return min(times)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="run only the rows whose names hold one of these")
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 100_000, 5_000_000])
    given, rows = parser.parse_args(), {}
    for n in given.rows:
        log = workloads.clickstream(n, 1000)
        with tempfile.TemporaryDirectory() as folder:
            for part in (ways_in(log, folder), shapes(log), features(n, folder), models(n)):
                for name, make, call in part:
                    if not given.only or any(word in name for word in given.only):
                        seconds = best_time(make, call, 2 if n > 10**6 else 5)
                        cell = f"{1e6 * seconds:,.0f} µs" if n < 1000 else f"{1e9 * seconds / n:,.1f} ns"
                        rows.setdefault(name, []).append(cell)
    print(f"{'rows':42}" + "".join(f"{n:>14,}" for n in given.rows))
    for name, cells in rows.items():
        print(f"{name:42}" + "".join(f"{cell:>14}" for cell in cells))
