"""What a user has chosen so far, and the settings that it stands for."""

from typing import Literal, Self

import pandas as pd
from pydantic import BaseModel, ValidationError

from dashboard.frame.context import AppContext
from dashboard.frame.numbers import Typed, read_number
from dashboard.frame.selection import Selection
from dashboard.pages.setup.kpi_choice import KpiChoice
from dashboard.pages.setup.sla_choice import SlaChoice, shared_deadline
from pipeline.analysis.log_profile import LogProfile
from pipeline.core.durations import parse_duration
from pipeline.core.errors import InputError
from pipeline.kpis import KpiOptions, KpiRequest, Sla
from pipeline.kpis.agreement import is_timed
from pipeline.logs.endings import EndingOptions
from pipeline.logs.intake import IntakeOptions
from pipeline.logs.options import ReadOptions
from pipeline.models.fitting import LearningOptions
from pipeline.services.replacing import kept_reading
from pipeline.services.train import TrainingSettings, models_named
from pipeline.workspace.uploads import Upload

FileRole = Literal["log", "case_table", "running"]


class SetupAddress(Selection, frozen=True):
    draft: str = ""
    """The Draft as JSON."""


class Rules(BaseModel, frozen=True):
    end_activities: tuple[str, ...] = ()
    closing_activities: tuple[str, ...] = ()
    silent_days: Typed | None = None


def kept_uploads(app: AppContext, files: dict[FileRole, str]) -> dict[str, Upload]:
    try:
        return {role: app.upload(upload_id) for role, upload_id in files.items()}
    except InputError:
        raise InputError("The uploaded file is no longer kept. Upload it again.") from None


class Draft(BaseModel, frozen=True):
    """None stands for our guess, until the form that shows it is drawn."""

    files: dict[FileRole, str] = {}
    """The ids of uploads."""
    reading: ReadOptions = ReadOptions()
    endings: Literal["learned", "rules", "all"] = "learned"
    rules: Rules | None = None
    clock: Literal["latest", "replay"] = "latest"
    as_of: str | None = None
    time_of_day: str = ""
    kpis: dict[int, KpiChoice] | None = None
    sla: SlaChoice = SlaChoice()
    name: str | None = None
    models: Literal["both", "catboost", "lstm"] = "both"
    learning: LearningOptions = LearningOptions()
    based_on: str = ""
    """When a project's KPIs are changed, a digest of the settings that the form started from."""

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            return cls.model_validate_json(text or "{}")
        except ValidationError as error:
            problem = error.errors()[0]
            field = str(problem["loc"][-1]).replace("_", " ") if problem["loc"] else "address"
            raise InputError(f"The {field} cannot be read ({problem['msg']}). Correct it, or start again.") from error

    @classmethod
    def of(cls, settings: TrainingSettings, files: dict[FileRole, str], profile: LogProfile | None = None) -> Self:
        """The log's profile, if there is one yet, tells how to split a KPI's text into names."""
        names = (profile.activities, profile.values_of) if profile else ((), lambda column: ())
        shared = shared_deadline(settings)
        kpis = [
            KpiChoice.edit(text, KpiRequest.of(text, given, *names), shared) for text, given in settings.choices.items()
        ]
        intake, given = settings.intake, settings.intake.endings
        rules = Rules(
            end_activities=given.end_activities,
            closing_activities=given.closing_activities,
            silent_days=parse_duration(given.closed_after) / pd.Timedelta(days=1) if given.closed_after else None,
        )
        return cls(
            files=files,
            reading=intake.reading,
            endings="all" if given.all_finished else "learned" if rules == Rules() else "rules",
            rules=None if rules == Rules() else rules,
            clock="replay" if intake.as_of else "latest",
            as_of=intake.as_of and intake.as_of[:10],
            time_of_day=(intake.as_of or "")[11:],
            kpis=dict(enumerate(kpis)),
            sla=SlaChoice.of(settings),
            models="both" if len(settings.models) > 1 else settings.models[0],
            learning=settings.learning,
        )

    def following(self, earlier: TrainingSettings) -> Self:
        """Return this draft of a project's next log, with the choices that do not depend on the file."""
        reading = kept_reading(earlier, self.reading).changed(timezone=earlier.intake.reading.timezone)
        return self.of(earlier, self.files).changed(reading=reading, clock="latest", as_of=None, time_of_day="")

    @property
    def text(self) -> str:
        return self.model_dump_json(exclude_defaults=True)

    def changed(self, **changes: object) -> Self:
        return self.model_copy(update=changes)

    def uploads(self, app: AppContext) -> dict[str, Upload]:
        if "log" not in self.files:
            raise InputError("Choose a file first.")
        return kept_uploads(app, self.files)

    def intake(self) -> IntakeOptions:
        rules = (self.endings == "rules" and self.rules) or Rules()
        silent_days = read_number(rules.silent_days, "Or it has been silent for")
        endings = EndingOptions(
            end_activities=rules.end_activities,
            closing_activities=rules.closing_activities,
            closed_after=f"{silent_days:f}d" if silent_days else None,
            all_finished=self.endings == "all",
        )
        as_of = f"{self.as_of} {self.time_of_day}".strip() if self.as_of and self.clock == "replay" else None
        return IntakeOptions(reading=self.reading, endings=endings, as_of=as_of)

    def settings(self, app: AppContext) -> TrainingSettings:
        kpis: dict[str, KpiRequest | KpiOptions] = {}
        for choice in (self.kpis or {}).values():
            request = choice.request(app)
            if (text := choice.spelling.get(request.spec, request.spec)) in kpis:
                raise InputError(f"“{choice.question}” is there twice. Remove one, or change what it is about.")
            kpis[text] = request
        if not kpis:
            raise InputError("Choose at least one thing to forecast.")
        models = models_named(self.models)
        sla = self.sla.sla(app) if any(is_timed(*kpi) for kpi in kpis.items()) else Sla()
        return TrainingSettings(kpis=kpis, sla=sla, models=models, learning=self.learning, intake=self.intake())
