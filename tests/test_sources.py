"""Workbooks, XES, Arrow, folders and pipes; and one word as one label."""

import gzip
import json
import os
import subprocess
import sys
import threading
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter

import passiverl_fast as prl
from passiverl_fast._log.scan import batches

TICKETS = pl.DataFrame(
    {"id": [1, 1, 2, 2], "status": ["Open", "Done"] * 2, "at": [datetime(2024, 3, day) for day in (1, 3, 2, 8)]}
)
ROLES = {"episode": "id", "state": "status", "reward": prl.elapsed("at"), "finished": ["Done"]}
COMMAND = [sys.executable, "-m", "passiverl_fast"]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def values(source, **roles):
    loaded, scanned = (prl.adp(read(source, **roles)).to_dict() for read in (prl.Episodes.from_table, prl.scan))
    assert list(loaded.items()) == list(scanned.items())
    return loaded


def rewarded(states, **roles):
    """Each row is an episode, and pays its number."""
    table = pd.DataFrame({"state": states, "reward": range(len(states)), "terminated": True})
    return values(table, **roles)


def test_a_workbook_with_a_title_empty_rows_and_two_sheets():
    with xlsxwriter.Workbook("book.xlsx", {"default_date_format": "dd/mm/yy"}) as book:
        book.add_worksheet("Notes").write_row(0, 0, ["nothing", "here"])
        sheet = book.add_worksheet("Log")
        sheet.write(1, 1, "Tickets, March")
        for number, row in zip((3, 4, 5, 7, 8), [TICKETS.columns, *TICKETS.rows()], strict=True):
            sheet.write_row(number, 1, row)
    assert values("book.xlsx", sheet="Log", **ROLES) == {"Done": 0, "Open": 4}
    with pytest.raises(ValueError, match="sheet 'Notes' has no column 'id'"):
        values("book.xlsx", **ROLES)
    with pytest.raises(ValueError, match=r"sheet is 'log 2', but book.* has 'Notes', 'Log'"):
        values("book.xlsx", sheet="log 2", **ROLES)
    with pytest.raises(ValueError, match="sheet 'Log', row 5, column 'status': 'Open' is not a number"):
        values("book.xlsx", sheet="Log", **ROLES | {"reward": "status"})


@pytest.mark.parametrize("name", ["log.xes", "log.XES.gz"])
def test_xes_has_the_standards_roles(name):
    def trace(rows):
        events = "".join(
            f'<event><string key="concept:name" value="{status}"/>'
            f'<date key="time:timestamp" value="{at.isoformat()}+01:00"/></event>'
            for _, status, at in reversed(rows.rows())
        )
        return f'<trace><string key="concept:name" value="{rows["id"][0]}"/>{events}</trace>'

    text = f'<?xml version="1.0"?><log xes.version="1.0">{"".join(map(trace, TICKETS.partition_by("id")))}</log>'
    Path(name).write_bytes(gzip.compress(text.encode()) if "gz" in name else text.encode())
    assert values(name, reward=prl.elapsed("time:timestamp"), finished="all") == {"Done": 0, "Open": 4}
    assert values(name, reward=1, finished="all") == {"Done": 1, "Open": 2}


class Stream:
    def __arrow_c_stream__(self, requested_schema=None):
        return TICKETS.__arrow_c_stream__(requested_schema)


def test_arrow_files_streams_and_partitioned_folders():
    TICKETS.write_ipc("log.feather")
    TICKETS.write_ipc_stream("log.arrows")
    TICKETS.to_pandas().to_parquet("by_id", partition_cols=["id"])
    Path("by_id/_SUCCESS.json").touch()
    for source in ("log.feather", "log.arrows", "by_id", Stream(), pa.table(TICKETS).to_reader()):
        assert prl.adp(prl.Episodes.from_table(source, **ROLES))["Open"] == 4


def test_a_zone_that_is_only_an_offset():
    zone = timezone(timedelta(hours=5, minutes=30))
    table = TICKETS.head(1).to_pandas().assign(at=[datetime(2024, 3, 1, tzinfo=zone)])
    table.to_parquet("log.parquet")
    for source in ("log.parquet", table, pa.table(table)):
        log = prl.Episodes.from_table(source, **ROLES | {"finished": "none", "until": "2024-03-02"})
        assert log.to_frame()["reward"].to_list() == [1]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_not_guessed(encoding):
    Path("log.csv").write_bytes(TICKETS.write_csv().replace("Open", "Prüfung").encode(encoding))
    assert values("log.csv", encoding=encoding, **ROLES)["Prüfung"] == 4
    with pytest.raises(ValueError, match="not UTF-8; say what it is with encoding"):
        values("log.csv", **ROLES)
    with pytest.raises(ValueError, match="in the encoding 'klingon'"):
        values("log.csv", encoding="klingon", **ROLES)


