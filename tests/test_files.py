"""Small files as people save them, each with the command and the right result."""

import glob
import io
import json
import re
from pathlib import Path

import polars as pl
import pytest

from passiverl_fast._cli import main

CASES = json.loads((Path(__file__).parent / "data" / "files.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_file_gives_the_right_result_or_a_message(case, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, text in case["files"].items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text.encode(case.get("encoding", "utf-8")))
    expected = case["expect"]
    as_given = case["command"].split()
    as_a_shell_would = [match for word in as_given for match in sorted(glob.glob(word)) or [word]]
    for arguments in (as_given, as_a_shell_would):
        status, (out, err) = main(arguments), capsys.readouterr()
        if "error" in expected:
            assert status == 2
            assert re.search(expected["error"], err)
            continue
        assert status == 0, err
        table = pl.read_csv(io.StringIO(out), infer_schema=False)
        assert len(table) == expected.get("rows", len(table))
        values = dict(zip(table.to_series(), table["adp" if "adp" in table else "value"].cast(float), strict=True))
        for state, value in expected.get("values", {}).items():
            assert values[state] == pytest.approx(float(value), rel=1e-6, nan_ok=True)
