import csv
import zipfile

import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

from pipeline.core.errors import InputError
from pipeline.logs.formats.writing import to_table, write_table
from pipeline.logs.reading import read_log
from tests.pipeline.logs.forms import assert_same_log, export

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "{=A1}"]


@pytest.mark.parametrize("ending", ["csv", "csv.gz", "parquet", "xlsx"])
def test_a_converted_log_reads_back_the_same(tmp_path, ending):
    table = export()
    log = read_log(table.assign(**{"=Note": (FORMULAS * 40)[: len(table)], "Rate": 1.234})).log
    write_table(to_table(log), tmp_path / f"log.{ending}")
    assert_same_log(read_log(tmp_path / f"log.{ending}").log, log)


def test_users_columns_do_not_displace_the_standard_ones():
    log = read_log(export().assign(case_id=1).rename(columns={"Case ID": "case:concept:name"})).log
    names = list(to_table(log))
    assert names[:4] == ["case_id", "activity", "timestamp", "start_timestamp"] and names[-1] == "case_id (2)"


def test_csv_cells(tmp_path):
    time = pd.Series(pd.to_datetime(["2024-01-01 01:00:00.5+01:00", *[None] * 5]))
    write_table(pd.DataFrame({"=a": [*FORMULAS, "-5"], "n": -1.5, "t": time}), tmp_path / "out.csv")
    header, *rows = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert header == ["'=a", "n", "t"] and rows[0] == ["'=1+1", "-1.5", "2024-01-01T00:00:00.500Z"]
    assert [row[0] for row in rows[1:]] == ["'+A1", "'-2+3", "'@SUM(A1)", "{=A1}", "-5"] and rows[1][2] == ""


def test_times_are_written_in_the_zone_and_say_so(tmp_path):
    frame = pd.DataFrame({"t": pd.to_datetime(["2024-01-01 09:00Z", "2024-07-01 09:00Z"])})
    for ending in ("csv", "parquet", "xlsx"):
        write_table(frame, tmp_path / f"out.{ending}", "America/St_Johns")
    assert pd.read_csv(tmp_path / "out.csv")["t"].tolist() == ["2024-01-01T05:30:00-03:30", "2024-07-01T06:30:00-02:30"]
    assert pd.read_parquet(tmp_path / "out.parquet")["t"].dt.hour.tolist() == [5, 6]
    sheet = CalamineWorkbook.from_path(tmp_path / "out.xlsx").get_sheet_by_index(0, load_merged_cells=False)
    assert [row[0].hour for row in sheet.to_python()[1:]] == [5, 6]
    with zipfile.ZipFile(tmp_path / "out.xlsx") as archive:
        assert b"America/St_Johns" in archive.read("xl/styles.xml")


@pytest.mark.parametrize(("name", "cell", "marked"), [("a", "Köln", True), ("Größe", "a", True), ("a", "b", False)])
def test_accents_come_with_the_mark_that_excel_needs(tmp_path, name, cell, marked):
    write_table(pd.DataFrame({name: [cell]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf") == marked
    assert pd.read_csv(tmp_path / "out.csv").to_dict("list") == {name: [cell]}


def test_a_workbook_holds_no_formulas(tmp_path):
    write_table(pd.DataFrame({"=a": FORMULAS}), tmp_path / "out.xlsx")
    with zipfile.ZipFile(tmp_path / "out.xlsx") as archive:
        assert b"<f" not in archive.read("xl/worksheets/sheet1.xml")
    sheet = CalamineWorkbook.from_path(tmp_path / "out.xlsx").get_sheet_by_index(0, load_merged_cells=False)
    assert [row[0] for row in sheet.to_python()] == ["=a", *FORMULAS]


@pytest.mark.parametrize("ending", ["csv", "parquet", "xlsx"])
def test_a_table_without_rows(tmp_path, ending):
    write_table(to_table(read_log(export()).log)[:0], tmp_path / f"out.{ending}")
    assert (tmp_path / f"out.{ending}").stat().st_size


def test_a_failure_leaves_the_old_file_alone(tmp_path):
    path = tmp_path / "out.xlsx"
    path.write_text("old")
    with pytest.raises(InputError, match="1,048,575 rows"):
        write_table(pd.DataFrame({"n": range(2**20)}), path)
    for wrong, message in (("out.txt", r"\.parquet"), ("missing/out.csv", "Cannot write")):
        with pytest.raises(InputError, match=message):
            write_table(pd.DataFrame({"n": [1]}), tmp_path / wrong)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


def test_a_later_batch_decides_the_mark_and_the_decimals(tmp_path):
    times = pd.to_datetime(["2024-01-01 10:00:00.000", "2024-01-01 10:00:00.250"], utc=True)
    table = pd.DataFrame({"town": ["Bonn", "Köln"], "at": times})
    write_table([table[:1], table[1:]], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text("utf-8").splitlines() == [
        '\ufeff"town","at"',
        '"Bonn","2024-01-01T10:00:00.000Z"',
        '"Köln","2024-01-01T10:00:00.250Z"',
    ]
