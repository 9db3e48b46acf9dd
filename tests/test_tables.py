"""The readers and writers of plain columns."""

import gzip
import json
import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta, timezone

import numpy as np
import polars as pl
import pytest

from passiverl_fast import _io as tables
from passiverl_fast._io import Batch, Sought, as_integers, files, open_table, parse_time, write_table

CLEAN = "id,state,reward,done\n7,001,1.5,false\n7,NA,-2,true\n8,null,0.25,true\n"
WANTED = {"id": "key", "state": "label", "reward": "number", "done": "flag"}
EXPECTED = ([True, False], ["001", "NA", "null"], [1.5, -2, 0.25], [False, True, True])


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def tiny_blocks(monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 8)


def save(content, name="log.csv"):
    with open(name, "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
    return name


def labels_of(batch, name, allow_missing=False):
    labels, codes = batch.labels(name, allow_missing=allow_missing)
    return labels.tolist() if codes is None else [None if code < 0 else labels.tolist()[code] for code in codes]


def contents(path):
    table = open_table(path, Sought(WANTED))
    key, state, reward, done = map(table.require, WANTED)
    batch = table.read({table.require(name): kind for name, kind in WANTED.items()})
    same_key = (np.diff(batch.keys([key])) == 0).tolist()
    return same_key, labels_of(batch, state), batch.numbers(reward).tolist(), batch.flags(done).tolist()


def column(cells, kind, separator=";"):
    path = save(f"n{separator}x\n" + "".join(f'1{separator}"{cell}"\n' for cell in cells))
    return open_table(path).read({"x": kind})


SPELLINGS = {
    "clean": CLEAN,
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "declared": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Plays, 2024\n\n" + CLEAN,
    "padded title": "Plays,,,\nExported,2024-01-01,,\n,,,\n" + CLEAN,
    "wide comment": "# one, two, three, four\n" + CLEAN,
    "header case": CLEAN.replace("state", " State "),
    "spaces": CLEAN.replace(",", " , "),
    "spaces and quotes": CLEAN.replace(",", ", ").replace("NA", '"NA"'),
    "empty rows": CLEAN.replace("\n8", "\n\n,,,\n  \n8") + "\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing in rows only": CLEAN.replace("e\n", "e,\n").replace("done,", "done"),
    "repeated unused name": CLEAN.replace("\n", ",x,x\n"),
    "stray quotes": CLEAN.replace("\n", ',5" disk\n').replace('5" disk', "note", 1),
    "lines in a cell": CLEAN.replace("\n", ',"a\nb,c"\n'),
    "flags": CLEAN.replace("false", "No").replace("true", "1.0"),
    "joined": CLEAN.replace("\n8", "\n\ufeff" + CLEAN.partition("\n")[0] + "\n8"),
    "title that is a column's name": "State\n" + CLEAN,
    "long cell": CLEAN.replace("\n", f', "{"x" * 200_000}"\n').replace("x" * 200_000, "note", 1),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
}


@pytest.mark.parametrize("block_bytes", [8, 1 << 20])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_of_a_file_read_alike(spelling, block_bytes, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", block_bytes)
    assert contents(save(SPELLINGS[spelling], "log[1].CSV")) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\n\n" + CLEAN.replace("\n7,NA", "\n\n7, "), "log.csv, row 6, column 'state': the value is missing"),
        (CLEAN.replace("\n8", "\n"), "row 4, column 'id': the value is missing"),
        (CLEAN.replace("-2", "two"), "row 3, column 'reward': 'two' is not a number"),
        (CLEAN.replace("-2", ""), "row 3, column 'reward': the value is missing"),
        (CLEAN.replace("-2", "inf"), "row 3, column 'reward': inf is not a finite"),
        (CLEAN.replace("false", "maybe"), "row 2, column 'done': 'maybe' is not true/false"),
        (CLEAN + "Total,,-0.25,\n", "row 5, column 'state': the value is missing"),
        (CLEAN.replace("0.25", "0,25"), "row 4: the header has 4 columns, but the row has 5"),
        (CLEAN.replace("NA,", ""), "row 3: the header has 4 columns, but the row has 3"),
        (CLEAN.replace("NA", '"NA'), "row 3: a quote"),
        (CLEAN.replace("id", "state"), "no column 'id'; its columns are 'state', 'state', 'reward', 'done'"),
        (CLEAN.replace("done", "reward"), "more than one column 'reward'"),
        (CLEAN.replace("NA", "é").encode("latin-1"), "log.csv: the text is not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("\n", "empty"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "gzip data is cut short"),
    ],
)
def test_bad_files_are_explained(content, message):
    with pytest.raises(ValueError, match=message):
        contents(save(content))


def test_bad_sources():
    with pytest.raises(FileNotFoundError):
        open_table("absent-*.csv")
    with pytest.raises(ValueError, match=r"cannot read log\.parquet"):
        open_table(save(b"PAR1 and nothing else", "log.parquet"))
    with pytest.raises(ValueError, match=r"log\.jsonl, row 3"):
        open_table(save('{"a": 1}\n\n{"a": \n', "log.jsonl"))
    with pytest.raises(TypeError, match="dict"):
        open_table({"a": [1]})


def test_a_glob_is_read_in_natural_order_with_each_file_its_own_way():
    save("Reward;STATE\n1,5;b\n", "part-10.csv")
    save("state,reward\na,1.234\n", "part-2.csv")
    save("state,reward\n", "part-3.csv")
    batch = open_table("part-*.csv").read({"state": "label", "reward": "number"})
    assert labels_of(batch, "state") == ["a", "b"]
    assert batch.take([1, 0]).numbers("reward").tolist() == [1.5, 1.234]
    assert batch.take([1, 0]).where(0) == "part-10.csv, row 2"


@pytest.mark.parametrize(("ending", "last_row"), [("csv", 8), ("tsv", 8), ("parquet", 6), ("json", 6), ("jsonl", 7)])
def test_batches_cover_a_written_table(ending, last_row, tiny_blocks):
    frame = pl.DataFrame({"state": list("abcabcd"), "reward": [0.5, 1, 2, 3, 4, 5, 6]})
    write_table(frame, f"log.{ending}")
    batches = list(open_table(f"log.{ending}").batches({"state": "label", "reward": "number"}, rows=3))
    assert max(map(len, batches)) <= 3
    tail = Batch.concat(batches).slice(2, 7)
    assert labels_of(tail, "state") == list("cabcd")
    assert sorted(tail.slice(3, 5).labels("state")[0]) == ["c", "d"]
    assert tail.numbers("reward").tolist() == [2, 3, 4, 5, 6]
    assert tail.where(4) == f"log.{ending}, row {last_row}"


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.234", "0,5"], [1234, 0.5]),
        (["1,234", "0.5"], [1234, 0.5]),
        (["1.234", "0.5"], [1.234, 0.5]),
        (["1 234,5", "\u22122", "+1,5e3"], [1234.5, -2, 1500]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["$1,200.50", "($3.25)", "-$4", "$ -", "7-"], [1200.5, -3.25, -4, 0, -7]),
        (["1.200,50 €", "-3 €"], [1200.5, -3]),
        (["12.5%", "(3 %)", "0.5"], [0.125, -0.03, 0.5]),
    ],
)
def test_numbers(cells, expected):
    assert column(cells, "number").numbers("x").tolist() == expected


