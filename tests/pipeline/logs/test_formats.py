"""What each format knows beyond text: its types, its hidden parts and its own names for things."""

import json
import uuid
import zipfile
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from pipeline.core.errors import InputError
from pipeline.core.event_log import EventLog
from pipeline.logs.reading import ReadOptions, read_log
from tests.pipeline.logs.forms import assert_same_log, read_bytes

NINE = pd.Timestamp("2024-01-01 09:00", tz="UTC")


def read_parquet(folder, columns, options=None, **settings):
    table = pa.table({"case": ["1", "1"], "activity": ["a", "b"], "time": [NINE, NINE]} | columns)
    pq.write_table(table, folder / "log", **settings)
    return read_log(folder / "log", ReadOptions(**options or {})).log


@pytest.mark.parametrize("scale", [0, 10])
def test_long_decimals_and_integers_keep_every_digit(tmp_path, scale):
    ids = [202401010000000001, 202401010000000002]
    decimals = pa.array(map(Decimal, ids), pa.decimal128(38, scale))
    log = read_parquet(tmp_path, {"case": decimals, "Card": ids, "Cost": [Decimal("1.125"), Decimal(0)]})
    assert log.cases["id"].tolist() == log.attributes["Card"].tolist() == list(map(str, ids))
    assert log.attributes["Cost"].tolist() == [1.125, 0]


def test_uuids_read_as_people_write_them(tmp_path):
    ids = [uuid.UUID(int=number << 100) for number in (1, 2)]
    log = read_parquet(tmp_path, {"case": pa.array([one.bytes for one in ids], pa.uuid())})
    assert log.cases["id"].tolist() == list(map(str, ids))


def test_int96_times_are_utc(tmp_path):
    due = pa.array([pd.Timestamp("9999-12-31"), pd.Timestamp("2024-02-01")], pa.timestamp("us"))
    settings = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    log = read_parquet(tmp_path, {"due": due}, {"timezone": "Asia/Tokyo"}, **settings)
    assert log.latest_time == NINE and log.attributes["due"].isna().tolist() == [True, False]


def test_an_open_document_with_a_far_cell(tmp_path):
    def row(*cells):
        texts = (f'<table:table-cell office:value-type="string"><text:p>{c}</text:p></table:table-cell>' for c in cells)
        return f"<table:table-row>{''.join(texts)}</table:table-row>"

    gap = '<table:table-row table:number-rows-repeated="900000"><table:table-cell/></table:table-row>'
    rows = row("case", "activity", "time") + row(1, "a", "2024-01-01") + row(1, "b", "2024-01-02") + gap + row("x")
    with zipfile.ZipFile(tmp_path / "log.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content><table:table table:name="Log">{rows}</table:table></office:document-content>',
        )
    report = read_log(tmp_path / "log.ods").report
    assert (report.events, report.count("empty_rows"), report.source["format"]) == (2, 1, "OpenDocument")


def test_a_workbooks_durations_and_hidden_sheets(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "log.xlsx") as workbook:
        shown, hidden = workbook.add_worksheet("Log"), workbook.add_worksheet("Old")
        for sheet, rows in ((shown, 2), (hidden, 9)):
            sheet.write_row(0, 0, ["case", "activity", "time", "Effort"])
            for row in range(1, rows + 1):
                sheet.write_row(row, 0, [1, sheet.name, f"2024-01-0{row}"])
                sheet.write_number(row, 3, row * 0.75, workbook.add_format({"num_format": "[h]:mm:ss"}))
        hidden.hide()
    reading = read_log(tmp_path / "log.xlsx")
    assert reading.log.attributes["Effort"].tolist() == [18 * 3600, 36 * 3600] and not reading.report.warnings
    assert read_log(tmp_path / "log.xlsx", ReadOptions(sheet="Old")).report.events == 9


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_nul_is_nothing(tmp_path, encoding):
    text = "case,activity,time,no\0te\n1,Prüfung\0,2024-01-01,\0\n1,Abschluß prüfen,2024-01-02,x\0y\n"
    log = read_bytes(tmp_path, text.encode(encoding)).log
    assert log.events["activity"].tolist() == ["Prüfung", "Abschluß prüfen"]
    assert log.attributes["note"].dropna().tolist() == ["xy"]


def test_both_ways_of_writing_an_accent_are_one_value(tmp_path):
    text = "case,activity,time\n1,Pr\u00fcfen,2024-01-01\n1,Pru\u0308fen,2024-01-02\n"
    assert read_bytes(tmp_path, text).report.activities == 1


