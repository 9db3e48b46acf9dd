"""The layers, what the reference may call, and the threads and memory that a call may use."""

import ast
import inspect
import pickle
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import passiverl_fast as prl
from passiverl_fast import reference
from passiverl_fast._errors import InputError
from passiverl_fast._kernels import _native, building, machine
from passiverl_fast._kernels.protocol import Kernels

PACKAGE = Path(prl.__file__).parent
MODULES = {path.relative_to(PACKAGE): ast.parse(path.read_text(encoding="utf-8")) for path in PACKAGE.rglob("*.py")}
LAYERS = [
    *("_kernels", "_errors", "_checks", "_io", "_labels", "_model", "_log", "_chain", "_estimators", "_inference"),
    *("_present", "_api", "worlds", "aima", "__init__", "reference", "_cli", "__main__"),
]
COMPILED = [name for name in vars(_native) if not name.startswith("_")]
KERNELS = [name for name in vars(Kernels) if not name.startswith("_")]


def layers_imported(path, node):
    if node.level < len(path.parts):  # within its own package, or of another library
        return []
    return (
        [node.module.split(".")[0]] if node.module else [a.name if a.name in LAYERS else "__init__" for a in node.names]
    )


def test_imports_run_down_the_layers():
    found = {
        (path.parts[0].removesuffix(".py"), layer)
        for path, tree in MODULES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom)
        for layer in layers_imported(path, node)
    }
    assert ("_chain", "_log") in found
    assert [pair for pair in found if LAYERS.index(pair[1]) > LAYERS.index(pair[0])] == []


def test_no_module_reads_the_private_attributes_of_another():
    of_libraries = {"_replace", "_meta", "_exit"}  # a named tuple's, the schema of a Dask frame, and os's
    for path, tree in MODULES.items():
        nodes = list(ast.walk(tree))
        own = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
        own |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
        own |= {
            node.attr for node in attributes if isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self"
        }
        private = {node.attr for node in attributes if node.attr.startswith("_") and not node.attr.endswith("__")}
        assert private - own - of_libraries == set(), path


@pytest.fixture
def compiled_calls(monkeypatch):
    """The name and arguments of each call into the compiled module."""
    calls = []
    for name in COMPILED:

        def spy(*args, name=name, function=getattr(_native, name)):  # noqa: B008
            calls.append((name, args))
            return function(*args)

        monkeypatch.setattr(_native, name, spy)
    return calls


def use_everything(api, **options):
    world = api.worlds.aima_4x3()
    best = api.value_iteration(world, **options)
    api.evaluate(world, dict(best.policy), sweeps=3, **options)
    api.average_reward(world, **options)
    log = api.sample(world, "uniform", episodes=60, max_steps=30, seed=0, **options)
    rows = log.to_frame().with_columns(at=pl.int_range(pl.len()).over("episode"))
    yield  # logs are built on all the cores
    cut = api.Episodes.from_table(rows, next_state=False)
    timed = api.Episodes.from_table(rows, next_state=False, reward=api.elapsed("at", until=31))
    scanned = api.scan(rows, next_state=False)
    yield
    for each in (log, cut, timed):
        api.compare(each, **options)
        api.compare(each, horizon=5, **options)
        api.explain(each, **options)
        api.predict(each, **options)
        api.interval(each, api.direct_utility(each, first_visit=True, **options), **options)
        api.td_errors(each, api.td(each, alpha=0.1, initial=api.td(each, alpha=0.1, **options), **options), **options)
        api.q_learning(each, alpha=0.1, **options)
        model = api.estimate_model(each, **options) + api.estimate_model(each, **options)
        model.to_frame()
        api.value_iteration(model, gamma=0.9, **options)
    api.compare(scanned, policy=best.policy, **options)
    api.improve(log, **options)
    api.q_learning(world, alpha=0.1, episodes=5, seed=0, **options)
    api.learning_curves(world, best.policy, learners={0: "adp"}, episodes=2, runs=2, **options)
    walk = api.sample(api.worlds.random_walk(), episodes=9, seed=0, **options)
    for alpha in (None, 0.01):
        api.linear_td(walk, api.tiles(0, 6), lam=0.5, alpha=alpha, **options)


