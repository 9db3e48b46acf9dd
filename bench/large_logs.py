"""Rates and peak memory of `adp` on logs in Parquet files: loaded, scanned, and on a local Dask cluster.

    python bench/large_logs.py [--scale 1] [--states 1000] [--length 50] [--text-ids] [--repeats 3]

At scale 1 the log has 100M steps in 20 files, both grouped by episode and in order of time, and needs 2 GB in the
temporary folder. Dask's peak is the client's. The exit status is 1 if the scan in order of time misses its floor.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

import passiverl_fast as prl

N_FILES, STEPS_PER_FILE, UNDER_WAY = 20, 5_000_000, 5000
FLOOR, MOST_BYTES = 0.33, 1e9
ACTIONS, BRANCHING = 4, 5


def write_log(grouped, interleaved, steps_per_file, n_states, length, has_text_ids):
    """The same rows twice. In order of time, about `UNDER_WAY` episodes are open at once, across the files."""
    random = np.random.default_rng(0)
    state, action = np.divmod(np.repeat(np.arange(n_states * ACTIONS), BRANCHING + 1), ACTIONS)
    ends = np.tile(np.arange(BRANCHING + 1) == 0, n_states * ACTIONS)
    probability = np.where(ends, 1 / length, (1 - 1 / length) / BRANCHING)
    following, reward = random.integers(n_states, size=len(state)), random.normal(size=len(state))
    world = prl.MDP.from_transitions(state, action, following, probability, reward, ends)
    first_id, later = 0, []
    ids = pl.format("session-{}", pl.col("episode").hash()) if has_text_ids else pl.col("episode")
    for seed, (file, mixed_file) in enumerate(zip(grouped, interleaved, strict=True)):
        frame = prl.sample(world, "uniform", episodes=steps_per_file // length, seed=seed).to_frame()
        frame = frame.select(pl.col("episode") + first_id, "state", "action", "reward", "terminated")
        frame.with_columns(episode=ids).write_parquet(file)
        first_id = frame["episode"][-1] + 1
        frame = frame.with_columns(time=random.exponential(UNDER_WAY, len(frame)))
        frame = frame.with_columns(pl.col("time").cum_sum().over("episode") + length * pl.col("episode"))
        frame = pl.concat([*later, frame]).sort("time")
        is_due = pl.col("time") < (np.inf if file == grouped[-1] else length * first_id)
        frame.filter(is_due).drop("time").with_columns(episode=ids).write_parquet(mixed_file)
        later = [frame.filter(~is_due)]


def timed(open_log, repeats):
    """The best times from opening the log to ADP's values, and of one further pass."""
    first, further = [], []
    for _ in range(repeats):
        start = time.perf_counter()
        log = open_log()
        values = prl.adp(log, gamma=0.99).values
        middle = time.perf_counter()
        prl.direct_utility(log, gamma=0.99)
        first.append(middle - start)
        further.append(time.perf_counter() - middle)
        steps = log.n_steps
        del log
    return steps, min(first), min(further), values


def measure(route, files, repeats):
    if route == "Dask":
        import dask.dataframe as dd
        from distributed import Client

        with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
            found = timed(lambda: prl.scan(dd.read_parquet(files)), repeats)
    else:
        found = timed(lambda: (prl.scan if route == "scan" else prl.Episodes.from_table)(files), repeats)
    return *found, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def in_new_process(function, *args):
    """So that each peak of memory is that of one route."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the steps in each file")
    parser.add_argument("--states", type=int, default=1000)
    parser.add_argument("--length", type=int, default=50, help="the mean steps of an episode")
    parser.add_argument("--text-ids", action="store_true")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        grouped, mixed = ([str(Path(folder, f"{name}-{n}.parquet")) for n in range(N_FILES)] for name in "gm")
        steps_per_file = round(STEPS_PER_FILE * options.scale)
        in_new_process(write_log, grouped, mixed, steps_per_file, options.states, options.length, options.text_ids)
        print(f"{'':24}{'steps':>13}{'M steps/s':>11}{'further pass':>14}{'peak MB':>9}")

        def report(route, order, files):
            steps, first, further, values, peak = in_new_process(measure, route, files, options.repeats)
            rates = f"{steps / first / 1e6:11.1f}{steps / further / 1e6:14.1f}"
            print(f"{route + ', ' + order:24}{steps:13,}{rates}{peak / 1e6:9.0f}", flush=True)
            return first, values, peak

        _, loaded, _ = report("from_table", "grouped", grouped[:4])
        np.testing.assert_allclose(report("Dask", "grouped", grouped[:4])[1], loaded, atol=2e-6)
        grouped_seconds, expected, _ = report("scan", "grouped", grouped)
        seconds, values, peak = report("scan", "in order of time", mixed)
        np.testing.assert_allclose(values, expected, atol=2e-6)
    print(f"In order of time, {grouped_seconds / seconds:.2f} of the grouped rate; the floor is {FLOOR}.")
    return int(grouped_seconds / seconds < FLOOR or peak > MOST_BYTES)


if __name__ == "__main__":
    sys.exit(main())
