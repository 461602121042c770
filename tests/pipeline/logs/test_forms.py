"""However a log is saved, it reads the same; however a file is damaged, the reader says so."""

import contextlib
import gzip
import io
import zipfile

import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.core.errors import InputError
from pipeline.logs import limits
from pipeline.logs.options import Question
from pipeline.logs.preview import preview
from pipeline.logs.reading import read_log
from tests.pipeline.logs.forms import NUMBERS, TIMES, ZONE, Form, as_bytes, assert_same_log, export, read_bytes

CONTAINERS = ["csv", "json", "jsonl", "mxml", "xlsx", "typed xlsx", "parquet", "xes"]
forms = st.builds(
    Form,
    container=st.sampled_from(["csv"] * 6 + CONTAINERS),
    packing=st.sampled_from(["", "gzip", "zip"]),
    separator=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    times=st.sampled_from(list(TIMES)),
    numbers=st.sampled_from(list(NUMBERS)),
    missing=st.sampled_from(["", "?", "NULL", "#N/A"]),
    split_times=st.sampled_from([False, False, True]),
    clutter=st.frozensets(st.sampled_from(["title", "footer", "empty rows", "repeated header"])),
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("forms")


@pytest.fixture(scope="module")
def expected():
    return read_log(export()).log


def test_the_log_holds_what_the_table_does(expected):
    table = export().sort_values("Case ID", kind="stable").reset_index(drop=True)
    assert expected.cases["id"].take(expected.case_of).tolist() == table["Case ID"].tolist()
    assert expected.events["activity"].tolist() == table["Activity"].tolist()
    assert expected.events["start"].equals(table["Start"]) and expected.events["end"].equals(table["End"])
    assert expected.attributes["Cost"].equals(table["Cost"])
    assert expected.attributes["Region"].tolist() == table["Region"].tolist()
    assert table["End"].isna().any()
    assert table["Start"].dt.tz_convert(ZONE).dt.strftime("%z").nunique() == 2


@settings(max_examples=120)
@given(forms)
def test_every_form_gives_the_same_log(folder, expected, form):
    reading = read_bytes(folder, as_bytes(export(), form), timezone=ZONE)
    assert_same_log(reading.log, expected)
    assert form.container in ("xes", "mxml") or reading.report.rows == len(export())
    assert_same_log(read_log(folder / "log", reading.options).log, expected)


@settings(max_examples=120)
@given(forms, st.randoms(use_true_random=True))
def test_a_damaged_file_never_gives_a_traceback(folder, form, random):
    data = bytearray(as_bytes(export(), form))
    for _ in range(random.randint(1, 4)):
        first = random.randrange(len(data) + 1) if random.random() < 0.7 else random.randrange(100)
        patch = random.choice([b"", b'"', b"\0", b"\n", b";,", random.randbytes(5)])
        data[first : first + random.choice([0, 1, 30, 10**6])] = patch
    with contextlib.suppress(InputError):
        assert len(read_bytes(folder, bytes(data)).log.events) <= 2 * len(export())
    with contextlib.suppress(InputError):
        preview(folder / "log")


@pytest.mark.parametrize(
    "form", [*(Form(container) for container in CONTAINERS), Form(packing="gzip"), Form(packing="zip")], ids=str
)
def test_a_truncated_file_is_refused(tmp_path, form):
    data = as_bytes(export(), form)
    cut = data.rindex(b"T", 0, len(data) // 2) if form == Form() else len(data) // 2
    with pytest.raises(InputError, match="cut off"):
        read_bytes(tmp_path, data[:cut])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"case,activity,time\n", "no rows"),
        (b"1,a,2024-01-01\n1,b,2024-01-02\n", "no header"),
        (b"\n<!DOCTYPE html><html><body>Sign in</body></html>", "web page"),
        (b"<?xml version='1.0'?><definitions/>", "not an XES log"),
        (b"%PDF-1.7", "PDF"),
        (b"<log></log>", "no events"),
        (b'case,time,activity\n1,2024-01-01,"a\n1,2024-01-02,b\n1,2024-01-03,c\n', "row 2 opens a quote"),
        (b'case,activity,time\n1,a,2024-01-01\n1,"a,2024-01-01\n1,b,2024-01-02\n1,c,2024-01-03\n', "opens a quote"),
    ],
)
def test_what_is_no_log_is_refused_for_what_it_is(tmp_path, data, message):
    with pytest.raises(InputError, match=message):
        read_bytes(tmp_path, data)


def test_xml_entities_do_not_reach_other_files(tmp_path):
    secret = tmp_path / "secret.txt"
    secret.write_text("hidden")
    xes = f'<!DOCTYPE log [<!ENTITY e SYSTEM "{secret.as_uri()}">]><log><trace>&e;</trace></log>'
    with pytest.raises(InputError, match="entities"):
        read_bytes(tmp_path, xes)


def test_an_accent_far_into_the_file_decides_the_encoding(tmp_path):
    text = "case,activity,time\n" + "1,Open,2024-01-01\n" * 2000 + "1,Prüfung für Änderung abschließen,2024-01-02\n"
    assert "Prüfung für Änderung abschließen" in read_bytes(tmp_path, text.encode("cp1252")).report.warnings[0]
    with pytest.raises(InputError, match="`encoding`"):
        read_bytes(tmp_path, text.encode("cp1252"), encoding="utf-8")


