import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.core.errors import InputError
from pipeline.logs.columns.lifecycle import pair
from pipeline.logs.columns.roles import ROLES
from pipeline.logs.options import Question
from pipeline.logs.reading import ReadOptions, read_log
from tests.pipeline.logs.forms import export, read_bytes


def read_columns(options=None, **columns):
    frame = pd.DataFrame({"case": "1", "activity": "a", "time": "2024-01-01", **columns})
    return read_log(frame, ReadOptions(**options or {}))


def ends(reading):
    return reading.log.events["end"].dt.tz_localize(None).tolist()


def times(*texts):
    return [pd.Timestamp(text) for text in texts]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2024-03-05T14:07:09.1234567Z", "2024-03-05 14:07:09.123456"),
        ("2024/3/5 4:07", "2024-03-05 04:07"),
        ("2024-03-05 14:07:09,5 +0130", "2024-03-05 12:37:09.5"),
        ("5. März 2024, 14:07", "2024-03-05 14:07"),
        ("5 de agosto de 2024", "2024-08-05"),
        ("5 juil. 2024 14h07", "2024-07-05 14:07"),
        ("March 5th, 2024 at 12:07 a.m.", "2024-03-05 00:07"),
        ("05-MAR-24 02.07.09.000000 PM", "2024-03-05 14:07:09"),
        ("05MAR2024:14:07:09", "2024-03-05 14:07:09"),
        ("Tue, 05 Mar 2024 14:07:09 GMT", "2024-03-05 14:07:09"),
        ("Tue Mar 05 14:07:09 CET 2024", "2024-03-05 13:07:09"),
        ("2024年3月5日 14:07", "2024-03-05 14:07"),
        ("Tue Mar 05 2024 14:07:09 GMT+0100 (Central European Standard Time)", "2024-03-05 13:07:09"),
        ("25/03/2024 à 14h07", "2024-03-25 14:07"),
        ("25.03.2024 um 14:07 Uhr", "2024-03-25 14:07"),
        ("25/03/2024 02:07 p.\xa0m.", "2024-03-25 14:07"),
        ("20240305", "2024-03-05"),
        ("2024-03-05 24:00:00", "2024-03-06"),
        ("1709647629.25", "2024-03-05 14:07:09.25"),
        (1709647629123456789, "2024-03-05 14:07:09.123456"),
        (45356.5, "2024-03-05 12:00"),
    ],
)
def test_times_as_systems_write_them(written, meant):
    assert ends(read_columns(time=[written])) == times(meant)


@given(st.lists(st.datetimes(pd.Timestamp("1972"), pd.Timestamp("2098")), min_size=1, max_size=20))
def test_times_agree_with_the_standard_library(moments):
    written = [moment.strftime("%m/%d/%Y %I:%M:%S.%f %p") for moment in moments]
    assert ends(read_columns({"time_format": "%m/%d/%Y"}, time=written)) == sorted(moments)


@pytest.mark.parametrize(
    "written",
    [
        ["01/02/2024", "03/02/2024"],
        ["25/03/2024", "26/03/2024", "03/27/2024"],
        ["03/09/2019", "05/09/2019", "03/19/2019"],
        ["24-03-14", "24-03-15", "24-03-20"],
    ],
)
def test_doubt_about_day_and_month_is_never_guessed_away(written):
    with pytest.raises(Question, match="`time_format`") as raised:
        read_columns(time=written)
    assert len(raised.value.choices) == 2


@pytest.mark.parametrize(
    ("written", "time_format", "meant"),
    [
        (["11/03/2024", "13/03/2024"], None, ["2024-03-11", "2024-03-13"]),
        (["02/02/2024", "03/03/2024"], None, ["2024-02-02", "2024-03-03"]),
        (["1.2.24 10:00"], "%m/%d/%Y", ["2024-01-02 10:00"]),
        (["1.2.2024 10:00"], "dd.MM.yyyy HH:mm", ["2024-02-01 10:00"]),
        (["24-03-14"], "%y/%m/%d", ["2024-03-14"]),
        (["01022024"], "%d%m%Y", ["2024-02-01"]),
        (["10:30 on 2024.032"], "%H:%M on %Y.%j", ["2024-02-01 10:30"]),
    ],
)
def test_the_order_of_day_and_month(written, time_format, meant):
    assert ends(read_columns({"time_format": time_format}, time=written)) == times(*meant)


