import numpy as np
import pandas as pd
import pytest

from pipeline.core.durations import parse_duration
from pipeline.core.errors import InputError
from pipeline.kpis import KpiOptions, Rates, define_kpi
from pipeline.kpis.base import at_start
from pipeline.logs.endings import EndingRules, mark_endings
from pipeline.logs.reading import ReadOptions, read_log
from tests.handmade import day, log_of, moment, two_steps

ROWS = [
    ("a", "Open", 0, 0.5, "Ann", 10, 3, "High", "New"),
    ("a", "Check", 1, 2, "Bo", 4, None, "High", "Waiting"),
    ("a", "Reject", 3, 3, "Bo", 2, None, "High", "Waiting"),
    ("a", "Close", 8, 8, "Ann", 1, 1, "High", "Lost"),
    *[(case, "Open", 4, 4, "Ann", 5, 3, "Low", "New") for case in "bcde"],
    *[(case, "Close", 6, 7, "Bo", 1, 5, "Low", "Won") for case in "bcde"],
    ("open", "Open", 9, 9, "Ann", 7, 3, "Low", "New"),
    ("open", "Check", 10, 20, "Bo", 1, 3, "Low", "Waiting"),
]
FRAME = pd.DataFrame(
    ROWS, columns=["Case", "Activity", "Start", "End", "Resource", "Cost", "Stars", "Priority", "Stage"]
)
FRAME = FRAME.assign(Start=day(FRAME["Start"]), End=day(FRAME["End"]), Due=day(7.5))
FRAME["Spent"] = FRAME.groupby("Case")["Cost"].cumsum()
LOG = log_of(FRAME)
RATES = Rates(activities={"Check": 100}, resources={"Bo": 2}, default=1)


@pytest.mark.parametrize(
    ("spec", "options", "case", "on_day", "truth"),
    [
        ("remaining-time", {}, "a", 1.5, 6.5),
        ("remaining-time", {}, "open", 9, np.nan),
        ("time-until:Check|Close", {}, "a", 0.5, 1.5),
        ("time-until:Check|Close", {}, "open", 9, 11),
        ("total-cost:Cost", {}, "a", 0, 17),
        ("total-cost:Spent", {}, "a", 0, 17),
        ("total-cost:Spent", {"running_total": False}, "a", 0, 10 + 14 + 16 + 17),
        ("total-cost", {"rates": RATES}, "a", 0, 12 * 1 + 100 + 24 * 2),
        ("occurs:Reject", {}, "a", 2.5, 1),
        ("occurs:Reject", {}, "a", 3, 0),
        ("occurs:Reject", {}, "open", 9, np.nan),
        ("occurs:Reject|Check", {}, "open", 9, 1),
        ("occurs:Stage=Lost", {}, "a", 3, 1),
        ("occurs:Stars=5", {}, "b", 4, 1),
        ("late", {"target": ("average",)}, "a", 0, 1),
        ("late", {}, "b", 4, 0),
        ("late", {"due": "Due"}, "b", 4, 0),
        ("late", {"due": "Due"}, "open", 9, 1),
        ("late", {"target": ("2d", "Priority=High:9d")}, "a", 0, 0),
        ("late", {"target": ("2d", "Priority=High:9d")}, "b", 4, 1),
        ("final:Stars", {}, "a", 0, 1),
        ("follows:Check->Open", {}, "a", 0, 0),
        ("follows:Check->Open", {}, "b", 4, 1),
    ],
)
def test_true_values(spec, options, case, on_day, truth):
    kpi = define_kpi(spec, LOG, KpiOptions(**options))
    assert kpi.truth(moment(LOG, case, on_day)) == pytest.approx([truth], nan_ok=True)


@pytest.mark.parametrize(("is_good", "applies"), [(True, [True, False]), (False, [True, True])])
def test_good_news_that_has_come_leaves_nothing_to_forecast(is_good, applies):
    kpi = define_kpi("occurs:Reject", LOG, KpiOptions(higher_is_better=is_good))
    assert [kpi.applies(moment(LOG, "a", on_day))[0] for on_day in (2.5, 4)] == applies


@pytest.mark.parametrize(
    ("spec", "case", "on_day", "label"),
    [
        ("final:Stage", "a", 0, "Lost"),
        ("outcome:Check,Reject", "a", 0, "Reject"),
        ("outcome:Check,Reject", "b", 4, "None of these"),
        ("next-activity", "a", 0.7, "Check"),
        ("next-activity", "a", 1.5, "Reject"),
        ("next-activity", "b", 6.5, "The case ends"),
    ],
)
def test_true_classes(spec, case, on_day, label):
    kpi = define_kpi(spec, LOG)
    assert kpi.classes[int(kpi.truth(moment(LOG, case, on_day))[0])] == label


@pytest.mark.parametrize("spec", ["total-cost:Cost", "total-cost:Spent"])
def test_an_activity_in_progress_has_cost_nothing_yet(spec):
    assert define_kpi(spec, LOG).so_far(moment(LOG, "a", 1.5)) == [10]


