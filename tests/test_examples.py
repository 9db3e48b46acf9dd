"""Each example runs at its small size, draws its picture and finds what the books find."""

import runpy
import sys
from pathlib import Path

import pytest

pyplot = pytest.importorskip("matplotlib.pyplot")

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def findings(request, tmp_path, monkeypatch, capsys):
    """Runs the example that the test is named after, and gives its lines of `name: value`."""

    def run():
        script = str(EXAMPLES / f"{request.node.name.removeprefix('test_')}.py")
        monkeypatch.chdir(tmp_path)
        monkeypatch.syspath_prepend(EXAMPLES)
        monkeypatch.setattr(sys, "argv", [script, "--small", "--output", "picture.png"])
        runpy.run_path(script, run_name="__main__")
        pyplot.close("all")
        assert [file.name for file in tmp_path.iterdir()] == ["picture.png"]
        return dict(line.split(": ", 1) for line in capsys.readouterr().out.splitlines() if ": " in line)

    return run


def test_every_example_is_tested():
    assert all(f"test_{script.stem}" in globals() for script in EXAMPLES.glob("[!_]*.py"))


def test_random_walk(findings):
    found = findings()
    assert float(found["least TD error after 100 episodes"]) == pytest.approx(0.035, abs=0.01)
    assert float(found["least Monte Carlo error after 100 episodes"]) == pytest.approx(0.08, abs=0.015)


def test_lambda_sweep(findings):
    found = findings()
    assert found["best lambda"] in ("0.4", "0.8")
    least = [float(found[f"least error at lambda {lam}"]) for lam in (0, 0.8, 1)]
    assert least[:2] == pytest.approx([0.35, 0.265], abs=0.02)
    assert least[2] > 0.45


def test_passive_learners(findings):
    found = findings()
    direct, adp, td = (float(found[f"{name} error after 100 trials"]) for name in ("direct utility", "ADP", "TD"))
    assert max(direct, adp) < 0.03 < td < 0.1


def test_slippery_bridge(findings):
    found = findings()
    assert [found[f"first move at slip {slip}"] for slip in (0.0, 0.02, 0.2)] == ["right", "left", "left"]

    def gain_from_crossing(slip):
        def one_step_before(value):
            return 0.9 * ((1 - slip) * value - 100 * slip)

        far = 10
        for _ in range(5):
            far = one_step_before(far)
        return far - one_step_before(1)

    turn = float(found["least slip at which it turns back"])
    assert gain_from_crossing(turn) < 0 < gain_from_crossing(turn - 0.001)


def test_boyan_chain(findings):
    found = findings()
    for name, tolerance in (("least squares", 0.2), ("semi-gradient TD", 1)):
        assert list(map(float, found[f"{name} weights"].split())) == pytest.approx([-24, -16, -8, 0], abs=tolerance)


def test_half_cheetah(findings):
    pytest.importorskip("mujoco")
    found = findings()
    assert float(found["held-out RMS error of linear_td"]) < 0.95 * float(found["held-out RMS error of a constant"])


def test_blackjack(findings):
    pytest.importorskip("gymnasium")
    low_ace, high_ace, low, high = map(float, findings().values())
    assert low < low_ace - 0.15 < -0.3
    assert min(high_ace, high) > 0.65