def test_the_hours_that_summer_time_skips_and_repeats():
    written = ["2024-03-31 02:30", "2024-10-27 02:40", "2024-10-27 02:10", "2024-10-27 03:00"]
    reading = read_columns({"timezone": "Europe/Rome"}, time=written, activity=list("abcd"))
    assert ends(reading) == times("2024-03-31 01:30", "2024-10-27 00:40", "2024-10-27 01:10", "2024-10-27 02:00")
    assert reading.log.events["activity"].tolist() == list("abcd")


def test_one_date_for_a_start_and_an_end(tmp_path):
    text = "Case,Activity,Date,Start time,End time\n1,a,2024-01-01,23:00,01:00\n1,b,2024-01-02,09:00,10:00\n"
    first = read_bytes(tmp_path, text)
    assert ends(first) == times("2024-01-02 01:00", "2024-01-02 10:00")
    later = read_bytes(tmp_path, text[:39] + "1,c,2024-01-03,09:00,\n", **first.options.model_dump())
    assert later.log.events["end"].isna().all()


def test_sap_dates_and_times(tmp_path):
    reading = read_bytes(tmp_path, "CASE_KEY;ACTIVITY;UDATE;UTIME\n1;a;20240102;093000\n1;b;20240102;141500\n")
    assert ends(reading) == times("2024-01-02 09:30", "2024-01-02 14:15")


def test_times_of_day_that_a_spreadsheet_took_for_numbers():
    frame = pd.DataFrame({"case": 1, "activity": "a", "UDATE": 20240102, "UTIME": [5, 93000, 101500, 141500]})
    clocks = ("00:00:05", "09:30", "10:15", "14:15")
    assert ends(read_log(frame)) == times(*(f"2024-01-02 {clock}" for clock in clocks))


def test_a_duration_is_not_the_time_of_day():
    columns = {"case": 1, "activity": "a", "Date": "2024-01-02", "Response time": ["02:30"]}
    assert ends(read_log(pd.DataFrame(columns))) == times("2024-01-02")
    log = read_log(pd.DataFrame(columns | {"Response date": "2024-01-03"})).log
    assert log.attributes["Response date + Response time"][0] == pd.Timestamp("2024-01-03 02:30", tz="UTC")


def test_numbers_that_are_read_as_days_are_pointed_out():
    assert read_columns(time=[36000.5, 36004]).report.count("day_numbers") == 2


def test_nothing_is_dropped_silently(tmp_path):
    good = "".join(f"1,a,2024-01-{day:02},2024-01-{day:02},2024-02-01\n" for day in range(1, 11))
    odd = (
        "1,a,2024-01-01,2024-01-01,2024-02-01\n"
        "?,a,2024-01-01,2024-01-01,2024-02-01\n"
        "2,,2024-01-01,2024-01-01,2024-02-01\n"
        "2,a,,,2024-02-01\n"
        "2,a,2024-01-01,soon,2024-02-01\n"
        "2,a,1900-01-01,1970-01-01 01:00,2024-02-01\n"
        "2,b,2024-01-03,2024-01-02,9999-12-31\n"
        "2,c,2024-01-04,9999-12-31,2024-02-01\n"
    )
    reading = read_bytes(tmp_path, f"case,activity,start,end,due\n{good}{odd}")
    report = reading.report
    assert (report.rows, report.events, report.last_event.date().isoformat()) == (18, 13, "2024-01-10")
    singles = ("repeated_rows", "no_case", "no_activity", "no_time", "unreadable_times", "negative_durations")
    assert {finding.kind: report.count(finding.kind) for finding in report.findings} == {
        **dict.fromkeys(singles, 1),
        "placeholder_dates": 3,
    }
    assert any("row 16 (2, a, soon)" in warning for warning in report.warnings)
    assert reading.log.attributes["due"].max() == pd.Timestamp("2024-02-01", tz="UTC")


@pytest.mark.parametrize("typos", [["2025-02-01"], ["2204-01-01", "2042-01-01"]])
def test_a_far_date_never_sets_the_clock(typos):
    days = [*pd.date_range("2024", periods=60).astype("str")]
    first = read_columns(time=days + typos)
    assert first.report.last_event.date().isoformat() == days[-1] and first.report.count("far_dates") == len(typos)
    assert read_columns(first.options.model_dump(), time=days + typos).report.events == len(days)
    assert read_columns({"far_dates": ()}, time=days + typos).report.events == len(days + typos)


