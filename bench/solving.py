"""The solver, against QuantEcon, MDPSolver, SciPy and Storm."""

import os
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np

import passiverl_fast as prl
import peers
import workloads
from race import fresh, model_of, ready

TOL = 1e-6


def close(ours, theirs):
    """The rivals' tolerances are not all strict bounds, so allow them a wide margin."""
    return ours.error_bound <= TOL and abs(ours.values - theirs).max() < 1000 * TOL


def rivals_for(table, gamma, methods):
    """`methods` is a short list for each family, as neither peer can be stopped in a method that does not suit it."""
    solvers = {"QuantEcon": peers.quantecon, "MDPSolver": peers.mdpsolver}
    return {name: partial(solvers[name.split()[0]], table, gamma, TOL, name.split()[1]) for name in methods.split(", ")}


def optimise(race, name, floor, table, gamma, methods, rounds=None):
    ours = fresh(partial(model_of, table), partial(prl.value_iteration, gamma=gamma, tol=TOL))
    return race.run(name, floor, ours, rivals_for(table, gamma, methods), close, rounds)


def families(race):
    ratios = []
    for family, make, gamma, methods, floor in (
        (
            "garnet",
            lambda: workloads.garnet(race.size(100_000), seed=race.seed),
            0.99,
            "QuantEcon mpi, MDPSolver mpi, MDPSolver vi",
            2,
        ),
        (
            "slippery grid",
            lambda: workloads.slippery_grid(race.size(300, 2), seed=race.seed),
            0.999,
            "QuantEcon mpi, QuantEcon vi, MDPSolver mpi, MDPSolver vi",
            6,
        ),
        ("tandem queue", lambda: workloads.tandem_queue(race.size(200, 2)), 0.9999, "QuantEcon pi", 1.5),
    ):
        if race.wants(name := f"value_iteration: {family}"):
            ratios.append(optimise(race, name, 3, make(), gamma, methods))
        if race.wants(name := f"evaluate: {family}"):
            table = make()
            best = (
                prl.value_iteration(model_of(table), gamma=gamma, tol=TOL).to_frame()["action"].fill_null(0).to_numpy()
            )
            ours = fresh(partial(model_of, table), partial(prl.evaluate, policy=best, gamma=gamma, tol=TOL))
            solvers = ("bicgstab",) if family == "garnet" else ("lu", "bicgstab")  # LU fills in on garnet
            race.run(
                name,
                floor,
                ours,
                {f"SciPy {s}": partial(peers.scipy_evaluate, table, best, gamma, TOL, s) for s in solvers},
                close,
            )
    if len(ratios) == 3:
        race.report("value_iteration: geometric mean", 4, geometric_mean(ratios))


def tiny(race):
    if not race.wants(name := "value_iteration: tiny"):
        return
    table = workloads.slippery_grid(4, pits=0.1, seed=race.seed)

    def hundredfold(set_up):
        calls = [set_up() for _ in range(100)]
        return lambda: [call() for call in calls][-1]

    ours = fresh(partial(model_of, table), partial(prl.value_iteration, gamma=0.99, tol=TOL))
    rivals = rivals_for(table, 0.99, "QuantEcon vi, QuantEcon pi, QuantEcon mpi")
    race.run(
        f"{name}, 100 models",
        10,
        partial(hundredfold, ours),
        {who: partial(hundredfold, r) for who, r in rivals.items()},
        close,
    )


def untuned(race):
    for family, make, gamma, methods in (
        (
            "inventory",
            lambda: workloads.inventory(race.size(1000), seed=race.seed),
            0.999,
            "QuantEcon pi, QuantEcon mpi, MDPSolver mpi",
        ),
        ("million states", lambda: workloads.garnet(race.size(1_000_000), 3, 5, race.seed), 0.99, "QuantEcon mpi"),
        ("dense", lambda: workloads.dense(race.size(1500, 2), seed=race.seed), 0.999, "QuantEcon mpi, MDPSolver mpi"),
        ("deep chain", lambda: workloads.deep_chain(race.size(1_000_000), race.seed), 1 - 1e-7, "QuantEcon pi"),
    ):
        if race.wants(name := f"other models: {family}"):
            optimise(race, name, None, make(), gamma, methods, rounds=2)


def undiscounted(race):
    paths = sorted(Path(os.environ["PASSIVERL_DATA"], "qvbs").glob("*.npz")) if "PASSIVERL_DATA" in os.environ else []
    if not paths and race.wants("gamma 1"):
        print("gamma 1: skipped, as PASSIVERL_DATA does not name a folder with the benchmark models")
    ratios = {path.stem: _against_storm(race, path) for path in paths if race.wants(f"gamma 1: {path.stem}")}
    large = [ratio for name, ratio in ratios.items() if not name.startswith("haddad")]
    if len(large) > 10:
        race.report("gamma 1: geometric mean, without haddad", 2, geometric_mean(large))


def _against_storm(race, path):
    data = dict(np.load(path))
    columns = [data[name] for name in workloads.Table._fields[:5]]
    table = workloads.Table(*columns, int(max(columns[0].max(), columns[2].max())) + 1)
    start, reference = int(data["start"]), float(data["reference"])

    def agrees(ours, theirs):
        return abs(ours[start] - reference) <= ours.error_bound + 1e-9 * abs(reference) and np.isclose(
            theirs, reference, 1e-5, 1e-9
        )

    methods = zip(("Storm, sound", "Storm, optimistic"), peers.storm_sound(table, start, data.get("goal")), strict=True)
    ours = fresh(partial(model_of, table), prl.value_iteration)
    return race.run(f"gamma 1: {path.stem}", 0.8, ours, {name: ready(method) for name, method in methods}, agrees)


def economics(race):
    ratios = []
    for family, make, gamma, methods in (
        ("savings", lambda: workloads.savings(race.size(300, 2)), 0.96, "mpi pi"),
        ("job search", lambda: workloads.job_search(race.size(500, 2)), 0.99, "mpi pi dense-mpi dense-pi"),
        ("car rental", lambda: workloads.car_rental(race.size(20, 4)), 0.9, "mpi pi dense-mpi dense-pi"),
    ):
        if race.wants(name := f"economics: {family}"):
            table = make()
            ours = fresh(partial(model_of, table), partial(prl.value_iteration, gamma=gamma, tol=TOL))
            rivals = {
                f"QuantEcon {method}": ready(
                    peers.quantecon(table, gamma, TOL, method.split("-")[-1], "dense" in method)
                )
                for method in methods.split()
            }
            ratios.append(race.run(name, 1, ours, rivals, close))
    if len(ratios) == 3:
        race.report("economics: geometric mean", 2, geometric_mean(ratios))


def open_grid(race):
    if not race.wants(name := "open grid at gamma 1"):
        return
    side = race.size(200, 2)
    build = partial(prl.worlds.grid, "\n".join([". " * (side - 1) + "+1", *[". " * side] * (side - 1)]))
    sweeps = {"our own sweeps": fresh(build, partial(prl.value_iteration, sweeps=4 * side))}
    race.run(
        name, 1, fresh(build, prl.value_iteration), sweeps, lambda a, b: np.allclose(a.values, b.values, atol=1e-4)
    )