@pytest.mark.parametrize(("cell", "separator"), [("1.234", ";"), ("1,234", ";"), ("1,234", ",")])
def test_ambiguous_numbers_are_refused(cell, separator):
    with pytest.raises(ValueError, match=r"row 3.*thousands"):
        column(["5", cell], "number", separator).numbers("x")


@pytest.mark.parametrize(
    ("first", "last", "kind"),
    [("1.234", "1,5", "number"), ("1.000", "1,5", "number"), ("13/01/24", "01/13/24", "time")],
)
def test_notation_cannot_change_between_batches(first, last, kind, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 100)
    table = open_table(save("n\tx\n" + f"1\t{first}\n" * 250 + f"1\t{last}\n" * 50))
    with pytest.raises(ValueError, match="row 252"):
        [batch.times("x").values for batch in table.batches({"x": kind}, rows=10)]


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-14T21:00:00",
        "2024-03-14 21:00",
        "2024-03-14T21:00:00Z",
        "2024-03-14 21:00:00 UTC",
        "2024-03-14T23:00:00.000+02:00",
        "2024-03-14 16:00:00-05",
        "2024-03-14 21:00:00,000",
        "2024/03/14 21:00:00.000",
        "20240314T210000Z",
        "20240314T2100",
        "20240314T230000.000+0200",
        "20240314T21",
        "2024-03-14T22+01",
        "2024-W11-4T21:00",
        "2024W114T2100",
        "2024-074T21:00",
        20240314210000,
        "14.03.2024 21:00",
        "14.3.24 21:00",
        "03/14/2024 9:00 PM",
        "3/14/24 9:00:00pm",
        "14-Mar-2024 21:00",
        "March 14th, 2024 at 9:00 PM",
        "Thu, 14 Mar 2024 22:00:00 +0100",
        "Thu Mar 14 21:00:00 2024",
        datetime(2024, 3, 14, 22, tzinfo=timezone(timedelta(hours=1))),
        np.datetime64("2024-03-14T21"),
    ],
)
def test_spellings_of_a_time(text):
    assert parse_time("until", text).values[0] == np.datetime64("2024-03-14T21:00")