def test_a_log_that_thins_out_keeps_its_last_events():
    days = pd.Timestamp("2020") + pd.to_timedelta([*range(100), 110, 130, 170, 260], "D")
    assert read_columns(time=days).report.events == len(days)


def test_an_event_in_the_future_is_skipped_and_one_long_ago_is_pointed_out():
    today = pd.Timestamp.now()
    report = read_columns(time=[today] * 60 + [today + pd.Timedelta(days=days) for days in (9, -9000)]).report
    assert (report.count("far_dates"), report.count("stray_dates")) == (1, 1)


def test_ids_that_a_spreadsheet_rounded_are_pointed_out():
    assert read_columns(case=["1.23457E+11", "1e3"]).report.count("rounded_ids") == 1


def test_a_column_of_mostly_other_things_is_not_the_time():
    with pytest.raises(InputError, match=r"'time' are not times.*`time_format`"):
        read_columns({"timestamp": "time"}, time=["2024-01-01", "x", "y"])


@pytest.mark.parametrize(
    ("name", "written", "meant"),
    [
        ("Cost", ["12", "?", "NA", "1.5e3"], [12, None, None, 1500]),
        ("Cost", ["(1,200.50)", "$3", "4.25-", "−1", "１２"], [-1200.5, 3, -4.25, -1, 12]),
        ("Cost", ["1.234", "5,5"], [1234, 5.5]),
        ("Cost", ["12,34,567.5", "1'000"], [1234567.5, 1000]),
        ("Waiting time", ["45000", "12", "0", "300"], [45000, 12, 0, 300]),
        ("Waiting time", ["0", "5"], [0, 5]),
        ("Number of items", ["1", "2"], [1, 2]),
        ("Torque", ["1.5", "1.7976931348623157e308", "inf"], [1.5, None, None]),
        ("Torque", [1.5, -3.4028235e38], [1.5, None]),
        ("Candidate ID", [45001, 45002], ["45001", "45002"]),
        ("Kundennummer", [5001, 5002], ["5001", "5002"]),
        ("Due", [45356], [pd.Timestamp("2024-03-05", tz="UTC")]),
        ("Desk", ["007", "12"], ["007", "12"]),
        ("Resource", ["112", "?"], ["112", None]),
        ("Customer ID", [112.0, np.nan], ["112", None]),
        ("Card", ["12345678901234567"], ["12345678901234567"]),
        ("Region", ["NA", "None", "-"], ["NA", "None", None]),
        ("Urgent", ["TRUE", "False", True], ["true", "false", "true"]),
        ("Version", ["1.2.10", "1.2.11"], ["1.2.10", "1.2.11"]),
        ("Due", ["31.12.2024", "?"], [pd.Timestamp("2024-12-31", tz="UTC"), None]),
    ],
)
def test_attributes_get_their_types(name, written, meant):
    values = read_columns({"timestamp": "time"}, **{name: written}).log.attributes[name]
    assert [None if pd.isna(value) else value for value in values] == meant


def test_a_lone_separator_is_asked_about(tmp_path):
    text = "case;activity;time;cost\n1;a;2024-01-01;1.234\n"
    with pytest.raises(Question, match=r"1\.234"):
        read_bytes(tmp_path, text)
    assert read_bytes(tmp_path, text, decimal=",").log.attributes["cost"][0] == 1234
    shown_by_another = "case;activity;time;cost;rate\n1;a;2024-01-01;1.234;0,5\n"
    assert read_bytes(tmp_path, shown_by_another).log.attributes["cost"][0] == 1234


def test_ties_follow_the_sorting_column_or_else_the_file():
    assert read_columns(activity=list("cab")).log.events["activity"].tolist() == list("cab")
    assert read_columns(activity=list("cab"), SORTING=["10", "8", "9"]).log.events["activity"].tolist() == list("abc")


def test_ties_in_a_file_that_lists_the_newest_first_are_pointed_out():
    days = ["2024-01-01", "2024-01-02", "2024-01-02"]
    assert read_columns(activity=list("cba"), time=days[::-1]).report.count("backward_ties") == 1
    assert not read_columns(activity=list("abc"), time=days).report.warnings