def test_a_guessed_encoding_is_reported_when_only_the_header_shows_it(tmp_path):
    text = "N° dossier;Étape;Date de début\n" + "1;Open;2024-01-01\n1;Close;2024-01-02\n" * 500
    report = read_bytes(tmp_path, text.encode("cp1252")).report
    assert report.findings[0].examples == ["N° dossier", "Étape", "Date de début"]


def test_ragged_rows_keep_their_place(tmp_path):
    rows = ["1,a,2024-01-01,x", "1,b,2024-01-01", "1,c,2024-01-01,x,", "1,d,2024-01-01,x,y", "1,e,2024-01-01,x"]
    reading = read_bytes(tmp_path, "\n".join(["case,activity,time,note", *rows]))
    assert reading.log.events["activity"].tolist() == list("abcde")
    assert reading.log.attributes["note"].dropna().tolist() == ["x", "x", "x,y", "x"]
    assert "row 5 (1,d," in reading.report.warnings[0]


def test_shifted_cells_are_mended_or_asked_about(tmp_path):
    text = "case|part|activity|time|note\n1|Nut|Open|2024-01-01|\n1|Nut|Close|2024-01-02|\n2|Bolt|M8|{}|2024-01-03|\n"
    log = read_bytes(tmp_path, text.format("Open")).log
    assert (log.attributes["part"].iloc[-1], log.events["activity"].iloc[-1]) == ("Bolt|M8", "Open")
    with pytest.raises(Question, match=r"shifted.*row 4"):
        read_bytes(tmp_path, text.format("Unseen"))
    report = read_bytes(tmp_path, text.format("Unseen"), shifted_rows="skip").report
    assert (report.rows, report.events) == (3, 2)


@pytest.mark.parametrize(
    "start",
    [
        "Report\nFilter: a, b, c, d\ncase,activity,time,x\n",
        "From,2024-01-01,To,2024-02-01\nOwner,Clerk,Team,B\ncase,activity,time,x\n",
        "sep=,\ncase,activity,time,31/12/2023\n",
        "order,step,when,x\n1,Start case,,\n",
    ],
)
def test_the_header_is_found_among_other_wide_rows(tmp_path, start):
    report = read_bytes(tmp_path, f"{start}1,a,2024-01-01,1\n1,End case,2024-01-02,2\n").report
    assert (report.events, report.columns["timestamp"] in ("time", "when")) == (2, True)


def test_a_zip_of_several_logs_is_refused(tmp_path):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("a.csv", "")
        archive.writestr("b.csv", "")
    with pytest.raises(InputError, match=r"a\.csv, b\.csv"):
        read_bytes(tmp_path, file.getvalue())


def test_merged_cells_and_a_stray_cell_in_a_workbook(tmp_path):
    def write(stray):
        with xlsxwriter.Workbook(tmp_path / "log.xlsx") as workbook:
            sheet = workbook.add_worksheet()
            sheet.write_row("B3", ["case", "activity", "time"])
            sheet.merge_range("B4:B5", "007")
            sheet.write_column("C4", ["a", "b"])
            sheet.write_column("D4", [45356.5, 45357.5])
            sheet.write(stray, "x")
        return tmp_path / "log.xlsx"

    log = read_log(write("A1")).log
    assert (log.cases["id"].tolist(), len(log.events)) == (["007"], 2)
    for far in ("ZZ1000000", "XFD4", "A1048576"):
        reading = read_log(write(far))
        assert_same_log(reading.log, log)
        assert [finding.examples for finding in reading.report.findings if finding.kind == "stray_cells"] == [[far]]


def test_limits(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="1,000 columns"):
        read_bytes(tmp_path, ",".join(f"c{n}" for n in range(1001)) + "\n" + "1," * 1000 + "1\n")
    with pytest.raises(InputError, match="100,001 events"):
        read_log(pd.DataFrame({"case": "a", "activity": "b", "time": pd.date_range("2024", periods=100_001, freq="s")}))
    monkeypatch.setattr(limits, "SMALL_FILE_BYTES", 2**20)
    with pytest.raises(InputError, match="Unpacked, the file is over"):
        read_bytes(tmp_path, gzip.compress(b"0" * 2**24))
    monkeypatch.setattr("pipeline.logs.formats.workbook.MAX_WORKBOOK_BYTES", 1000)
    with pytest.raises(InputError, match="workbook is over"):
        read_bytes(tmp_path, as_bytes(export(), Form("xlsx")))
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="The file is over"):
        read_bytes(tmp_path, as_bytes(export(), Form()))


@pytest.mark.parametrize(
    "form",
    [Form(), Form(encoding="utf-16", packing="gzip"), Form("xes"), Form("jsonl"), Form("parquet"), Form("xlsx")],
    ids=str,
)
def test_a_preview_reads_only_the_start(tmp_path, monkeypatch, form):
    monkeypatch.setattr("pipeline.logs.preview.HEAD_BYTES", 6000)
    monkeypatch.setattr("pipeline.logs.formats.xml_traces.BLOCK_BYTES", 6000)
    whole = read_bytes(tmp_path, as_bytes(export(), form)).report
    seen = preview(tmp_path / "log")
    assert seen.roles == whole.columns and seen.problem is None
    assert 5 < seen.reading.report.rows < whole.rows
    assert seen.rows[whole.columns["case"]][0] == "NA"


def test_a_preview_turns_doubt_into_a_question(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("case,activity,time\n1,a,01/02/2024\n1,b,03/02/2024\n")
    seen = preview(path)
    assert list(seen.rows) == ["case", "activity", "time"] and seen.reading is None
    assert (seen.problem.option, list(seen.problem.choices)) == ("time_format", ["%d/%m/%Y", "%m/%d/%Y"])
