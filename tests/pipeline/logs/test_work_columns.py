import numpy as np
import pandas as pd
import pytest

from pipeline.logs.reading import ReadOptions, read_log
from pipeline.logs.work_columns import WorkColumns, goodman_kruskal_lambda, guess_work_columns

KINDS = ("team", "owner", "editor", "amount")


def tickets(*names):
    """Half of the cases pass to another team, whose people edit them. The other columns only look like these."""
    random, cases, steps = np.random.default_rng(0), 400, 6

    def each(values):
        return np.repeat(values, steps)

    step = np.tile(np.arange(steps), cases)
    is_passed = (step >= 3) & each(random.random(cases) < 0.5)
    owner = np.where(is_passed, each(random.integers(24, size=cases)), each(random.integers(24, size=cases)))
    category = np.where(is_passed & each(random.random(cases) < 0.1), 0, each(random.integers(30, size=cases)))
    columns = {
        "team": owner // 4,
        "owner": owner,
        "editor": owner // 4 * 10 + random.integers(10, size=len(step)),
        "x1": category // 5,
        "x2": category,
        "x3": step // 2,
    }
    table = pd.DataFrame({name: [f"{name[0]}-{value}" for value in values] for name, values in columns.items()})
    table = table.assign(
        x4=each(random.integers(18, 90, cases)),
        x5=each(random.permutation(cases) + 1),
        x6=(random.lognormal(5, 1, len(step))).round(2),
        amount=each(random.lognormal(7, 1, cases).round(2)),
        case=each(np.arange(cases)),
        activity=[f"Step {number}" for number in step],
        time=pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(len(step)), "h"),
    )
    table = table.rename(columns=dict(zip(KINDS, names, strict=True)))
    return read_log(table, ReadOptions(case="case", activity="activity", timestamp="time")).log


@pytest.mark.parametrize(
    "names",
    [
        ("assignment_group", "assigned_to", "sys_updated_by", "Order value"),
        ("Gruppe", "Zuständig", "Geändert von", "Betrag"),
        ("ομάδα", "χειριστής", "συντάκτης", "ποσό"),
    ],
)
def test_the_columns_are_found_by_name_or_in_an_unknown_language_by_shape(names):
    assert guess_work_columns(tickets(*names)) == WorkColumns(team=names[0], owner=names[1], amount=names[3])


def test_categories_statuses_ages_ids_and_accruing_costs_are_none_of_them():
    log = tickets("a", "b", "Resource", "d")
    assert guess_work_columns(log, [name for name in log.attributes if name not in "abd"]) == WorkColumns()


def test_lambda_is_the_share_of_errors_that_go():
    told = np.array([0, 0, 0, 1, 1, 2])  # Guessing 0 makes three errors; knowing the half leaves one.
    assert goodman_kruskal_lambda(np.array([0, 0, 0, 1, 1, 1]), told) == pytest.approx(2 / 3)


def test_in_servicenow_the_team_is_not_the_last_editor(real_logs):
    log = read_log(pd.read_csv(real_logs / "servicenow_incidents.csv.gz", nrows=10_000, dtype=str)).log
    assert guess_work_columns(log) == WorkColumns(team="assignment_group", owner="assigned_to")