def use_the_textbook(aima):
    world = aima.sequential_decision_environment
    policy = aima.best_policy(world, aima.value_iteration(world))
    undiscounted = aima.GridMDP([[-0.04, -0.04, 1]], terminals=[(2, 0)], gamma=1)
    assert aima.policy_iteration(undiscounted)[0, 0] == (1, 0)
    for kind in (aima.PassiveADPAgent, aima.PassiveDUEAgent, aima.PassiveTDAgent):
        agent = kind(policy, world)
        aima.run_trials(agent, world, 20, seed=0)
        aima.run_single_trial(agent, world)
        assert pickle.loads(pickle.dumps(agent)).U[3, 2] == 1


def test_all_that_is_compiled_is_a_kernel_or_a_building_helper():
    assert set(COMPILED) - set(KERNELS) <= {*vars(building), "limit_vectors"}
    assert set(KERNELS) <= set(COMPILED) - set(vars(building))


@pytest.mark.parametrize(("names", "expected"), [(prl, KERNELS), (reference, [])], ids=["native", "python"])
def test_the_reference_runs_no_compiled_kernel(names, expected, compiled_calls):
    list(use_everything(names))
    use_the_textbook(names.aima)
    assert {name for name, _ in compiled_calls} & set(KERNELS) == set(expected)


def test_the_reference_has_the_textbook_as_a_module():
    from passiverl_fast.reference.aima import PassiveTDAgent

    assert reference.aima is sys.modules["passiverl_fast.reference.aima"]
    assert issubclass(PassiveTDAgent, prl.aima.PassiveTDAgent)


def test_every_pass_keeps_to_the_threads_that_it_was_given(compiled_calls):
    work = use_everything(prl, threads=5)
    next(work)
    next(work)
    compiled_calls.clear()
    next(work, None)
    single_threaded = {"td", "linear_td", "recurrence", "group_rows", "first_rows", "encode_objects"}
    # The worlds are built outside any call.
    built = next(i for i, (name, _) in enumerate(compiled_calls) if name == "learning_curves")
    assert {args[-1] for name, args in compiled_calls[:built] if name not in single_threaded} == {5}


@pytest.mark.parametrize(
    ("memberships", "files"),
    [
        ("0::/a/b", {"a/cpu.max": "50000 100000", "a/b/cpu.max": "max 100000", "a/b/memory.max": "1000"}),
        ("0::/", {"cpu.max": "100000 100000", "memory.max": "1000"}),
        (
            "4:memory:/docker/x\n2:cpu,cpuacct:/docker/x\n1:name=systemd:/",
            {
                "cpu/cpu.cfs_quota_us": "90000",
                "cpu/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "1000",
            },
        ),
    ],
)
def test_a_container_limits_the_cores_and_the_memory(memberships, files, tmp_path, monkeypatch, request):
    for name, text in {"cgroup": memberships, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(machine, "MEMBERSHIPS", tmp_path / "cgroup")
    monkeypatch.setattr(machine, "CONTROL_GROUPS", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    machine._cpu_quota.cache_clear()
    request.addfinalizer(machine._cpu_quota.cache_clear)
    assert machine.cores() == 1
    with pytest.raises(MemoryError, match="is free"):
        prl.sample(prl.worlds.random_walk(), episodes=10**7)


def test_roles_are_keywords_of_every_call_that_reads_a_table():
    roles = set(inspect.signature(prl.Episodes.from_table).parameters)
    assert {"state", "stop_at"} < roles == set(inspect.signature(prl.scan).parameters) - {"progress"}
    with pytest.raises(TypeError, match="unexpected keyword argument 'sate'"):
        prl.scan(pl.DataFrame({"state": [1]}), sate="state")


def test_errors_carry_their_keywords_and_leave_users_text_alone():
    with pytest.raises(InputError) as caught:
        prl.Episodes.from_arrays(["{gamma}"], np.ones(1), finished=["{order}"])
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.keywords == ["finished"]
    assert str(error) == "finished names the state '{order}', which never occurs; the states are '{gamma}'"