def test_a_label_with_a_comma_does_not_make_a_point_a_thousands_separator():
    batch = open_table(save('state,x\n"1,2",1.125\n')).read({"x": "number"})
    with pytest.raises(ValueError, match="thousands"):
        batch.numbers("x")


def test_times():
    assert column(["9", "10", 2**62 + 1], "time").times("x").values.tolist() == [9, 10, 2**62 + 1]
    assert column(["9,5", "10"], "time").times("x").values.tolist() == [9.5, 10]
    assert np.diff(column(["9:00", "10:00:30"], "time").times("x").values) == np.timedelta64(3630, "s")
    mixed = column(["01/02/2024", "2024-05-06", "13/02/24 10:00"], "time").times("x").values
    assert mixed.tolist() == [datetime(2024, 2, 1), datetime(2024, 5, 6), datetime(2024, 2, 13, 10)]
    assert (
        parse_time("until", "12").values[0],
        parse_time("until", 1.5).values[0],
        parse_time("until", date(2024, 1, 2)).values[0],
    ) == (12, 1.5, np.datetime64("2024-01-02"))
    for cells in (["01/01/2024", "01/02/2024"], ["2024-01-01", "2024-02-30"], ["2024-01-01", "9:00"], ["1", "soon"]):
        with pytest.raises(ValueError, match=f"row 3, column 'x': '{cells[1]}'"):
            column(cells, "time").times("x")


def test_other_files_settle_the_order_of_day_and_month():
    paths = [save("n,x\n1,01/02/2024\n", "a.csv"), save("n,x\n1,13/02/2024\n", "b.csv")]
    assert open_table(paths).read({"x": "time"}).times("x").values.tolist() == [
        datetime(2024, 2, 1),
        datetime(2024, 2, 13),
    ]


@pytest.mark.parametrize(
    ("series", "expected"),
    [
        (pl.Series([3, None, 3]), [3, None, 3]),
        (pl.Series([1.0, float("nan"), 2.5]), [1, None, 2.5]),
        (pl.Series([True, False, True]), [True, False, True]),
        (pl.Series([date(2024, 1, 2)]), [date(2024, 1, 2)]),
        (pl.Series([[1, 2], [3], [1, 2]]), [(1, 2), (3,), (1, 2)]),
        (pl.Series([{"a": 1, "b": "x"}] * 2), [(1, "x")] * 2),
        (pl.Series(["x", "y", None], dtype=pl.Categorical)[1:], ["y", None]),
        (pl.Series(["z"], dtype=pl.Enum(["y", "z"])), ["z"]),
        (pl.Series([None], dtype=pl.String), [None]),
        (pl.Series([], dtype=pl.String), []),
    ],
)
def test_typed_labels(series, expected):
    batch = open_table(pl.LazyFrame({"x": series})).read({"x": "label"})
    assert repr(labels_of(batch, "x", allow_missing=True)) == repr(expected)


def test_typed_times_and_vectors():
    frame = pl.DataFrame({"at": [datetime(2024, 1, 1, tzinfo=UTC)], "clock": [time(1)], "obs": [[0.5, 1]], "xy": [[1]]})
    frame = frame.with_columns(pl.col("at").dt.convert_time_zone("Asia/Tokyo"))
    (batch,) = open_table(frame).batches(dict.fromkeys(frame.columns, "label"), 100)
    assert batch.times("at").values.tolist() == [datetime(2024, 1, 1)]
    assert batch.times("clock").values.tolist() == [datetime(1970, 1, 1, 1)]
    assert batch.vectors("obs").tolist() == [[0.5, 1]]
    assert batch.vectors("xy") is None


def test_json_lines_as_python_writes_them(tiny_blocks):
    batch = open_table(save('{"s": 1, "r": 1}\n\n{"s": 2, "r": 0.5}\n{"s": 3, "r": NaN}\n', "log.jsonl")).read(
        {"s": "label", "r": "number"}
    )
    assert labels_of(batch, "s") == [1, 2, 3]
    assert batch.slice(0, 2).numbers("r").tolist() == [1, 0.5]
    with pytest.raises(ValueError, match="row 4, column 'r'"):
        batch.numbers("r")