def xes(classifiers, **values):
    events = ""
    for row, cells in enumerate(zip(*values.values(), strict=True), 1):
        strings = "".join(f'<string key="{key}" value="{cell}"/>' for key, cell in zip(values, cells, strict=True))
        events += f'<event><date key="time:timestamp" value="2024-01-0{row}"/>{strings}</event>'
    declared = "".join(f'<classifier name="{name}" keys="{keys}"/>' for name, keys in classifiers.items())
    return f"<log>{declared}<trace>{events}</trace></log>"


@pytest.mark.parametrize(
    ("classifiers", "asked", "meant"),
    [
        ({"Who": "org:resource", "What": "'long name' lifecycle:transition"}, None, ["Open", "Close"]),
        ({"Both": "concept:name org:resource"}, None, ["01 - Ann", "02 - Bo"]),
        ({"Code": "concept:name", "Name": "long name"}, "Name", ["Open", "Close"]),
        ({"Gone": "absent"}, None, ["01", "02"]),
    ],
)
def test_xes_classifiers_name_the_activity(tmp_path, classifiers, asked, meant):
    text = xes(
        classifiers, **{"concept:name": ["01", "02"], "long name": ["Open", "Close"], "org:resource": ["Ann", "Bo"]}
    )
    first = read_bytes(tmp_path, text, activity=asked)
    assert first.log.events["activity"].tolist() == meant
    assert_same_log(read_log(tmp_path / "log", first.options).log, first.log)


def test_xes_strings_are_numbers_only_if_nothing_is_lost(tmp_path):
    values = {"concept:name": "ab", "Version": ["1.10", "1.1"], "Items": ["12", "3"], "Price": ["1.10", "2.50"]}
    attributes = read_bytes(tmp_path, xes({}, **values)).log.attributes
    assert attributes.to_dict("list") == {"Version": ["1.10", "1.1"], "Items": [12, 3], "Price": [1.1, 2.5]}


@pytest.mark.parametrize("wrap", [list, lambda rows: {"total": 4, "result": rows}, pd.DataFrame])
def test_a_real_number_among_text_ignores_the_decimal_comma(tmp_path, wrap):
    values = [1.125, "", "1.125", None]
    rows = [{"case": 7.0, "activity": 'a "b"', "time": "2024-01-01", "Cost": one, "Part": one} for one in values]
    options = ReadOptions(decimal=",", kinds={"Cost": "number", "Part": "text"})
    (tmp_path / "log").write_text("" if wrap is pd.DataFrame else json.dumps(wrap(rows)))
    log = read_log(wrap(rows) if wrap is pd.DataFrame else tmp_path / "log", options).log
    assert log.attributes["Cost"].fillna(0).tolist() == [1.125, 0, 1125, 0]
    assert log.attributes["Part"].dropna().tolist() == ["1.125", "1.125"]
    assert (log.cases["id"][0], log.events["activity"][0]) == ("7", 'a "b"')


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_nested_json_has_a_row_for_each_innermost_record(tmp_path, encoding):
    events = [{"id": 1, "activity": "a", "time": "2024-01-01"}, {"id": 2, "activity": "b", "time": "2024-01-02"}]
    cases = [
        {"case": case, "id": 9, "customer": {"tier": "Gold"}, "tags": [{"x": 1}], "events": events} for case in "xy"
    ]
    log = read_bytes(tmp_path, json.dumps({"data": {"cases": cases}}, indent=1).encode(encoding)).log
    assert log.events["activity"].tolist() == list("abab")
    assert log.attributes.iloc[1].to_dict() == {"id": "9", "customer.tier": "Gold", "events.id": "2"}


def test_a_later_export_skips_its_unreadable_times_unless_all_are():
    frame = pd.DataFrame({"case": 1, "activity": "a", "time": pd.date_range("2024", periods=6).astype("str")})
    options = read_log(frame).options
    report = read_log(frame.assign(time=["x", "y", *frame["time"][2:]]), options).report
    assert (report.events, report.count("unreadable_times")) == (4, 2)
    with pytest.raises(InputError, match="not times"):
        read_log(frame.assign(time="soon"), options)


def test_a_column_of_unique_values_is_stored_once(tmp_path):
    def stored(events):
        rows = pd.RangeIndex(events)
        frame = pd.DataFrame(
            {"case": rows // 10, "activity": "a", "time": pd.date_range("2024", periods=events, freq="s")}
        )
        log = read_log(frame.assign(Note=pd.util.hash_pandas_object(rows).map("note {:x}".format), Empty=None)).log
        log.save(tmp_path)
        assert_same_log(EventLog.load(tmp_path), log)
        return log, (tmp_path / "events.parquet").stat().st_size

    (_, small), (log, large) = stored(20_000), stored(100_000)
    assert large < 5.5 * small
    log.sample(2).save(tmp_path)
    assert (tmp_path / "events.parquet").stat().st_size < 10_000
