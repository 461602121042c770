"""In whatever shape and language a process is exported, it has the same cases, steps and states."""

import contextlib
import json
from random import Random

import pandas as pd
import pytest

from pipeline import api
from pipeline.core.errors import InputError
from pipeline.logs.intake import IntakeOptions, LogFiles, ingest
from pipeline.logs.merging.merge import merge
from pipeline.logs.options import NoEvents, Question, ReadOptions
from pipeline.logs.preview import preview
from pipeline.logs.reading import read_log
from tests.pipeline.logs.forms import assert_same_log, read_bytes
from tests.pipeline.logs.shapes import (
    CUT_OFF,
    HEADINGS,
    STATUSES,
    as_cases,
    as_changes,
    as_events,
    as_intervals,
    as_ocel,
    headings,
    tickets,
)

WRITERS = {
    "events": as_events,
    "changes": as_changes,
    "changes, with a creation row": lambda *given: as_changes(*given, creation="row"),
    "changes, with a creation column": lambda *given: as_changes(*given, creation="column", present=True),
    "intervals": as_intervals,
    "cases": as_cases,
}
ORDERS = {
    "by case": lambda table: table,
    "newest first": lambda table: table[::-1],
    "shuffled": lambda table: table.sample(frac=1, random_state=0),
}
LAYOUTS = ["%Y-%m-%dT%H:%M:%SZ", "%d.%m.%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p"]
JIRA = headings("jira")


def steps_of(log):
    return list(zip(log.cases["id"].take(log.case_of), log.events["activity"], log.events["end"], strict=True))


def true_steps(table):
    return list(table[["case", "status", "time"]].itertuples(index=False, name=None))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("shapes")


@pytest.mark.parametrize("language", HEADINGS)
@pytest.mark.parametrize("shape", WRITERS)
def test_every_shape_gives_the_same_cases_and_states(folder, shape, language, seed=0):
    random = Random(f"{shape} {language} {seed}")
    table, names, layout = tickets(random.randrange(1000)), headings(language), random.choice(LAYOUTS)
    written = random.choice(list(ORDERS.values()))(WRITERS[shape](table, names))
    written[random.sample(list(written), written.shape[1])].to_csv(folder / "log", index=False, date_format=layout)
    intake = ingest(LogFiles(folder / "log"), IntakeOptions())
    assert intake.report.shape == shape.partition(",")[0]
    # A history without a row for the creation cannot show the cases in which nothing has changed yet.
    assert steps_of(intake.log) == true_steps(table[table["case"].isin(written[names["case"]])])
    assert set(intake.log.cases["id"][intake.log.finished]) == set(table["case"][table["status"] == "Closed"])
    assert names["type"] in intake.log.attributes
    assert not {names["status"], names["updated"], names["until"], "Spent", "Flag"} & set(intake.log.attributes)
    again = read_log(folder / "log", ReadOptions.model_validate_json(intake.options.reading.model_dump_json()))
    assert_same_log(again.log, read_log(folder / "log").log)
    assert not again.report.count("new_columns") + again.report.count("missing_columns")


@pytest.mark.slow
def test_every_shape_gives_the_same_forecasts():
    def forecasts(shape):
        written = WRITERS[shape](tickets(cases=150), JIRA)
        others = [name for name in read_log(written).log.attributes if name != JIRA["type"]]
        log = api.read_log(written, ignore=others)
        return api.train(log, "remaining-time", effort="quick").forecast(log).cases

    expected = forecasts("events")
    assert len(expected) > 10
    for shape in ("changes, with a creation row", "intervals", "cases"):
        pd.testing.assert_frame_equal(forecasts(shape), expected)


@pytest.mark.parametrize("shape", WRITERS)
def test_a_later_export_is_read_in_the_first_ones_shape(shape):
    table, earlier = tickets(), CUT_OFF - pd.Timedelta(days=3)
    first = read_log(WRITERS[shape](table[table["time"] <= earlier], JIRA))
    whole = WRITERS[shape](table, JIRA)
    when = next(JIRA[name] for name in ("time", "from", "updated") if JIRA[name] in whole)
    log = first.log
    for _, rows in whole[whole[when] > earlier].groupby(JIRA["case"]):
        log = merge(log, read_log(rows, first.options).log)
    assert steps_of(log) == steps_of(read_log(whole).log)


