"""The `passiverl` command."""

import io
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest

import passiverl_fast as prl
from passiverl_fast._cli import main

# From a, the returns are 3 and 5; from b, 2 and 4.
LOG = "episode,state,reward,terminated\n1,a,1,0\n1,b,2,1\n2,a,1,0\n2,b,4,1\n"
VISITS = 'user,page,at\n1,home,0\n2,home,1\n1,paid,2\n2,"left, angry",7\n1,home,9\n'
# Betting wins 10 half the time; stopping pays 3.
OUTCOMES = "from,action,to,p,reward\n=s,bet,won,0.5,10\n=s,bet,lost,0.5,0\n=s,-stop,lost,1,3\n"
MODEL = "outcomes.csv --state from --next-state to --probability p --terminal won,lost"
BY_PAGE = "visits.csv --episode user --state page"
BASEBALL = "--episode game,inning,home_batting --state bases,outs --reward runs"


class Run(NamedTuple):
    status: int
    out: str
    err: str

    def table(self, **options):
        assert self.status == 0, self.err
        return pl.read_csv(io.StringIO(self.out), **options)

    def column(self, name):
        return dict(self.table().select("state", name).rows())


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Splits its first argument at spaces, and passes the others as they are."""
    monkeypatch.chdir(tmp_path)
    for name, text in {"log.csv": LOG, "visits.csv": VISITS, "outcomes.csv": OUTCOMES}.items():
        Path(name).write_text(text)
    return lambda words, *more: Run(main([*words.split(), *map(str, more)]), *capsys.readouterr())


@pytest.fixture
def on_terminal(run, monkeypatch):
    def screen(*arguments, width=80):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
        monkeypatch.setenv("COLUMNS", str(width))
        monkeypatch.setenv("TERM", "unknown")  # no styles
        monkeypatch.setenv("LINES", "25")
        status, out, err = run(*arguments)
        assert (status, err) == (0, "")
        assert max(map(len, out.splitlines())) <= width
        return out

    return screen


def test_version_and_help(run):
    assert run("--version") == (0, f"passiverl {prl.__version__}\n", "")
    for command in ("", "--help", "demo -h", "estimate --help", "solve --help", "sample --help"):
        status, out, _ = run(command)
        assert status == 0
        assert "Examples:" in out


@pytest.mark.parametrize(("command", "unwanted"), [("--help", ["polars", "rich", "scipy"]), ("demo", [])])
def test_only_what_is_needed_is_imported(command, unwanted):
    blocked = dict.fromkeys([*unwanted, "matplotlib", "gymnasium", "dask", "pandas", "pyarrow"])
    script = f"import sys; sys.modules.update({blocked}); from passiverl_fast._cli import main; sys.exit(main())"
    subprocess.run([sys.executable, "-c", script, command], check=True, capture_output=True)


def test_demo(run):
    start = run("demo").table().row(0, named=True)
    assert (start["column"], start["row"], start["action"]) == (1, 1, "up")
    assert start["true"] == pytest.approx(0.705, abs=5e-4)
    assert [start[name] for name in ("direct", "td", "adp")] == pytest.approx([0.705] * 3, abs=0.02)


def test_a_pipe_gets_the_whole_table_and_nothing_else(run):
    result = run("estimate log.csv --gamma 0.123456789")
    assert result.table().equals(prl.compare(prl.Episodes.from_table("log.csv"), gamma=0.123456789))
    assert "Read 4 rows: 2 episodes, 2 states." in result.err
    assert "Finished: 2 (flagged in 'terminated'). Cut off: 0." in result.err


def test_td_column(run):
    # b: 0 -> 1 -> 2.5; a: 0 -> 0.5 -> 0.5 + (1 + 1 - 0.5) / 2.
    assert run("estimate log.csv --alpha 0.5").column("td") == {"a": 1.25, "b": 2.5}
    assert run("estimate log.csv --alpha harmonic:1 --lam 1").column("td") == {"a": 4, "b": 3}


@pytest.mark.parametrize(
    ("flags", "home"),
    [
        (["--reward", "1", "--finished", "all"], 2.5),  # home, paid, home; and home, left
        (["--reward", "paid=10", "--stop-at", 'paid,"left, angry"'], 5),
        (["--reward", 'paid=10,"left, angry"=-4', "--stop-at", "paid", "--stop-at", '"left, angry"'], 3),
        (["--elapsed", "at", "--stop-at", 'paid, "left, angry"'], 4),
        (["--reward", "at", "--finished", 'home,"left, angry"'], 9.5),
    ],
)
def test_rewards_and_endings(run, flags, home):
    assert run(f"estimate {BY_PAGE}", *flags).column("adp")["home"] == pytest.approx(home)


def test_states_of_several_parts(run):
    Path("xy.csv").write_text("episode,x,y,terminated\n1,1,1,?\n1,1,2,?\n2,1,1,?\n2,2,1,?\n")
    result = run("estimate xy.csv --state x,y --ignore terminated --reward 1,2=6,2,1=-2 --finished 1,2 --finished 2,1")
    assert result.table().select("x", "y", "direct").rows() == [(1, 1, 2), (1, 2, 6), (2, 1, -2)]


def test_the_summary_says_why_values_are_unknown(run):
    Path("open.csv").write_text(LOG + "3,c,1,0\n3,d,1,0\n4,c,1,1\n")
    result = run("estimate open.csv")
    assert np.isnan([result.column("adp")[state] for state in "cd"]).all()
    assert "1 state ('d'), as no step from there has an ending or a next state" in result.err
    assert "1 state ('c'), as over a tenth" in result.err


def test_a_hidden_variable_is_reported(run):
    # Those who start in "rich" are paid in "hall", which ADP cannot know.
    rows = [f"{i},{'rich' if i % 2 else 'poor'},0,0\n{i},hall,{i % 2 * 10 + i % 7},1\n" for i in range(200)]
    Path("hidden.csv").write_text("episode,state,reward,terminated\n" + "".join(rows))
    result = run("estimate hidden.csv")
    assert result.column("disagree") == {"hall": False, "poor": True, "rich": True}
    assert "disagree in 2 states ('poor', 'rich')" in result.err


def test_streaming_gives_the_same_values(run):
    run("sample aima_4x3 --policy uniform --max-steps 30 --seed 1 -o big.csv")
    streamed, loaded = (run(f"estimate big.csv --alpha 0.1 {flag}") for flag in ("--stream", ""))
    assert streamed.table().columns == loaded.table().columns
    np.testing.assert_allclose(streamed.table().drop("disagree"), loaded.table().drop("disagree"), atol=1e-7)
    assert streamed.err.splitlines()[:3] == loaded.err.splitlines()[:3]


def test_solve(run):
    assert run(f"solve {MODEL}").table().row(0) == ("'=s", 5, "bet")
    assert run(f"solve {MODEL} --policy uniform").column("value")["'=s"] == 4
    assert "from the start: 0.387925" in run("solve aima_4x3 --start 4,1").err


def test_a_mixed_policy_from_a_table(run):
    Path("policy.csv").write_text("state,action,probability\n=s,bet,0.25\n'=s,'-stop,0.75\nwon,,\n")
    assert run(f"solve {MODEL} --policy policy.csv").column("value")["'=s"] == 3.5


@pytest.mark.parametrize("ending", ["csv", "parquet", "json"])
@pytest.mark.parametrize("model", ["aima_4x3", "random_walk", MODEL, "named.csv --state x,y"])
def test_solve_then_sample_then_estimate(run, model, ending):
    Path("named.csv").write_text("x,y,next_x,next_y,probability,reward,terminated\n01,1,01,1,.5,1,0\n01,1,,,.5,0,1\n")
    best = run(f"solve {model}").table()
    assert run(f"solve {model} --output policy.{ending}")[:2] == (0, "")
    assert run(f"sample {model} --policy policy.{ending} --episodes 4000 --seed 0 -o steps.{ending}")[:2] == (0, "")
    estimated = run(f"estimate steps.{ending}").table()
    most = estimated["visits"].arg_max()
    row = best.select(best.columns[:-2]).rows().index(estimated.row(most)[: best.width - 2])
    assert estimated["adp"][most] == pytest.approx(best["value"][row], rel=0.06)


def test_a_time_limit_cuts_episodes_off(run):
    pytest.importorskip("gymnasium")
    solved = run("solve FrozenLake-v1")
    assert solved.column("value")[0] == pytest.approx(14 / 17)
    assert "--horizon 100" in solved.err
    log = run("sample FrozenLake-v1 --episodes 3000 --seed 0")
    ends = log.table().group_by("episode").agg(pl.len(), pl.col("truncated").any())
    assert set(ends.filter("truncated")["len"]) == {100}
    Path("lake.csv").write_text(log.out)
    assert run("estimate lake.csv").column("adp")[0] == pytest.approx(14 / 17, abs=0.03)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("estimat", "No such command"),
        ("estimate", "Missing argument"),
        ("estimate log.csv --gamma 2", "--gamma"),
        ("estimate log.csv --gamma nan", "--gamma must be finite"),
        ("estimate log.csv --alpha fast", "--alpha takes"),
        ("estimate absent.csv", "No such file: absent.csv"),
        ("estimate visits.csv", "so name one with --state; the columns are 'user', 'page', 'at'"),
        (f"estimate {BY_PAGE} --reward 1", "with --finished all,"),
        (f"estimate {BY_PAGE} --reward cost", "no column 'cost'"),
        (f"estimate {BY_PAGE} --reward paid=much", "STATE=NUMBER"),
        (f"estimate {BY_PAGE} --reward 1 --stop-at gone", "--stop-at names the state 'gone'"),
        (f"estimate {BY_PAGE} --elapsed at --finished home", "--elapsed needs --until"),
        (f"estimate {BY_PAGE} --reward 1 --finished none", "use a --gamma below 1"),
        ("estimate visits.csv --state page --reward 1 --finished all --stream", "leave out --stream"),
        ("estimate log.csv --finished all", "--ignore terminated"),
        ("estimate log.csv --policy=", "policy must be"),
        ("estimate log.csv --until 5", "--until goes with --elapsed"),
        ("estimate log.csv --ignore state", "--ignore takes"),
        ("estimate absent.csv --output out.xlsx", "must end in"),
        ("estimate absent.csv --plot out.doc", "must end in"),
        ("estimate l*.csv --output ./log.csv", "also an input"),
        ("solve aima_4x3 --policy log.csv --output log.csv", "also an input"),
        ("solve aima", "aima_4x3"),
        ("solve aima_4x3 --start 1", "2 entries"),
        ("solve aima_4x3 --start 2,2", "--start names the state"),
        ("solve aima_4x3 --terminal 1,1", "--terminal is for a table"),
        ("solve outcomes.csv --state from", "--next-state"),
        ("solve outcomes.csv --state from --next-state to --probability p", "list it in --terminal"),
        ("sample log.csv --next-state state --probability episode", "sum to 3"),
    ],
)
def test_errors_are_one_line(run, command, message):
    status, out, err = run(command)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert Path("log.csv").read_text() == LOG


def test_labels_stay_text(run, on_terminal):
    odd = ["=1+1", "<b>", "[red]x[/red]", ":smile:", "a\x1b[2Jb"]
    Path("odd.csv").write_text("state,reward,terminated\n" + "".join(f"{label},1,1\n" for label in odd))
    piped = run("estimate odd.csv")
    assert set(piped.column("adp")) == {"'=1+1", "<b>", "[red]x[/red]", ":smile:", r"a\x1b[2Jb"}
    assert "\x1b" not in piped.err + run("estimate", "\x1b[2J.csv").err
    screen = on_terminal("estimate odd.csv -o odd.json")
    assert {line.split()[0] for line in screen.splitlines()[-5:]} == {*odd[:4], r"a\x1b[2Jb"}
    assert set(pl.read_json("odd.json")["state"]) == set(odd)


@pytest.mark.parametrize("width", [40, 80, 200])
def test_a_terminal_shows_whole_numbers(on_terminal, width):
    rows = "".join(f"{'long ' * 30}{i % 2},{123_456_789 + i % 2},1\n" for i in range(40))
    Path("wide.csv").write_text("state,reward,terminated\n" + rows)
    screen = on_terminal("estimate wide.csv --alpha 1", width=width)
    assert screen.count("123,456,789") == screen.count("123,456,790") == 3


def test_a_terminal_says_what_it_leaves_out(on_terminal):
    Path("many.csv").write_text("state,reward,terminated\n" + "".join(f"{i},1,1\n" for i in range(500)))
    assert "470 rows are not shown" in on_terminal("estimate many.csv")


def test_plots(run):
    pytest.importorskip("matplotlib")
    assert run("estimate log.csv --plot a.png").status == run("solve aima_4x3 --plot b.svg").status == 0
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")
    assert "0.705" in Path("b.svg").read_text()


def test_a_missing_extra_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "pip install matplotlib" in run("estimate absent.csv --plot a.png").err


def test_an_interrupt_is_quiet_and_leaves_no_file(run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    pytest.importorskip("matplotlib")
    monkeypatch.setattr(import_module("passiverl_fast._io"), "write_table", interrupt)
    before = set(Path().iterdir())
    assert run("estimate log.csv --plot a.png --output a.csv") == (130, "", "")
    assert set(Path().iterdir()) == before


def test_a_closed_pipe_is_quiet():
    command = [sys.executable, "-m", "passiverl_fast", "sample", "aima_4x3", "--episodes", "20000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline().startswith("episode,")
        process.stdout.close()
        assert process.stderr.read().splitlines()[-1] == "Finished: 20,000."
    assert process.returncode == 141


def assert_matches(result, expected_file):
    expected = pl.read_csv(expected_file, infer_schema=False)
    keys = expected.columns[:2]
    both = expected.join(result.table(infer_schema=False), on=keys, suffix="_ours")
    assert len(both) == len(expected) == len(result.table())
    for name in ("direct", "adp"):
        np.testing.assert_allclose(both[f"{name}_ours"].cast(float), both[name].cast(float), rtol=0, atol=1e-6)


@pytest.mark.parametrize("stream", ["", "--stream"])
@pytest.mark.parametrize(
    ("sport", "flags"),
    [("baseball", BASEBALL), ("cricket", "--episode match --state balls_left,wickets_lost --reward runs")],
)
def test_real_logs(run, real_data, sport, flags, stream):
    result = run(f"estimate {flags} {stream}", real_data / sport / "log.csv.gz")
    assert_matches(result, real_data / sport / "expected.csv")


def test_shuffled_baseball_with_semicolons(run, real_data):
    plays = pl.read_csv(real_data / "baseball/log.csv.gz", infer_schema=False)
    plays.sample(fraction=1, shuffle=True, seed=0).write_csv("shuffled.csv", separator=";")
    assert_matches(run(f"estimate shuffled.csv {BASEBALL} --order play"), real_data / "baseball/expected.csv")
