"""The kernels for older processors give the same answers as the widest that this one runs."""

import numpy as np
import pytest

import passiverl_fast as prl
from passiverl_fast._kernels import _native

BASELINE, AVX2, AVX512 = range(3)


def answers():
    """Between them, these calls reach every kernel that is compiled for several widths."""
    world, garnet, random = prl.worlds.aima_4x3(), prl.worlds.garnet(500), np.random.default_rng(0)
    log = prl.sample(world, "uniform", episodes=500, max_steps=60, seed=0)
    chances = random.random((3, 80, 80))
    dense = prl.MDP.from_arrays(chances / chances.sum(axis=2, keepdims=True), random.random(80))
    learners = {alpha: {"alpha": alpha} for alpha in (0.1, 0.2)} | {"traces": {"alpha": 0.1, "lam": 0.5}}
    curves = prl.learning_curves(prl.worlds.random_walk(5), learners=learners, episodes=20, runs=40, seed=0)
    return [
        log.to_frame()["reward"].to_numpy(),
        *(prl.compare(log, gamma=0.9, **more).to_numpy() for more in ({}, {"horizon": 8})),
        prl.compare(
            prl.sample(garnet, "uniform", episodes=2000, max_steps=30, seed=0), gamma=0.5, policy="uniform"
        ).to_numpy(),
        *(prl.value_iteration(mdp, gamma=0.99).values for mdp in (garnet, dense)),
        *curves.error.values(),
    ]


@pytest.mark.parametrize("level", [BASELINE, AVX2])
def test_narrower_vectors_give_the_same_bits(level):
    if _native.limit_vectors(AVX512) <= level:
        pytest.skip("all the other tests run at this width")
    expected = answers()
    try:
        assert _native.limit_vectors(level) == level
        found = answers()
    finally:
        _native.limit_vectors(AVX512)
    for each, same in zip(found, expected, strict=True):
        np.testing.assert_array_equal(each, same)