def test_other_fields_are_attributes_as_they_were_at_the_time():
    table = tickets()

    def attribute(name, **form):
        return read_log(as_changes(table, JIRA, **form)).log.attributes[JIRA[name]].astype("str")

    assert attribute("owner").equals(table["owner"].astype("str"))
    assert attribute("priority", present=True).equals(table["priority"])
    # Without today's value, an old one would be there only in the cases that are going to change.
    assert attribute("priority").equals(table["priority"].where(table["priority"] == "Urgent"))


@pytest.mark.parametrize("language", ["database", "german", "japanese"])
def test_a_history_without_old_values(language):
    assert steps_of(read_log(as_changes(tickets(), headings(language), old_values=False)).log) == true_steps(tickets())


def test_a_history_with_no_clear_status_is_a_question():
    history = as_changes(tickets(), JIRA).query("Field != 'Status'")
    with pytest.raises(Question, match="none is clearly the status") as asked:
        read_log(history)
    assert list(asked.value.choices) == ["Assignee", "Priority"]
    assert (
        read_log(history, ReadOptions(status_field="Assignee", shape="changes", case="Issue key")).report.activities
        == 3
    )
    with pytest.raises(NoEvents):
        read_log(history, read_log(as_changes(tickets(), JIRA)).options)


def test_tasks_that_follow_each_other_are_no_statuses():
    stays = as_intervals(tickets(), JIRA).dropna(subset="Exited")
    tasks = stays.rename(columns={"Status": "Task", "Entered": "Start", "Exited": "End"})
    assert read_log(tasks).log.events["end"].tolist() == stays["Exited"].tolist()
    as_stays = read_log(tasks, ReadOptions(shape="intervals")).log
    assert (as_stays.events["activity"] == "End").sum() == len(as_stays.cases)
    assert as_stays.latest_time == stays["Exited"].max()


