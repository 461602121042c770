"""Previews, suspect exports, mappings and remembered choices. Most tests need no rescoring, and so only preview."""

from datetime import date

import pandas as pd
import pytest

from pipeline.core.errors import InputError
from pipeline.kpis import KpiOptions
from pipeline.logs.intake import IntakeOptions, LogFiles, ingest
from pipeline.logs.merging.checks import Known, examine
from pipeline.logs.merging.checks.evidence import suggested_by
from pipeline.logs.merging.export import RenamedColumns, read_later
from pipeline.logs.merging.memory import Renames
from pipeline.logs.merging.merge import Overlap
from pipeline.logs.merging.overwritten import overwritten_columns, trusting_the_log
from pipeline.logs.options import ReadOptions
from pipeline.services.jobs import Jobs
from pipeline.services.log_update import RejectedExports
from pipeline.services.refresh import add_events, preview_events, read_export
from pipeline.services.replacing import kept_kpis, kept_reading
from pipeline.services.train import train
from pipeline.workspace import Workspace
from tests.exports import (
    DAYS,
    QUICKLY,
    do_jobs,
    export_at,
    forecasts,
    latest,
    renaming,
    running_in,
    saved,
    stored_events,
    train_on,
    uploaded,
)
from tests.pipeline.logs.shapes import CUT_OFF, tickets
from tests.pipeline.logs.test_shapes import JIRA, WRITERS

DAY = pd.Timedelta(days=1)


def read(workspace, source, **how):
    return read_export(workspace, workspace.project("Loans"), LogFiles(source), **how)


def preview(workspace, source, **how):
    return preview_events(workspace, workspace.project("Loans"), [read(workspace, source, **how)])


def add(workspace, source, *, force=False, **how):
    return add_events(workspace, workspace.project("Loans"), [read(workspace, source, **how)], force=force)


def stored_ids(workspace):
    return set(workspace.log_store.whole(latest(workspace).log).cases["id"])


def timed(rows, change):
    return rows.assign(Start=change(rows["Start"]), End=change(rows["End"]))


def in_last_row(rows, change):
    last = rows["End"].idxmax()
    return pd.concat([rows.drop(last), timed(rows.loc[[last]], change)])


def swapped(times):
    return times.map(lambda at: at.replace(day=at.month, month=at.day) if at.day <= 12 else at, na_action="ignore")


def one_case(rows):
    """Return a running case that has several stored events."""
    stored = export_at(DAYS[0])
    lengths = stored.loc[stored["Case ID"].isin(running_in(stored)), "Case ID"].value_counts()
    return rows[rows["Case ID"] == lengths.idxmax()]


FAULTS = {
    "other process": (
        "other_process",
        lambda rows: rows.assign(Activity=rows["Activity"].str[::-1], **{"Case ID": "7"}),
    ),
    "renamed": ("renamed_activities", lambda rows: renaming(rows, "Submit application", "Apply")),
    "upper case": ("renamed_activities", lambda rows: rows.assign(Activity=rows["Activity"].str.upper())),
    "lower-case ids": ("respelt_ids", lambda rows: rows.assign(**{"Case ID": rows["Case ID"].str.lower()})),
    "bare numbers": ("respelt_ids", lambda rows: rows.assign(**{"Case ID": rows["Case ID"].str[1:].astype(int)})),
    "other ids": ("respelt_ids", lambda rows: rows.assign(**{"Case ID": rows["Case ID"].str[::-1] + "-9"})),
    "a second later": ("moved_times", lambda rows: timed(rows, lambda times: times + pd.Timedelta(seconds=1))),
    "lost seconds": ("moved_times", lambda rows: timed(rows, lambda times: times.dt.floor("min"))),
    "another zone": ("moved_times", lambda rows: timed(rows, lambda times: times - pd.Timedelta(hours=2))),
    "next year": ("leap|future", lambda rows: in_last_row(rows, lambda times: times + pd.DateOffset(years=1))),
    "last year": ("stray_past", lambda rows: in_last_row(rows, lambda times: times - pd.DateOffset(years=1))),
    "day for month": ("leap|stray_past|moved_times", lambda rows: timed(rows, swapped)),
    "renamed column": ("renamed_columns", lambda rows: rows.rename(columns={"Channel": "Source"})),
}


