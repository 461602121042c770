import numpy as np
import pandas as pd
import pytest

from pipeline.core.arrays import NEVER, to_instant, to_times
from pipeline.core.errors import InputError
from pipeline.core.moments import Moments
from pipeline.kpis import KpiOptions, Sla
from pipeline.kpis.definition import deadline_of
from pipeline.kpis.request import KpiRequest
from pipeline.kpis.sla.clock import SlaClock
from pipeline.kpis.sla.holidays_file import read_dates
from pipeline.services.replacing import kept_kpis, kept_sla
from pipeline.services.train import TrainingSettings
from tests.handmade import day, log_of, log_of_steps, moment, two_steps

OFFICE = "Mon-Fri 09:00-17:00"
LATE = {"late": KpiOptions()}


def deadline(log, **sla):
    return deadline_of(Sla(**sla).applied_to({"late": KpiRequest(kind="late")})["late"], log)


@pytest.mark.parametrize(
    ("opened", "target", "clock", "due"),
    [
        ("2024-01-05 15:00", "8h", {"working_hours": OFFICE}, "2024-01-08 15:00"),
        ("2024-01-05 15:00", "2d", {"working_hours": OFFICE}, "2024-01-09 15:00"),
        ("2024-01-05 15:00", "2bd", {"working_hours": OFFICE}, "2024-01-09 15:00"),
        ("2024-01-05 15:00", "48h", {"working_hours": OFFICE}, "2024-01-15 15:00"),
        ("2024-01-05 15:00", "1w 1d 1h", {"working_hours": OFFICE}, "2024-01-15 16:00"),
        ("2024-01-06 12:00", "1d", {"working_hours": OFFICE}, "2024-01-08 17:00"),
        ("2024-01-05 11:00", "1d", {"working_hours": "mon to thu 8-12, 13-17; Friday 8.00-12.00"}, "2024-01-08 16:00"),
        ("2024-01-06 05:00", "2h", {"working_hours": "Mon-Fri 22:00-06:00"}, "2024-01-08 23:00"),
        ("2024-01-04 12:00", "1d", {"working_hours": "Sun-Thu"}, "2024-01-07 12:00"),
        ("2024-01-05 12:00", "1d", {"working_hours": "Mon, Wed 9-10"}, "2024-01-08 10:00"),
        ("2024-03-28 15:00", "8h", {"working_hours": OFFICE, "holidays": "de"}, "2024-04-02 15:00"),  # Easter
        ("2024-05-29 15:00", "8h", {"working_hours": OFFICE, "holidays": "DE"}, "2024-05-30 15:00"),
        ("2024-05-29 15:00", "8h", {"working_hours": OFFICE, "holidays": "DE-BY"}, "2024-05-31 15:00"),
        ("2024-03-28 15:00", "1d", {"holidays": "DE"}, "2024-03-30 15:00"),
        ("2024-03-28 15:00", "1bd", {"holidays": "DE"}, "2024-04-02 15:00"),
        ("2023-12-29 15:00", "520w", {"working_hours": OFFICE}, "2033-12-16 15:00"),
    ],
)
def test_due_times_worked_out_by_hand(opened, target, clock, due):
    start = (pd.Timestamp(opened, tz="UTC") - day(0)) / pd.Timedelta(days=1)
    log = log_of(two_steps(np.array([start]), np.array([30])))
    found = deadline(log, target=[target], **clock).instants(Moments.before_all(log))
    assert to_times(found)[0].round("s") == pd.Timestamp(due, tz="UTC")


def test_work_that_was_under_way_at_the_stop_does_not_reopen_the_case():
    work, wait = ("Work", 0, 3), ("Wait", 5, 6)
    log = log_of_steps(a=[work, ("Resolve", 1, 2), ("Work", 4, 4.5), wait, ("Work", 7, 8), ("Resolve", 9, 10)])
    held = deadline(log, stops_at="Resolve", pauses_during="Wait", target=["5d"])
    stops = [held.stops(log, np.zeros(1, dtype=int), np.array([to_instant(day(on))]))[0] for on in (1.5, 3.5, 4, 10)]
    assert stops == [NEVER, to_instant(day(2)), NEVER, to_instant(day(10))]
    assert [held.paused(moment(log, "a", on))[0] for on in (4.9, 5.5, 6.5, 7)] == [False, True, True, False]
    assert held.days_left(moment(log, "a", 7.5)) == [5 - 2 - 1 - 0.5]