def test_the_decimal_mark_can_be_given():
    Path("log.csv").write_text("state;reward;terminated\na;1.250;1\n")
    assert [values("log.csv", decimal=mark)["a"] for mark in ".,"] == [1.25, 1250]
    with pytest.raises(ValueError, match="give the decimal mark with decimal"):
        values("log.csv")


def test_a_scan_looks_ahead_to_tell_days_from_months(monkeypatch):
    monkeypatch.setattr(batches, "BATCH_ROWS", 2)
    Path("log.csv").write_text(
        "id,status,at\n1,Open,01/02/2024\n1,Done,01/04/2024\n2,Open,01/05/2024\n2,Done,01/15/2024"
    )
    assert prl.adp(prl.scan("log.csv", **ROLES))["Open"] == 6


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")
def test_a_named_pipe():
    os.mkfifo("pipe")
    writer = threading.Thread(target=Path("pipe").write_text, args=[TICKETS.write_csv()])
    writer.start()
    assert prl.direct_utility(prl.scan("pipe", **ROLES))["Open"] == 4
    writer.join()


def test_standard_input():
    flags = ["estimate", "-", "--episode=id", "--state=status", "--elapsed=at", "--finished=Done"]
    done = subprocess.run([*COMMAND, *flags], input=TICKETS.write_ndjson().encode(), capture_output=True, check=True)
    assert pl.read_csv(done.stdout)["adp"].to_list() == [0, 4]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no full device")
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_full_disk_is_an_ordinary_error(unbuffered):
    with open("/dev/full", "wb") as full:
        environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
        done = subprocess.run([*COMMAND, "solve", "aima_4x3"], stdout=full, stderr=subprocess.PIPE, env=environment)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (2, b"passiverl: No space left on device")


def test_one_word_is_one_label_in_a_frame():
    assert rewarded(["caf\u00e9", " cafe\u0301 ", "caf\u00e9"]) == {"caf\u00e9": 1}
    log = prl.Episodes.from_table(pl.DataFrame({"state": ["caf\u00e9"]}), reward={"cafe\u0301": 3}, finished="all")
    assert prl.adp(log)["cafe\u0301"] == 3


def test_objects_are_matched_by_key():
    objects = [{"x": 1, "y": 2}, {"y": 2, "x": 1}, {"x": 2, "y": 1}, {"x": 7}, {"y": 7}]
    expected = {(1, 2): 0.5, (2, 1): 2, (7, None): 3, (None, 7): 4}
    assert rewarded(objects) == expected
    lines = [json.dumps({"state": each, "reward": row, "terminated": True}) for row, each in enumerate(objects)]
    Path("log.jsonl").write_text("\n".join(lines))
    assert values("log.jsonl") == expected


@pytest.mark.parametrize("order", [["low", "mid", "high"], [3, 1, 2]])
def test_ordered_categories_keep_their_order(order):
    assert list(rewarded(pd.Categorical(sorted(order), order, ordered=True))) == order
    assert list(rewarded(pd.Categorical(order, order))) == sorted(order)


def test_an_enum_orders_its_part_of_the_state():
    table = pl.DataFrame({"a": pl.Series(["high", "low", "low"], dtype=pl.Enum(["low", "high"])), "b": [1, 2, 1]})
    found = values(table.with_row_index("episode"), state=["a", "b"], reward=1, finished="all")
    assert list(found) == [("low", 1), ("low", 2), ("high", 1)]


def test_letter_case():
    states = ["done", "Done", "Done", "x"]
    assert rewarded(states, ignore_case=True) == {"Done": 1, "x": 3}
    assert rewarded(states, ignore_case=True, reward={"DONE": 5}) == {"DONE": 5, "x": 0}
    assert rewarded(states, ignore_case=False) == {"Done": 1.5, "done": 0, "x": 3}
    with pytest.warns(UserWarning, match="'Done' and 'done' differ only in letter case"):
        assert len(rewarded(states)) == 3
    with pytest.raises(ValueError, match="ignore_case=True"):
        rewarded(states, reward={"Done": 1})


def test_an_ending_that_one_export_lacks():
    roles = ROLES | {"reward": {"Lost": 1}, "finished": None}
    with pytest.warns(UserWarning, match="stop_at names the state 'Lost', which never occurs"):
        assert values(TICKETS, stop_at=["Done", "Lost"], **roles)["Open"] == 0
    with pytest.raises(ValueError, match="reward names the state 'Lost', which never occurs"):
        values(TICKETS, stop_at=["Done"], **roles)
    with pytest.raises(ValueError, match="names 'open', but the log has 'Open'"):
        values(TICKETS, stop_at=["Done", "open"], **ROLES)