@pytest.mark.parametrize(
    "names",
    [
        {"case": "Issue key", "before": "From Status", "activity": "To Status", "timestamp": "Transition Date"},
        {"case": "Case Number", "before": "Old Value", "activity": "New Value", "timestamp": "Edit Date"},
        {"case": "Lead ID", "owner": "Activity Owner", "activity": "Activity Type", "timestamp": "Activity Date"},
        {"case": "Case ID", "row": "Activity ID", "activity": "Description", "timestamp": "Time"},
        {"amount": "Claim", "case": "File ref", "activity": "Event", "timestamp": "Event Date"},
        {"amount": "NETWR", "case": "VBELN", "activity": "Activity", "timestamp": "ERDAT"},
        {"person": "Patient ID", "case": "Encounter ID", "activity": "Activity", "timestamp": "Time"},
        {"case": "Vorgangsnummer", "activity": "Vorgang", "resource": "Sachbearbeiter", "timestamp": "Ende"},
        {"case": "N° dossier", "activity": "Étape", "resource": "Utilisateur", "timestamp": "Date de fin"},
        {"case": "Nº de expediente", "activity": "Tarea", "resource": "Usuario", "timestamp": "Fecha fin"},
    ],
    ids=lambda names: names["case"],
)
def test_roles_as_systems_name_them(names):
    case = np.repeat(np.arange(8), 3)
    cells = {
        "case": case,
        "person": case // 2,
        "amount": case + 0.25,
        "before": [None, "Open", "Check"] * 8,
        "activity": ["Open", "Check", "Close"] * 8,
        "resource": ["Ann", "Bo"] * 12,
        "owner": ["Ann", "Bo"] * 12,
        "row": np.arange(24),
        "timestamp": pd.date_range("2024", periods=24),
    }
    report = read_log(pd.DataFrame({name: cells[meaning] for meaning, name in names.items()})).report
    assert report.columns == {role: name for role, name in names.items() if role in ROLES}


def test_a_named_index_is_a_column():
    table = export()
    assert read_log(table.set_index(["Case ID", "End"])).report.columns == read_log(table).report.columns


def test_roles_that_cannot_be_told_are_asked_for():
    frame = pd.DataFrame(
        {"p": list("xyxy"), "q": list("abba"), "r": list("mnnm"), "t": pd.date_range("2024", periods=4)}
    )
    with pytest.raises(Question, match="`case`") as raised:
        read_log(frame)
    assert (raised.value.option, list(raised.value.choices)) == ("case", ["p", "q", "r"])
    assert read_log(frame, ReadOptions(case="P", activity="q")).report.cases == 2
    with pytest.raises(InputError, match="Did you mean 'Resource'"):
        read_log(export(), ReadOptions(resource="Resorce"))


@given(st.lists(st.tuples(st.integers(0, 2), st.booleans()), max_size=30))
def test_pairing_is_first_in_first_out(rows):
    queues, expected = {}, []
    for row, (key, opens) in enumerate(rows):
        if opens:
            queues.setdefault(key, []).append(row)
        elif queues.get(key):
            expected.append((queues[key].pop(0), row))
    keys, opens = np.array([key for key, _ in rows], int), np.array([opens for _, opens in rows], bool)
    assert list(zip(*pair([keys], np.arange(len(rows)), opens, ~opens), strict=True)) == sorted(expected)


def test_lifecycle_rows_become_executions():
    reading = read_columns(
        activity=list("aaabbcc"),
        lifecycle=["schedule", "START", "complete", "complete", "start", "complete", "start"],
        time=[f"2024-01-0{day}" for day in (1, 2, 3, 4, 4, 5, 6)],
        resource=["", "x", "", "y", "y", "z", "z"],
    )
    events = reading.log.events
    assert events["start"].dt.day.tolist() == [2, 4, 5, 6] and events["end"].dt.day.fillna(0).tolist() == [3, 4, 5, 0]
    assert reading.log.attributes["resource"].tolist() == list("xyzz")
    assert [reading.report.count(kind) for kind in ("other_transitions", "unpaired_starts", "unpaired_completes")] == [
        1
    ] * 3


def test_other_lifecycle_values_refine_a_guessed_activity():
    columns = {"lifecycle": ["Assigned", "Wait - User"]}
    assert read_columns(**columns).log.events["activity"].tolist() == ["a - Assigned", "a - Wait - User"]
    assert read_columns({"activity": "activity"}, **columns).log.events["activity"].tolist() == ["a", "a"]