def test_a_list_is_not_the_log_of_its_customers():
    listed = as_cases(tickets(), JIRA)
    listed = listed.assign(**{"Customer ID": listed.index % 9, "Sprint": (listed.index // 6).map("Sprint {}".format)})
    reading = read_log(listed)
    assert steps_of(reading.log) == true_steps(tickets()) and "Due Date" in reading.log.attributes
    chosen = read_log(listed, ReadOptions(milestones=("New", "Closed")))
    assert chosen.report.activities == 2 and "Solved" not in chosen.log.attributes


@pytest.mark.parametrize(
    ("shape", "vary"),
    [
        ("changes", lambda table: table.rename(columns={"Field": "Activity"})),
        ("changes", lambda table: table.assign(**{"Activity Type": "Update", "History Id": table.index})),
        ("changes", lambda table: table.replace({"Status": "Workflow step"}).fillna("NULL")),
        ("changes", lambda table: table.query("Field == 'Status'").drop(columns="Field")),
        ("intervals", lambda table: table.assign(Exited=table["Exited"].fillna(CUT_OFF))),
        ("intervals", lambda table: table.assign(Exited=table["Exited"] - pd.Timedelta(seconds=1))),
        ("intervals", lambda table: table.drop(columns="Exited")),
        ("cases", lambda table: table.assign(Activity=table["Issue Type"])),
        ("cases", lambda table: table.assign(**{"Order ID": table.index // 2}).rename(columns={"Issue key": "Nr"})),
        ("cases", lambda table: table.assign(Contract=table["New"] - pd.to_timedelta(table.index * 17 + 9, "D"))),
        ("events", lambda table: table.assign(Sector=["State", "Private"] * (len(table) // 2), Value=table.index % 5)),
    ],
)
def test_variants_of_each_shape(shape, vary):
    table = tickets(3)
    reading = read_log(vary(WRITERS[shape](table, JIRA)))
    assert reading.report.shape == shape and steps_of(reading.log) == true_steps(table)
    assert "Spent" not in reading.log.attributes


def test_readings_that_cannot_be_right_are_questions():
    events = as_events(tickets(), JIRA).assign(**{"Case ID": lambda table: table.index})
    with pytest.raises(Question, match="single event") as asked:
        read_log(events)
    assert asked.value.option == "case" and "Issue key" in asked.value.choices
    with pytest.raises(Question, match="single event"):
        read_log(as_cases(tickets(), JIRA)[["Issue key", "Status", "New"]])
    opened = as_events(tickets(), JIRA).assign(Changed=tickets().groupby("case")["time"].transform("min"))
    with pytest.raises(Question, match="happen at once"):
        read_log(opened)


def test_a_second_sheet_is_the_case_table(tmp_path):
    table = tickets().assign(time=tickets()["time"].dt.tz_localize(None))
    issues = table.groupby("case").agg(Created=("time", "min"), Status=("status", "last"), Kind=("type", "last"))
    with pd.ExcelWriter(tmp_path / "log.xlsx", engine="xlsxwriter") as workbook:
        issues.rename_axis("Key").to_excel(workbook, sheet_name="Issues")
        history = as_changes(table, JIRA, creation="column").drop(columns=["Created", "Issue Type"])
        history.to_excel(workbook, sheet_name="History", index=False)
    reading = read_log(tmp_path / "log.xlsx")
    assert steps_of(reading.log) == true_steps(tickets()[table["case"].isin(history["Issue key"])])
    assert "Kind" in reading.log.schema.case_attributes and "Status" not in reading.log.attributes
    assert_same_log(read_log(tmp_path / "log.xlsx", reading.options).log, reading.log)
    assert "Kind" not in read_log(tmp_path / "log.xlsx", ReadOptions(case_sheet="")).log.attributes


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["json", "xml", "sqlite", "csv", "flat"])
def test_object_centric_logs(tmp_path, encoding):
    as_ocel(tickets(), path := tmp_path / "log", encoding)
    reading = read_log(path)
    assert steps_of(reading.log) == true_steps(tickets())
    assert reading.log.attributes["priority"].tolist() == tickets()["priority"].tolist()
    assert_same_log(read_log(path, reading.options).log, reading.log)
    assert read_log(path, ReadOptions(object_type="Person")).report.cases == 5
    with pytest.raises(InputError, match="Did you mean 'ticket'"):
        read_log(path, ReadOptions(object_type="tickets"))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 if encoding != "csv" else -9])
    with pytest.raises(InputError, match="cut off") if encoding != "flat" else contextlib.suppress(InputError):
        read_log(path)


@pytest.mark.parametrize("shape", WRITERS)
def test_a_damaged_table_of_any_shape_gives_only_clear_errors(folder, shape, seeds=range(8)):
    for seed in seeds:
        random = Random(f"{shape} {seed}")
        read_damaged(folder, shape, random.choice(list(HEADINGS)), random)


def read_damaged(folder, shape, language, random):
    whole = WRITERS[shape](tickets(cases=25), headings(language))
    table = whole.astype("str").head(random.choice([1, 2, 9, 999]))
    for _ in range(random.randint(1, 3)):
        rows = random.sample(range(len(table)), random.choice([1, len(table) // 2, len(table)]))
        table.iloc[rows, random.randrange(table.shape[1])] = random.choice(
            [None, "x", "Status", "9999-12-31", "7", *STATUSES[:1]]
        )
    text = table.drop(columns=random.sample(list(table), random.randint(0, 1))).to_csv(index=False)
    forced = {"shape": random.choice([None, None, "events", "changes", "intervals", "cases"])}
    for options in (forced, read_log(whole).options.model_dump()):
        with contextlib.suppress(InputError):
            read_bytes(folder, text, **options)
    with contextlib.suppress(InputError):
        preview(folder / "log", ReadOptions(**forced))


@pytest.mark.slow
def test_the_sample_exports_need_no_options(real_logs):
    for sample in json.loads((real_logs / "exports/expected.json").read_text()):
        intake = ingest(LogFiles(real_logs / "exports" / sample["file"]), IntakeOptions())
        found = intake.report.model_dump(mode="json") | {
            "finished": intake.finished_cases,
            "running": intake.running_cases,
        }
        right = {name: value for name, value in sample["right"].items() if name in found}
        assert right.pop("columns", {}).items() <= found["columns"].items(), sample["file"]
        assert right.items() <= found.items(), sample["file"]
        assert sample["right"].get("warning_about", "") in " ".join(found["warnings"]).lower()