def test_steps_that_are_seldom_followed_by_another_stop_leave_the_clock_stopped():
    routes = [["Open", "Note", "Note", "Solve", "Note", "Close"]] * 12 + [["Open", "Solve", "Reopen", "Solve", "Close"]]
    rows = [(case, step, day(at)) for case, route in enumerate(routes) for at, step in enumerate(route)]
    log = log_of(pd.DataFrame(rows, columns=["Case", "Activity", "Timestamp"]))
    assert SlaClock.of(Sla(stops_at="Solve"), log).stays_stopped_at == ("Close", "Note")
    told = SlaClock.of(Sla(stops_at="Solve", reopens_at="Note"), log)
    assert set(log.events["activity"][told.reopening(log)]) == {"Note"}


def test_passing_the_usual_time_is_no_breach_once_the_case_has_a_target():
    rows = two_steps(np.zeros(5), np.ones(5))
    slow = pd.DataFrame({"Case": "slow", "Activity": ["Open", "Rate"], "Timestamp": day([0, 3]), "Tier": [None, "C"]})
    log = log_of(pd.concat([rows, slow]))
    held = deadline(log, stops_at="Close", target=["Tier=C:10d"])
    assert [held.days_left(moment(log, "slow", on))[0] for on in (2, 4)] == [-1, 6]


@pytest.mark.parametrize(
    ("sla", "message"),
    [
        ({"stops_at": "Clsoe"}, "Did you mean 'Close'"),
        ({"pauses_during": "Opne"}, "Did you mean 'Open'"),
        ({"stops_at": "Open", "pauses_during": "Open"}, "cannot both stop"),
        ({"reopens_at": "Open"}, "stops_at"),
        ({"holidays": "XX"}, "no holidays for 'XX'"),
        ({"holidays": "DE-BAY"}, "Did you mean 'DE-BY'"),
        ({"holidays": "2024-02-30"}, "no day"),
        ({"working_hours": ""}, "no hours in it"),
        ({"working_hours": "Mon-Fri 09:00-09:00"}, "no time in them"),
        ({"working_hours": "Mon-Fri 9-25"}, "past 24:00"),
        ({"working_hours": "Mon-Fry 9-17"}, "'fry'"),
        ({"working_hours": "9-17"}, "Cannot read"),
        ({"working_hours": "Mon-Fri 9-5"}, "24-hour"),
        ({"working_hours": "Mon-Fri 9am-5pm"}, "Cannot read"),
        ({"target": ["10"]}, "no unit"),
    ],
)
def test_a_bad_sla_names_the_cause(sla, message):
    with pytest.raises(InputError, match=message):
        deadline(log_of(two_steps(np.zeros(5), np.ones(5))), **sla)


def test_an_sla_needs_a_time_kpi():
    with pytest.raises(InputError, match="fits none"):
        Sla(stops_at="Close").applied_to({"occurs:Close": KpiOptions()})


def test_a_project_keeps_the_parts_of_its_sla_that_are_not_given():
    own = {"late": KpiOptions(target=("9d",), warning_level=0.3)}
    earlier = TrainingSettings(kpis=own, sla=Sla(stops_at="A", pauses_during="B", due="Due", target=["1d"]))
    given = Sla(pauses_during="", target=["2d"])
    assert kept_sla(earlier, given, LATE).model_dump() == Sla(stops_at="A", target=["2d"]).model_dump()
    assert kept_kpis(earlier, LATE, given) == {"late": KpiOptions(warning_level=0.3)}
    assert kept_sla(earlier, Sla(), {"next-activity": KpiOptions()}) == Sla()


@pytest.mark.parametrize(
    "text",
    [
        "2024-12-24\n2025-01-02\n",
        "Holidays 2024\r\nDate;Name\r\n24.12.2024;Heiligabend\r\n\r\n2.1.2025;Brückentag\r\n",
        '# Not 2024-01-01\n"Eve",12/24/2024\n"2nd day",1/2/2025',
        "24/12/2024 00:00\n02/01/2025 00:00\n24/12/2024",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_holidays_are_read_as_people_list_them(tmp_path, text, encoding):
    (path := tmp_path / "days.csv").write_bytes(text.encode(encoding))
    assert read_dates(path) == ["2024-12-24", "2025-01-02"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("01/02/2024\n03/04/2024", "day or the month"),
        ("2024-12-24\n25 December", "line 2"),
        ("24 Dec 2024\n2024-12-25", "line 1"),
        ("2024-12-24,2024-12-31", "as one date"),
        ("2024-13-01", "as a day"),
        ("24.12.24", "as a day"),
        ("Date\n", "no dates"),
    ],
)
def test_an_unclear_file_of_holidays_is_refused(tmp_path, text, message):
    (path := tmp_path / "days.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_dates(path)