def test_a_cost_stamped_on_the_whole_case_is_not_known_while_it_runs():
    log = log_of(FRAME.assign(Total=FRAME.groupby("Case")["Cost"].transform("sum")))
    kpi, start = define_kpi("total-cost:Total", log), moment(log, "a", 1)
    assert (kpi.so_far(start), kpi.truth(start)) == ([0], [17])


@pytest.mark.parametrize(
    ("spec", "options", "only_grows"),
    [
        ("total-cost", {"rates": RATES}, True),
        ("total-cost", {"rates": Rates(activities={"Open": 9, "Reject": -5})}, False),
        ("total-cost:Spent", {"running_total": True}, True),
        ("total-cost:Stars", {"running_total": True}, False),
    ],
)
def test_a_cost_with_refunds_may_end_below_the_cost_so_far(spec, options, only_grows):
    assert define_kpi(spec, LOG, KpiOptions(**options)).only_grows == only_grows


def test_business_days_skip_the_weekend():
    kpi = define_kpi("remaining-time", LOG, KpiOptions(target=("1bd",)))
    assert kpi.target(moment(LOG, "b", 4)) == [3]  # From Friday to Monday.


def test_the_deadline_can_be_the_average_finished_case():
    kpi = define_kpi("remaining-time", LOG, KpiOptions(target=("average",)))
    assert kpi.target(moment(LOG, "a", 1)) == pytest.approx([(8 + 4 * 3) / 5 - 1])
    assert kpi.already_over(moment(LOG, "a", 5))


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        ("remaining-tim", {}, "Did you mean 'remaining-time'"),
        ("occurs:Rejct", {}, "Did you mean 'Reject'"),
        ("occurs:Stage=Lots", {}, "Did you mean 'Lost'"),
        ("total-cost:Costs", {}, "Did you mean 'Cost'"),
        ("total-cost:Stage", {}, "does not hold numbers"),
        ("total-cost", {}, "`rates`"),
        ("total-cost", {"rates": Rates(activities={"Chek": 1})}, "Did you mean 'Check'"),
        ("follows:Open->Close", {}, "never varies: it is yes"),
        ("late", {"due": "Stage"}, "does not hold dates"),
        ("late", {"target": ("soon",)}, "Cannot read the target"),
        ("late", {"target": ("99999999999d",)}, "out of reach"),
        ("remaining-time", {"target": ("-3d",)}, "Cannot read the target"),
        ("late", {"target": ("2.5bd",)}, "splits a business day"),
        ("late", {"target": ("10",)}, "10d"),
        ("late", {"target": ("99d",)}, "another deadline"),
        ("late", {"warning_level": 30}, "such as 30%"),
        ("late", {"warning_level": "nan"}, "such as 30%"),
        ("late", {"warning_level": "0%"}, "such as 30%"),
        ("remaining-time", {"warning_level": 0.3}, "fits none"),
        ("remaining-time", {"target": ("10",)}, "10d"),
    ],
)
def test_bad_kpis_name_the_cause(spec, options, message):
    with pytest.raises(InputError, match=message):
        define_kpi(spec, LOG, KpiOptions(**options))


@pytest.mark.parametrize("timezone", ["UTC", "America/New_York"])
@pytest.mark.parametrize(("due", "late"), [("2024-01-05", [0, 0, 1]), ("2024-01-05 12:00", [0, 1, 1])])
def test_a_due_date_without_a_time_is_met_until_the_day_is_over(timezone, due, late):
    frame = two_steps(np.zeros(6), np.array([3.5, 4.9, 5.1] * 2), Due=due)
    log = read_log(frame.assign(Timestamp=frame["Timestamp"].dt.tz_localize(None)), ReadOptions(timezone=timezone)).log
    log = mark_endings(log, EndingRules(all_finished=True))[0]
    assert define_kpi("late", log, KpiOptions(due="Due")).truth(at_start(log)).tolist() == late * 2


def test_a_log_without_finished_cases_is_refused():
    with pytest.raises(InputError, match=r"No case is finished.*end_activities"):
        define_kpi("remaining-time", LOG.as_of(day(5)))


@pytest.mark.parametrize(("text", "days"), [("2 weeks", 14), ("1d 12h", 1.5), ("36 Hours", 1.5), ("2w", 14)])
def test_a_target_is_written_like_any_length_of_time(text, days):
    kpi = define_kpi("remaining-time", LOG, KpiOptions(target=(text,)))
    assert kpi.target(at_start(LOG)) == pytest.approx(days)
    assert parse_duration(text) == pd.Timedelta(days=days)


@pytest.mark.parametrize(
    ("text", "amount"), [("30m", 1 / 48), ("0d", 0), ("10BD", 10), ("-2.5", -2.5), ("Desk=A:1=2: 8h", 1 / 3)]
)
def test_targets_that_were_stored_as_text_still_load(text, amount):
    options = KpiOptions.model_validate({"target": [text]})
    assert options.target[0].amount == pytest.approx(amount)
    assert KpiOptions.model_validate_json(options.model_dump_json()) == options