@pytest.mark.parametrize("part", [lambda rows: rows, one_case], ids=["whole", "one case"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_wrong_export_is_suspect(first_training, fault, part):
    kinds, spoil = FAULTS[fault]
    (suspicion,) = preview(Workspace(first_training), spoil(part(export_at(DAYS[1])))).suspicions
    assert suspicion.kind in kinds.split("|")


@pytest.mark.parametrize("fault", ["upper case", "lower-case ids", "bare numbers", "next year", "last year"])
def test_a_wrong_export_is_suspect_without_any_overlap(first_training, fault):
    news = export_at(DAYS[1]).query("Start > @DAYS[0]")
    assert preview(Workspace(first_training), FAULTS[fault][1](news)).suspicions


def test_honest_exports_are_not_suspect(first_training):
    whole, news = export_at(DAYS[1]), export_at(DAYS[1], since=DAYS[0])
    new_step = one_case(whole).tail(1).assign(Activity="Appeal", Start=DAYS[1], End=DAYS[1])
    singles = [news[place : place + 1] for place in range(0, len(news), 40)]
    sparse = news[["Case ID", "Activity", "Start", "End"]]
    for rows in (whole, news, export_at(DAYS[3]), one_case(whole), new_step, sparse, news.assign(Note="x"), *singles):
        seen = preview(Workspace(first_training), rows)
        assert not seen.suspicions and not seen.change.overwritten


def test_a_suspect_export_is_added_only_by_force(loans):
    wrong = FAULTS["a second later"][1](one_case(export_at(DAYS[0])))
    with pytest.raises(RejectedExports, match=r"would be there twice.*`force`"):
        add(loans, wrong)
    assert latest(loans).number == 1
    assert "Accepted as it is" in add(loans, wrong, force=True).warnings[0]
    assert stored_events(loans) > len(export_at(DAYS[0]))


def test_the_preview_says_what_adding_then_does(loans):
    before, after = export_at(DAYS[0]), export_at(DAYS[1])
    appeal = before[before["Case ID"] == "L00001"].tail(1).assign(Activity="Appeal", Start=DAYS[1], End=DAYS[1])
    change = preview(loans, pd.concat([after, appeal])).change
    assert latest(loans).number == 1
    new_cases = set(after["Case ID"]) - set(before["Case ID"])
    assert (change.new_events, change.known_events) == (len(after) + 1 - len(before), len(before))
    assert (change.new_cases, change.reopened_cases, change.new_activities) == (len(new_cases), 1, ("Appeal",))
    assert change.finished_cases == len((running_in(before) | new_cases) - running_in(after))
    assert (change.clock_before, change.clock) == (latest(loans).clock, DAYS[1])
    assert add(loans, pd.concat([after, appeal])).change == change


def test_renamed_columns_sheets_and_activities_are_mapped_once(tmp_path):
    def workbook(rows, sheet):
        with pd.ExcelWriter(path := tmp_path / "export.xlsx") as file:
            timed(rows, lambda times: times.dt.tz_localize(None)).to_excel(file, sheet_name=sheet, index=False)
        return path

    def renamed(rows):
        rows = renaming(rows, "Check documents", "Verify")
        return workbook(rows.rename(columns={"Activity": "Step", "Channel": "Source"}), "June")

    workspace = Workspace(tmp_path / "workspace")
    train_on(workspace, workbook(export_at(DAYS[0]), "May"), reading=ReadOptions(sheet="May"))
    with pytest.raises(RenamedColumns) as refusal:
        read(workspace, renamed(export_at(DAYS[1])), changes=ReadOptions(sheet="June"))
    renames = Renames(sheet="June", columns=refusal.value.headings.likely)
    assert renames.columns == {"Step": "Activity", "Source": "Channel"}
    suggested = suggested_by(preview(workspace, renamed(export_at(DAYS[1])), renames=renames).suspicions)
    assert suggested.activities == {"Verify": "Check documents"}
    add(workspace, renamed(export_at(DAYS[1])), renames=renames.then(suggested))

    stored = workspace.log_store.whole(add(workspace, renamed(export_at(DAYS[2]))).run.log)
    assert stored.events["activity"].tolist() == export_at(DAYS[2])["Activity"].tolist()
    assert stored.attributes["Channel"].tolist() == export_at(DAYS[2])["Channel"].tolist()
    assert not preview(workspace, export_at(DAYS[3])).suspicions  # The old names still hold.
    with pytest.raises(InputError, match=r"no activity 'Chek documents'.*'Check documents'"):
        read(workspace, export_at(DAYS[3]), renames=Renames(activities={"Verify": "Chek documents"}))


@pytest.mark.parametrize("content", ["", "Case ID,Activity,Start,End\n", "[]"])
def test_an_empty_export_is_a_quiet_day(loans, tmp_path, content):
    (tmp_path / "empty.csv").write_text(content)
    scored = add(loans, tmp_path / "empty.csv")
    assert scored.run.number == 1 and "quiet day" in scored.warnings[0]


def test_a_value_that_changed_on_an_old_row_takes_its_column_out_of_the_models(loans):
    def used():
        return loans.forecast_set(latest(loans)).model.quality

    rows = export_at(DAYS[1]).astype({"Channel": str})
    respelt = rows.assign(Channel=rows["Channel"].str.upper(), Amount=rows["Amount"] * (1 + 1e-9))
    assert "Channel" in used().used and not preview(loans, respelt).change.overwritten
    rows.loc[one_case(rows).index, "Channel"] = "Escalated"
    job = Jobs(loans).add_events(loans.project("Loans"), uploaded(loans, rows))
    do_jobs(loans)
    assert Jobs(loans).status(job.id).result["change"]["overwritten"] == ["Channel"]
    assert "Channel" not in used().used and "old rows" in used().left_out["Channel"]
    assert not add(loans, export_at(DAYS[2])).must_retrain


def test_a_column_that_an_earlier_export_lacked_may_be_filled_in(loans):
    add(loans, export_at(DAYS[1], since=DAYS[0]).drop(columns=["Resource", "Channel"]))
    assert not preview(loans, export_at(DAYS[2])).change.overwritten


def test_cases_that_were_left_out_stay_out_and_the_others_stay_in(tmp_path):
    workspace, since, until = Workspace(tmp_path / "workspace"), date(2025, 1, 15), DAYS[0].date() + 3 * DAY
    reading = ReadOptions(started_from=since, started_until=until, exclude_where=("Activity=Request documents",))
    train_on(workspace, saved(export_at(DAYS[0]), tmp_path / "log.csv"), reading=reading)
    for day in DAYS[1:]:
        add(workspace, export_at(day, since=day - (120 if day == DAYS[1] else 7) * DAY))
    whole = export_at(DAYS[-1])
    first_day = whole.groupby("Case ID")["Start"].min().dt.date
    kept = set(first_day.index[first_day.between(since, until)])
    kept -= set(whole.loc[whole["Activity"] == "Request documents", "Case ID"])
    assert stored_ids(workspace) == kept
    assert stored_events(workspace) == whole["Case ID"].isin(kept).sum()
    assert latest(workspace).log.finished_cases == len(kept - running_in(whole))


def test_a_project_that_began_with_running_cases_takes_them_each_day(tmp_path):
    def apart(day):
        rows = export_at(day)
        is_running = rows["Case ID"].isin(running_in(rows))
        return rows[~is_running], rows[is_running]

    workspace, (closed, running) = Workspace(tmp_path / "workspace"), apart(DAYS[0])
    train(workspace, "Loans", ingest(LogFiles(closed, running=running), IntakeOptions()), QUICKLY)
    today = apart(DAYS[1])[1]
    last_touched = today.groupby("Case ID")["Start"].transform("max")
    lately_changed = today[last_touched >= today.groupby("Case ID")["Start"].max().quantile(0.3)]
    for rows in (export_at(DAYS[1], since=DAYS[0]), lately_changed, one_case(running)):
        assert not preview(workspace, rows).change.absent_cases

    change = add(workspace, apart(DAYS[1])[1]).change
    assert set(forecasts(workspace).index) == running_in(export_at(DAYS[1]))
    assert change.absent_cases == len(running_in(running) - running_in(export_at(DAYS[1]))) > 0
    assert latest(workspace).log.finished_cases == closed["Case ID"].nunique()  # How the others ended is unknown.
    assert preview(workspace, running, lists_running=True).suspicions[0].kind == "outdated"

    closed, running = apart(DAYS[2])
    both = [read(workspace, closed), read(workspace, running, lists_running=True)]
    run = add_events(workspace, workspace.project("Loans"), both).run
    assert set(forecasts(workspace).index) == running_in(running)
    assert (run.log.finished_cases, stored_events(workspace)) == (closed["Case ID"].nunique(), len(export_at(DAYS[2])))


def test_another_log_keeps_the_targets_and_exclusions():
    reading = ReadOptions(ignore=("Region", "Customer"), exclude_cases=("L00001",))
    kpis = {"late": KpiOptions(target=("20d",)), "total-cost:Cost": KpiOptions(target=("900",))}
    earlier = QUICKLY.model_copy(update={"kpis": kpis, "intake": IntakeOptions(reading=reading)})
    given = {"late": KpiOptions(due="Due"), "total-cost:Cost": KpiOptions(currency="€")}
    assert kept_kpis(earlier, given) == given | {"total-cost:Cost": KpiOptions(target=("900",), currency="€")}
    log = ingest(LogFiles(export_at(DAYS[1])), IntakeOptions(reading=kept_reading(earlier, ReadOptions()))).log
    assert "Region" not in log.attributes and "L00001" not in set(log.cases["id"])


@pytest.mark.parametrize("shape", WRITERS)
def test_honest_exports_of_other_shapes_are_not_suspect(shape):
    table, earlier = tickets(), CUT_OFF - pd.Timedelta(days=3)
    first = ingest(LogFiles(WRITERS[shape](table[table["time"] <= earlier], JIRA)), IntakeOptions())
    known = Known(first.log.known_until, first.memory.activities, lambda *_: first.log)
    whole = WRITERS[shape](table, JIRA)
    when = next(JIRA[name] for name in ("time", "from", "updated") if JIRA[name] in whole)
    for rows in (whole, whole[whole[when] > earlier - 5 * DAY], whole[whole[when] > earlier]):
        export = read_later(rows, first.options.reading, first.memory)
        overlap = trusting_the_log(Overlap.of(first.log, export.log), export.options.other_fields or ())
        assert not examine(overlap, known, export.headings) and not overwritten_columns(overlap, export.lacked)
