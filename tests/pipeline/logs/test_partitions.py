"""A file that is read in many partitions gives what it gives in one."""

import gzip
import tempfile
from functools import cache

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from pipeline.core.errors import InputError
from pipeline.logs import limits, sampling
from pipeline.logs.formats import delimited, parquet
from pipeline.logs.intake import IntakeOptions, LogFiles, ingest
from pipeline.logs.options import Question
from pipeline.logs.simulator import simulate

UNORDERED = {"excluded_cases", "unlisted_cases", "guessed_encoding"}
"""Their examples are no rows, and come in any order."""


@cache
def _export():
    table = simulate(600, seed=3).sample(frac=1, random_state=0, ignore_index=True)
    times = {name: table[name].dt.strftime("%Y-%m-%d %H:%M:%S") for name in ("Start", "End")}
    return table.assign(**times).astype(object)


@pytest.fixture
def export():
    """A case's rows are all over it."""
    return _export().copy()


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def in_parts(monkeypatch, scratch):
    def read(files, options, progress=lambda *_: None, parts=5):
        with monkeypatch.context() as patch:
            size = (
                len(gzip.decompress(files.log.read_bytes())) if files.log.suffix == ".gz" else files.log.stat().st_size
            )
            patch.setattr(limits, "PARTITION_BYTES", 2 * size // parts)
            patch.setattr(delimited, "BLOCK_BYTES", 2**17)
            patch.setattr(parquet, "BATCH_CELLS", 20_000)
            return ingest(files, options, progress)

    return read


@pytest.fixture
def alike(in_parts):
    def compare(files, **options):
        files, options = files if isinstance(files, LogFiles) else LogFiles(files), IntakeOptions(**options)
        one, many = ingest(files, options), in_parts(files, options)
        assert len(one.partitions.numbers) <= 2 < len(many.partitions.numbers)
        for table in ("events", "attributes", "cases"):
            assert_frame_equal(getattr(many.log, table), getattr(one.log, table))
        for name in ("clock", "options", "rules", "counts", "memory", "running_cases", "finished_cases"):
            assert getattr(many, name) == getattr(one, name)
        assert (many.log.schema, set(many.left_out)) == (one.log.schema, set(one.left_out))
        assert _told(many.report) == _told(one.report)
        return many

    return compare


def _told(report):
    findings = [(one.message, one.count, one.kind in UNORDERED or one.examples) for one in report.findings]
    return report.model_dump(exclude={"findings", "warnings"}), findings, len(report.warnings)


def written(table, folder, name="log.csv", **settings):
    table.to_parquet(folder / name) if name.endswith("parquet") else table.to_csv(
        folder / name, index=False, **settings
    )
    return folder / name


@pytest.mark.parametrize("name", ["log.csv.gz", "log.parquet"])
def test_a_shuffled_log(tmp_path, alike, name):
    alike(written(simulate(600).sample(frac=1, random_state=0), tmp_path, name), as_of="2025-05-01")


def test_a_dirty_file_keeps_its_findings_and_their_rows(export, tmp_path, alike):
    export.loc[[70, 5000], "End"] = "soon"
    export.loc[[9, 4000], "Case ID"] = None
    export.loc[3000, ["Start", "End"]] = "2041-01-01 10:00:00"
    export.loc[3500, "Start"] = "2004-01-01 10:00:00"
    export.loc[6000, "Case ID"] = f" {export.loc[6000, 'Case ID']} "
    export.loc[[1500, 6500], "Cost"] = "ask Zoë"
    lines = export.to_csv(index=False).splitlines()
    lines[4500] = lines[4500].replace("Clerk", "Clerk,senior", 1) + ",,x,y"
    lines[5500] = lines[5500].rpartition(",")[0]
    lines = ["Loans", "", *lines[:2000], "", lines[0], lines[1], *lines[2000:], "Total,7000"]
    (path := tmp_path / "log.csv").write_text("\n".join(lines), encoding="cp1252")

    report = alike(path, reading={"shifted_rows": "skip", "exclude_cases": ["L0001*"]}).report
    assert {one.kind for one in report.findings} >= {
        *("unreadable_times", "no_case", "far_dates", "stray_dates", "merged_ids", "unreadable_values", "empty_rows"),
        *("overlong_rows", "repeated_headers", "repeated_rows", "footer_rows", "excluded_cases", "guessed_encoding"),
    }
    assert f"row {len(lines)} (Total, 7000)" in str(report.warnings)


def test_one_cell_settles_a_column_for_every_partition(export, tmp_path, alike):
    export = export.assign(Room="12", Weight="1.250", Rare=None, Urgent="TRUE", Due="01/02/2025", **{"": None})
    for row, (name, value) in enumerate(
        {"Room": "007", "Weight": "1.250,5", "Rare": "3", "Urgent": "maybe", "Region": "Abroad", "": "?!"}.items()
    ):
        export.loc[len(export) - 1 - row, name] = value
    export.loc[[6000, 6001], "Due"] = ["01/13/2025", "01/14/2025"]
    log = alike(written(export, tmp_path)).log

    assert set(log.attributes["Room"]) == {"12", "007"}
    assert set(log.attributes["Weight"]) == {1250, 1250.5}
    assert log.attributes["Rare"].sum() == 3
    assert set(log.attributes["Due"].dt.month) == {1}
    assert "Region" not in log.schema.case_attributes
    assert "Channel" in log.schema.case_attributes


def test_a_filter_that_leaves_most_partitions_empty(export, tmp_path, in_parts):
    files, options = LogFiles(written(export, tmp_path)), IntakeOptions(reading={"where": ["Case ID=L00007"]})
    assert in_parts(files, options).report == ingest(files, options).report


def test_a_case_table_and_a_file_of_running_cases(export, tmp_path, alike):
    cases = export[["Case ID", "Region"]].drop_duplicates()
    cases = pd.concat([cases[5:], cases[-2:], pd.DataFrame({"Case ID": ["X1"], "Region": "North"})])
    events = export.drop(columns="Region")
    tables = {"log.csv": events[events["Case ID"] < "L00560"], "cases.csv": cases}
    tables["running.csv"] = events[events["Case ID"] > "L00550"]
    intake = alike(LogFiles(*(written(table, tmp_path, name) for name, table in tables.items())))
    assert intake.running_cases == 50


def test_another_shape_is_read_whole(tmp_path, in_parts, monkeypatch):
    cases = simulate(3000).pivot_table("Start", "Case ID", "Activity", "first", observed=True).reset_index()
    files = LogFiles(written(cases, tmp_path))
    assert in_parts(files, IntakeOptions()).report == ingest(files, IntakeOptions()).report
    monkeypatch.setattr(limits, "MAX_WHOLE_BYTES", 1000)
    with pytest.raises(InputError, match="not one row an event is held in memory whole"):
        in_parts(files, IntakeOptions())


def test_a_column_with_few_values_is_refused_as_the_case_id_before_it_fills_the_memory(export, tmp_path, in_parts):
    with pytest.raises(InputError, match=r"'Clerk' has far more events .* Is 'Role' the case id"):
        in_parts(
            LogFiles(written(export, tmp_path)), IntakeOptions(reading={"case": "Role", "shape": "events"}), parts=30
        )


FAULTS = {
    "unreadable times": lambda rows: rows.assign(End=rows["End"].where(rows.index < 5000, "soon")).to_csv(index=False),
    "day or month": lambda rows: rows.assign(End=rows["End"].where(rows.index < 7000, "01/02/2025")).to_csv(
        index=False
    ),
    "single events": lambda rows: rows.assign(**{"Case ID": rows.index}).to_csv(index=False),
    "shifted cells": lambda rows: rows.to_csv(index=False) + "a," * 20 + "\n",
    "cut off": lambda rows: rows.to_csv(index=False)[:-60],
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_refusal_is_the_same_and_leaves_no_file(export, tmp_path, in_parts, scratch, fault):
    (path := tmp_path / "log.csv").write_text(FAULTS[fault](export))
    errors = []
    for read in (ingest, in_parts):
        with pytest.raises(InputError) as error:
            read(LogFiles(path), IntakeOptions(reading={"case": "Case ID", "timestamp": "End"}))
        errors.append((str(error.value), isinstance(error.value, Question) and error.value.option))
    assert errors[0] == errors[1]
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("stage", ["Reading part 2", "Finding the finished cases"])
def test_cancelling_leaves_no_file(export, tmp_path, in_parts, scratch, stage):
    def cancel(title, _):
        if title.startswith(stage):
            assert list(scratch.rglob("events-*"))
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as kept:
        in_parts(LogFiles(written(export, tmp_path)), IntakeOptions(), cancel)
    assert kept.traceback
    assert not list(scratch.iterdir())


def test_a_sample_is_fair_to_open_and_long_cases_and_rare_endings_are_learned(tmp_path, alike, monkeypatch):
    table = simulate(3000, running_share=0.3).astype({"Activity": "str"})
    unsampled = table[~sampling.is_drawn(table["Case ID"].astype("str"), 0.5) & (table["Activity"] == "Pay out loan")]
    table.loc[unsampled.index[0], "Activity"] = "Pay out in cash"
    monkeypatch.setattr(sampling, "MAX_EVENTS", len(table) // 3)
    monkeypatch.setattr(sampling, "MIN_FINISHED", 10)
    intake = alike(written(table, tmp_path, "log.parquet"))

    sample, whole = intake.sample.log, intake.log
    assert "Pay out in cash" in intake.rules.end_activities
    assert len(sample.cases) == pytest.approx(intake.sample.share * 3000, rel=0.08)
    assert intake.sample.share == pytest.approx(1 / 3, abs=0.001)
    assert sample.finished.mean() == pytest.approx(whole.finished.mean(), abs=0.035)
    assert np.diff(sample.bounds).mean() == pytest.approx(np.diff(whole.bounds).mean(), rel=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bac_sample.csv.gz", "helpdesk.csv.gz"])
def test_real_logs(real_logs, alike, name):
    alike(real_logs / name)
