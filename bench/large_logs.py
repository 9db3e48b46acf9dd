"""Rates and peak memory of `adp` on logs in Parquet files: loaded, scanned, and on a local Dask cluster.

    python bench/large_logs.py [--scale 1] [--states 1000] [--repeats 3] [--only scan]

At scale 1 the log has 200M steps in 40 files, and needs 2 GB in the temporary folder. Dask's peak is the client's.
"""

import argparse
import logging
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

N_FILES, STEPS_PER_FILE, MEAN_LENGTH = 40, 5_000_000, 50
ACTIONS, BRANCHING = 4, 5


def write_log(files, steps_per_file, n_states):
    """Episodes cross the files' boundaries, and the last one is cut off."""
    random = np.random.default_rng(0)
    state, action = np.divmod(np.repeat(np.arange(n_states * ACTIONS), BRANCHING + 1), ACTIONS)
    ends = np.tile(np.arange(BRANCHING + 1) == 0, n_states * ACTIONS)
    probability = np.where(ends, 1 / MEAN_LENGTH, (1 - 1 / MEAN_LENGTH) / BRANCHING)
    following, reward = random.integers(n_states, size=len(state)), random.normal(size=len(state))
    world = prl.MDP.from_transitions(state, action, following, probability, reward, ends)
    first_id = 0
    for seed, file in enumerate(files):
        log = prl.sample(world, "uniform", episodes=int(1.02 * steps_per_file / MEAN_LENGTH) + 200, seed=seed)
        frame = log.to_frame().head(steps_per_file)
        frame = frame.select(pl.col("episode") + first_id, "state", "action", "reward", "terminated")
        frame.write_parquet(file)
        first_id = frame["episode"][-1] + frame["terminated"][-1]


def timed(open_log, repeats):
    """The best time from opening the log to its values."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        values = prl.adp(open_log(), gamma=0.99).values
        seconds.append(time.perf_counter() - start)
    return min(seconds), values


def measure(route, files, repeats):
    if route == "dask":
        import dask.dataframe as dd
        from distributed import Client

        logging.getLogger("distributed.shuffle").setLevel(logging.ERROR)
        with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
            seconds, values = timed(lambda: prl.scan(dd.read_parquet(files)), repeats)
    else:
        seconds, values = timed(lambda: (prl.scan if route == "scan" else prl.Episodes.from_table)(files), repeats)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return seconds, peak, values


def in_new_process(function, *args):
    """So that each peak of memory is that of one route."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the steps in each file")
    parser.add_argument("--states", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", choices=["scan", "dask"], help="the one route to set against loading")
    options = parser.parse_args()
    steps_per_file = max(1, round(STEPS_PER_FILE * options.scale))
    runs = [("from_table", N_FILES // 10), ("scan", N_FILES // 10), ("scan", N_FILES), ("dask", N_FILES // 10)]
    runs = [(route, n_files) for route, n_files in runs if options.only in (None, route) or route == "from_table"]

    with tempfile.TemporaryDirectory() as folder:
        files = [str(Path(folder, f"part-{number}.parquet")) for number in range(max(n for _, n in runs))]
        in_new_process(write_log, files, steps_per_file, options.states)
        print(f"{'route':<12}{'steps':>13}{'seconds':>9}{'M steps/s':>11}{'of loaded':>11}{'peak MB':>9}")
        for route, n_files in runs:
            seconds, peak, values = in_new_process(measure, route, files[:n_files], options.repeats)
            steps = n_files * steps_per_file
            if route == "from_table":
                loaded_files, loaded_rate, loaded_values = n_files, steps / seconds, values
            if n_files == loaded_files:
                np.testing.assert_allclose(values, loaded_values, atol=2e-6)
            rate, megabytes = steps / seconds, peak / 1e6
            print(f"{route:<12}{steps:13,}{seconds:9.2f}{rate / 1e6:11.1f}{rate / loaded_rate:11.0%}{megabytes:9.0f}")


if __name__ == "__main__":
    main()