def test_filters():
    table = export(30)
    first = table.groupby("Case ID")["Start"].min()

    def ids(**options):
        return set(read_log(table, ReadOptions(**options)).log.cases["id"])

    kept = read_log(table, ReadOptions(where=("activity=check*|SEND REMINDE?",), ignore=("Resource", "cost")))
    assert kept.report.events == table["Activity"].str.match("Check|Send reminder").sum()
    assert list(kept.log.attributes) == ["Region", "Amount"] and kept.log.schema.resource is None
    assert ids(exclude_cases=("A*", "NA")) == {"007", "7", "null", "1e3"}
    assert ids(exclude_where=("Region=NA",)) == set(table["Case ID"][table["Region"] != "NA"])
    day = first.sort_values().iloc[10].date()
    assert ids(started_from=day) == set(first.index[first.dt.date >= day])
    assert ids(started_until=day) == set(first.index[first.dt.date <= day])
    with pytest.raises(InputError, match="No row matches"):
        ids(where=("Activity=[a-z]*",))


def test_a_case_table(tmp_path):
    (tmp_path / "events").write_text("case,activity,time,cost\n1,a,2024-01-01,1\n01,a,2024-01-01,2\n3,a,2024-01-01,3\n")
    (tmp_path / "cases").write_text("rank;key;cost\n3;01;20\n7;1;10\n8;4;40\n")
    reading = read_log(tmp_path / "events", case_table=tmp_path / "cases")
    assert reading.log.attributes["case:cost"].fillna(0).tolist() == [20, 10, 0]
    assert (reading.report.count("unlisted_cases"), reading.report.count("empty_cases")) == (1, 1)


def test_a_tiny_later_export_is_read_like_the_first(tmp_path):
    header = "case;activity;start;end;desk;cost;due"
    rows = "1;a;25/01/2024;26/01/2024;B2;1,5;27/01/2024\n1;b;27/01/2024;28/01/2024;7;2;27/01/2024\n"
    first = read_bytes(tmp_path, f"{header};gone\n{rows}")
    options = ReadOptions.model_validate_json(first.options.model_dump_json())
    later = read_bytes(tmp_path, f"{header};new\n2;a;01/02/2024;;7;1.234;;x\n", **options.model_dump())
    assert later.log.schema == first.log.schema
    assert later.log.attributes.dtypes.map(str).to_dict() == first.log.attributes.dtypes.map(str).to_dict()
    assert later.log.attributes.iloc[0, :2].tolist() == ["7", 1234] and later.log.events["start"][0].month == 2
    assert (later.report.count("missing_columns"), later.report.count("new_columns")) == (1, 1)


def test_a_later_export_with_day_and_month_swapped_is_refused():
    options = read_columns(time=["25/02/2024"]).options.model_dump()
    swapped = ["03/11/2024", "03/12/2024", "03/13/2024"]
    with pytest.raises(InputError, match=r"month first.*`time_format` %m/%d/%Y"):
        read_columns(options, time=swapped)
    assert ends(read_columns(options | {"time_format": "%m/%d/%Y"}, time=swapped))[0] == pd.Timestamp("2024-03-11")


def test_a_later_export_may_lack_a_role_or_ignore_a_column():
    options = read_log(export()).options.model_copy(update={"ignore": ("Region",)})
    later = read_log(export().drop(columns="Start"), options)
    assert later.log.attributes["Region"].isna().all()
    assert [finding.examples for finding in later.report.findings if finding.kind == "missing_columns"] == [["Start"]]


def test_xes_traces(tmp_path):
    event = '<event><string key="concept:name" value="a"/><int key="n" value="1"/>'
    event += '<date key="time:timestamp" value="2024-01-01"/></event>'
    trace = (
        f'<trace><string key="concept:name" value="x"/><int key="n" value="2"/><int key="m" value="3"/>{event}</trace>'
    )
    reading = read_bytes(tmp_path, f"<log>{trace}{trace}<trace/><trace>{event}</trace></log>")
    assert reading.log.cases["id"].tolist() == ["Trace 4", "x", "x (2)"]
    assert reading.log.attributes.iloc[1].to_dict() == {"n": 1, "case:n": 2, "m": 3}
    assert (reading.report.count("empty_cases"), reading.report.count("repeated_ids")) == (1, 1)
