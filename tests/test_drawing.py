"""The pictures, checked through what they put on the axes."""

import numpy as np
import pytest

import passiverl_fast as prl
from passiverl_fast._labels.labels import Labels
from passiverl_fast._present.drawing import plot_comparison, plot_curves, plot_values
from passiverl_fast._present.drawing.canvas import GREY
from passiverl_fast._present.drawing.heat_map import WALL

matplotlib = pytest.importorskip("matplotlib")
pyplot = pytest.importorskip("matplotlib.pyplot")


@pytest.fixture(autouse=True)
def without_windows():
    matplotlib.use("agg")
    yield
    pyplot.close("all")


def labels(items, names=()):
    return Labels.arrange(list(items), names)[0]


def texts(artists):
    return [artist.get_text() for artist in artists]


def drawn(ax):
    ax.figure.canvas.draw()
    return ax


def colour_at(ax, across, up):
    return matplotlib.colors.to_hex(ax.images[0].get_array()[up, across])


def arrows(ax):
    """(column, row) and heading of each arrowhead, whose first corner is its tip."""
    found = set()
    for path in ax.collections[-2].get_paths():
        cell = path.vertices[0].round()
        found.add((tuple(cell + 1), tuple(np.sign((path.vertices[0] - cell).round(6)))))
    return found


def test_grid_world():
    ax = drawn(prl.value_iteration(prl.worlds.aima_4x3()).plot())
    written = {text.get_position(): text.get_text() for text in ax.texts}
    assert (written[0, 0], written[3, 2], written[3, 1], len(written)) == ("0.705", "1", "-1", 11)
    assert ax.get_ylim() == (-0.5, 2.5)  # row 1 is at the bottom
    assert colour_at(ax, 1, 1) == WALL
    assert len(arrows(ax)) == 9
    assert {((1, 1), (0, 1)), ((2, 1), (-1, 0)), ((3, 3), (1, 0))} <= arrows(ax)


def test_a_mixed_policy_has_an_arrow_for_each_move():
    assert len(arrows(drawn(prl.evaluate(prl.worlds.aima_4x3(), "uniform").plot()))) == 9 * 4


def test_heat_map_names_its_axes_and_greys_rare_cells():
    states = labels([("a", 0), ("a", 1), ("b", 0), ("b", 1)], ("bases", "outs"))
    values = np.array([1, 500, np.nan, np.inf])
    ax = drawn(plot_values(states, values, visits=np.array([50, 2, 50, 50]), interval=(values - 1, values + 1)))
    assert (ax.get_xlabel(), ax.get_ylabel(), texts(ax.get_xticklabels())) == ("bases", "outs", ["a", "b"])
    assert colour_at(ax, 0, 1) == GREY != colour_at(ax, 0, 0)
    assert {"1", "0\N{EN DASH}2", "500", "?", "∞"} <= set(texts(ax.texts))
    assert texts(ax.get_legend().get_texts()) == ["fewer than 10 visits", "unknown"]


def test_sorted_values_keep_their_intervals_on_the_given_axes():
    _, given = pyplot.subplots()
    values = np.array([1, np.nan, 3, -np.inf])
    ax = drawn(plot_values(labels("abcd"), values, interval=(values - 1, values + 2), ax=given))
    assert ax is given
    assert texts(ax.get_yticklabels()) == ["c", "a", "d", "b"]
    assert texts(ax.texts) == ["3", "1", "-∞", "unknown"]
    assert [segment.tolist() for segment in ax.collections[0].get_segments()] == [[[2, 1], [5, 1]], [[0, 2], [3, 2]]]
    with pytest.raises(ValueError, match="interval must be"):
        plot_values(labels("abcd"), values, interval=(values[:2], values[:2]))


@pytest.mark.parametrize("value", [0.0, 5.0, np.nan, np.inf])
@pytest.mark.parametrize("state", ["only", (1, 1)])
def test_one_state(state, value):
    assert len(drawn(plot_values(labels([state]), np.array([value]))).texts) == 1