PANDAS_CHECK = """
import numpy as np, pandas as pd
frame = pd.DataFrame({
    "text": ["a", None], "mixed": [(1, 2), 10**40], "kind": pd.Categorical(["u", None]),
    "count": pd.array([2**60 + 1, None], dtype="Int64"), "flag": pd.array([True, None], dtype="boolean"),
    "at": pd.to_datetime(["2024-01-01T01:00+01:00"] * 2), "obs": [np.ones(2), np.zeros(2)],
})
batch = open_table(frame).read(dict.fromkeys(frame.columns, "label"))
for name, expected in [("text", "a"), ("mixed", (1, 2)), ("kind", "u"), ("count", 2**60 + 1), ("flag", True)]:
    labels, codes = batch.labels(name, allow_missing=True)
    assert labels[codes[0]] == expected and (codes[1] < 0) == (name != "mixed"), name
assert batch.times("at").values[0] == np.datetime64("2024-01-01")
assert batch.vectors("obs").tolist() == [[1, 1], [0, 0]]
assert len(set(batch.keys(["mixed", "at"]))) == 2
"""


@pytest.mark.parametrize("prelude", ["", "import sys; sys.modules['pyarrow'] = None"])
def test_pandas_with_and_without_pyarrow(prelude):
    pytest.importorskip("pandas")
    script = f"{prelude}\nimport sys; sys.path[:] = {sys.path!r}\nfrom {tables.__name__} import open_table"
    subprocess.run([sys.executable, "-c", script + PANDAS_CHECK], check=True)


def test_arrow():
    arrow = pytest.importorskip("pyarrow")
    batch = open_table(arrow.table({"s": ["a", "b"], "n": [1, 2]})).read({"s": "label", "n": "label"})
    assert (labels_of(batch, "s"), batch.labels("n")[1], batch.where(1)) == (["a", "b"], None, "row 1")


def test_keys_and_fingerprints():
    batch = open_table(save("a,b\n1,x\n1, x\n01,x\n1,y\n1,x\n")).read({"a": "key", "b": "key"})
    keys = batch.keys(["a", "b"])
    assert (keys == keys[0]).tolist() == [True, True, False, False, True]
    prints = batch.fingerprints(["a", "b"], [0, 2, 3])
    assert len(np.unique(prints)) == 6
    for dtype in (pl.Int8, pl.UInt64, pl.Float64):
        typed = open_table(pl.DataFrame({"a": pl.Series([1], dtype=dtype), "b": ["x"]})).read({"a": "key", "b": "key"})
        assert typed.fingerprints(["a", "b"], [0]).tolist() == prints[:1].tolist()


def test_as_integers():
    assert as_integers(np.array(["0", "-5", "12"], dtype=object)).tolist() == [0, -5, 12]
    assert as_integers(np.array(["1", str(10**30)], dtype=object)).tolist() == [1, 10**30]
    for odd in ("001", "+1", "-0", "1.0", "", "1_0", "\u0663"):
        assert as_integers(np.array(["1", odd], dtype=object)) is None


def test_formulas_stay_text(tmp_path):
    write_table(
        pl.DataFrame({"=h": ["=1+1", "-x", "-1", "x;=1+1", "\uff1d1", "(0;-1)", None], "n": [-1] * 7}), "out.csv"
    )
    assert (tmp_path / "out.csv").read_text(encoding="utf-8").replace(",-1", "").splitlines() == [
        "'=h,n",
        "'=1+1",
        "'-x",
        "-1",
        "x;'=1+1",
        "'\uff1d1",
        "(0;-1)",
        "",
    ]


def test_json_tells_infinite_from_unknown(tmp_path):
    write_table(pl.DataFrame({"v": [1.5, np.nan, np.inf, -np.inf]}), "out.json")
    assert [row["v"] for row in json.loads((tmp_path / "out.json").read_text())] == [1.5, None, "Infinity", "-Infinity"]


def test_files_are_written_whole_or_not_at_all(tmp_path):
    save("old", "out.csv")
    with pytest.raises(KeyboardInterrupt), tables.whole_file("out.csv") as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.csv", "old")]
    with pytest.raises(ValueError, match="must end in"):
        tables.check_ending("out.xlsx")
    with pytest.raises(FileNotFoundError):
        tables.check_ending("absent/out.csv")
