"""The project's SLA as its form holds it."""

from typing import Self

from dashboard.frame.context import AppContext
from dashboard.pages.setup.target_choice import TargetChoice
from pipeline.kpis import Sla
from pipeline.kpis.agreement import is_timed
from pipeline.kpis.request import Targets
from pipeline.kpis.sla.clock import ClockOptions
from pipeline.kpis.sla.holidays_file import read_dates
from pipeline.kpis.sla.working_hours import ALWAYS
from pipeline.services.train import TrainingSettings


def shared_deadline(settings: TrainingSettings) -> Targets:
    """Return the SLA's deadline. Where it has none, that is the one which all time KPIs have in common."""
    timed = [options.deadline for text, options in settings.choices.items() if is_timed(text, options)]
    stored = settings.sla.deadline
    shared = [one for one in timed if (one.due, one.target) == (stored.due, stored.target)]
    return timed[0] if not stored.has_deadline and len(set(timed)) == 1 else next(iter(shared), stored)


class SlaChoice(TargetChoice, frozen=True):
    stops_at: tuple[str, ...] = ()
    reopens_at: tuple[str, ...] = ()
    pauses_during: tuple[str, ...] = ()
    working_hours: str = ""
    holidays: tuple[str, ...] = ()
    holidays_file: str = ""

    @classmethod
    def of(cls, settings: TrainingSettings) -> Self:
        hours = settings.sla.working_hours
        targets = cls.fields_of(shared_deadline(settings), is_time=True, working_hours=hours)
        return cls.model_validate(
            dict(settings.sla.clock) | targets | {"working_hours": "" if hours == ALWAYS else hours}
        )

    @property
    def question(self) -> str:
        return "The SLA"

    def sla(self, app: AppContext) -> Sla:
        holidays = list(self.holidays)
        if self.holidays_file:
            upload = app.upload(self.holidays_file)
            holidays += read_dates(app.workspace.uploads.path(upload), upload.name)
        clock = {name: getattr(self, name) for name in ClockOptions.model_fields} | {
            "reopens_at": self.reopens_at if self.stops_at else (),
            "working_hours": self.working_hours.strip() or ALWAYS,
            "holidays": holidays,
        }
        return Sla.model_validate(clock | self.settled(is_time=True))