@pytest.mark.parametrize(
    ("state", "image"),
    [(lambda i: i, None), (lambda i: divmod(i, 250), (250, 400, 4)), (lambda i: (i * 10**15, -(i**2)), None)],
)
def test_many_states_take_few_artists(state, image):
    values = np.linspace(0, 1, 100_000)
    ax = plot_values(labels(map(state, range(100_000))), values, interval=(values - 1, values + 1))
    assert len(ax.get_children()) < 30
    assert (ax.images[0].get_array().shape if ax.images else None) == image


def test_huge_ranges_take_a_cell_for_each_label():
    ax = drawn(plot_values(labels([(0, 0), (10**30, 5), (7, -(10**12))]), np.arange(3.0)))
    assert ax.images[0].get_array().shape == (3, 3, 4)


def test_labels_stay_text():
    odd = [r"$\nonsense$", "_a", "x" * 500, "\x1b[0m"]  # as a formula, the first would fail to draw
    drawn(plot_values(labels(odd), np.arange(4.0), title=odd[0]))
    drawn(plot_values(labels(zip(odd, odd, strict=True), (odd[0], odd[1])), np.arange(4.0)))
    drawn(plot_comparison(labels(odd), dict.fromkeys(["adp", "direct", "visits"], np.arange(4.0))))
    shown = texts(drawn(plot_curves(odd, np.ones((4, 3)), np.zeros((4, 3)))).get_legend().get_texts())
    assert (shown[1], len(shown[2]), shown[3]) == ("_a", 32, r"\x1b[0m")


def test_a_diverging_curve_does_not_set_the_scale():
    error = np.array([[1, 0.5, 0.2], [1, 1e200, np.inf]])
    ax = drawn(plot_curves(["calm", "wild"], error, np.full((2, 3), np.nan)))
    assert ax.lines[0].get_xydata().tolist() == [[1, 1], [2, 0.5], [3, 0.2]]
    assert ax.get_ylim() == (0, 3)
    assert texts(ax.get_legend().get_texts()) == ["calm", "wild (leaves the scale)"]


def test_comparison_draws_both_estimates_by_name():
    columns = {"adp": [1, 2, np.nan], "direct": [1, 5, 0], "visits": [50] * 3, "disagree": [False, True, False]}
    columns |= {"adp_low": [0.5, np.nan, np.nan], "adp_high": [1.5, np.nan, np.nan]}
    ax = drawn(plot_comparison(labels("abc"), {name: np.array(column) for name, column in columns.items()}))
    assert texts(ax.get_yticklabels()) == ["b", "a", "c"]
    assert [line.get_xydata().round().tolist() for line in ax.lines] == [[[5, 1], [1, 2], [0, 3]], [[2, 1], [1, 2]]]
    assert texts(ax.texts) == ["5 / 2 *", "1 / 1", "0 / unknown"]
    assert ax.collections[0].get_segments()[0][:, 0].tolist() == [0.5, 1.5]


def test_numeric_states_go_along_a_numeric_axis():
    ax = drawn(plot_values(labels([1, 2, 10]), np.array([5.0, 7, 6])))
    assert ax.lines[0].get_xydata().tolist() == [[1, 5], [2, 7], [10, 6]]


def test_an_ending_does_not_squash_the_scale():
    trials = [[("a", 0), ("paid", 1)], [("b", 0), ("paid", 1)]] + [[("a", 0), ("b", 0), ("left", 0)]] * 30
    ax = drawn(prl.adp(prl.Episodes.from_trials(trials + [[("a", 0), ("left", 0)]] * 5)).plot())
    assert ax.get_xlim()[1] < 0.1
    assert "1" in texts(ax.texts)


def test_a_large_heat_map_shows_the_widths_of_its_intervals():
    values = np.arange(3000.0)
    ax = drawn(plot_values(labels(divmod(i, 30) for i in range(3000)), values, interval=(values, 1.1 * values)))
    assert [each.images[0].get_array().shape for each in ax.figure.axes] == [(30, 100, 4)] * 2


def test_a_frozen_lake_is_a_grid():
    lake = prl.MDP.from_gymnasium(pytest.importorskip("gymnasium").make("FrozenLake-v1", is_slippery=False))
    ax = drawn(prl.value_iteration(lake, gamma=0.9).plot())
    assert {text.get_position(): text.get_text() for text in ax.texts}[2, 0] == "1"  # left of the goal
    assert len(arrows(ax)) == 11
    assert ((3, 1), (1, 0)) in arrows(ax)
