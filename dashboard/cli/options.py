"""The options that several commands share. A command takes a whole set by naming its class."""

import inspect
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from pipeline.core.errors import InputError

if TYPE_CHECKING:
    from pipeline.kpis import KpiOptions, Sla
    from pipeline.logs.intake import IntakeOptions, LogFiles
    from pipeline.models.fitting import LearningOptions
    from pipeline.workspace import Workspace

LogArgument = Annotated[Path, typer.Argument(metavar="LOG", help="CSV, Excel, Parquet, JSON, XES or OCEL; zipped too.")]
ProjectArgument = Annotated[str, typer.Argument(metavar="PROJECT", help="The project's name.")]
KpiOption = Annotated[str | None, typer.Option(metavar="KPI", help="As given to train; else the first.")]
ModelOption = Annotated[Literal["catboost", "lstm"] | None, typer.Option(help="CatBoost, if it was trained.")]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON.")]
RunningOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The running cases; LOG then holds only finished ones.")
]
KPI_HELP = (
    "remaining-time, time-until:ACTIVITY, total-cost:COLUMN, total-cost (with --rates), occurs:ACTIVITY, "
    "occurs:COLUMN=VALUE, late, final:COLUMN, follows:A->B, outcome:A,B,C or next-activity."
)


def flag(option: str) -> str:
    """Return an option's name on the command line, where repeatable ones are singular."""
    singular = re.sub(r"^(milestone|lever|lever_cost)s$", r"\1", option.replace("activities", "activity"))
    return "--" + singular.replace("_", "-")


def with_option_sets(command: Callable[..., None]) -> Callable[..., None]:
    """Return the command with each dataclass parameter spelled out as its fields, which is what typer reads."""
    parameters = inspect.signature(command).parameters.values()
    sets: dict[str, Any] = {one.name: one.annotation for one in parameters if is_dataclass(one.annotation)}
    spelled_out = [
        field.replace(kind=field.KEYWORD_ONLY)
        for one in parameters
        for field in (inspect.signature(one.annotation).parameters.values() if one.name in sets else [one])
    ]

    @wraps(command)
    def run(**values: Any) -> None:
        given = {name: kind(**{one.name: values.pop(one.name) for one in fields(kind)}) for name, kind in sets.items()}
        command(**values, **given)

    run.__signature__ = inspect.Signature(spelled_out)  # type: ignore[attr-defined]
    run.__annotations__ = {one.name: one.annotation for one in spelled_out}
    return run


def _panel(title: str) -> Callable[..., Any]:
    def option(metavar: str | None, text: str, *names: str) -> Any:
        return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=title, show_default=False)

    return option


def _given(options: Any, *but: str) -> dict[str, Any]:
    return {
        name: value for name, value in asdict(options).items() if value not in (None, [], False) and name not in but
    }


reading, ending, kpi, learning = map(_panel, ("Reading the log", "Which cases are running", "KPIs", "Learning"))
shaping, clock = map(_panel, ("The table's shape", "The SLA clock"))
advising = _panel("Advice")


@dataclass(frozen=True)
class Location:
    workspace: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where projects are kept; else CASECAST_WORKSPACE, or your data directory."),
    ] = None

    def open(self) -> "Workspace":
        from pipeline.workspace import Settings, Workspace

        return Workspace(Settings.from_environment(self.workspace))


@dataclass(frozen=True)
class Reading:
    case: Annotated[str | None, reading("COLUMN", "The case id.")] = None
    activity: Annotated[str | None, reading("COLUMN", "The activity.")] = None
    timestamp: Annotated[str | None, reading("COLUMN", "When an activity was completed.")] = None
    start: Annotated[str | None, reading("COLUMN", "When it was started; '' for none.")] = None
    resource: Annotated[str | None, reading("COLUMN", "Who did it; '' for none.")] = None
    role: Annotated[str | None, reading("COLUMN", "Their role or team; '' for none.")] = None
    lifecycle: Annotated[str | None, reading("COLUMN", "Start, complete and the like; '' for none.")] = None
    time_format: Annotated[str | None, reading("FORMAT", "Such as '%d/%m/%Y %H:%M'.")] = None
    timezone: Annotated[str | None, reading("ZONE", "For times without one, such as Europe/Rome; else UTC.")] = None
    decimal: Annotated[Literal[".", ","] | None, reading("MARK", "The decimal mark: a point or a comma.")] = None
    encoding: Annotated[str | None, reading("NAME", "Such as cp1252.")] = None
    sheet: Annotated[str | None, reading("NAME", "The workbook's sheet.")] = None
    case_sheet: Annotated[str | None, reading("NAME", "Its sheet with one row for each case; '' for none.")] = None
    case_table: Annotated[Path | None, reading("FILE", "A second table, with one row for each case.")] = None
    where: Annotated[list[str] | None, reading("COLUMN=PATTERN", "Keep only matching events. Repeatable.")] = None
    ignore: Annotated[list[str] | None, reading("COLUMN", "Leave a column out. Repeatable.")] = None
    keep: Annotated[list[str] | None, reading("COLUMN", "Use it although the leak check objects. Repeatable.")] = None
    shape: Annotated[
        Literal["events", "changes", "intervals", "cases"] | None, shaping(None, "What a row is; else recognised.")
    ] = None
    field: Annotated[str | None, shaping("COLUMN", "Of changes: what changed. --activity is the new value.")] = None
    old_value: Annotated[str | None, shaping("COLUMN", "Of changes: the value before; '' for none.")] = None
    status_field: Annotated[str | None, shaping("NAME", "Of changes: the field whose changes are the steps.")] = None
    created: Annotated[str | None, shaping("COLUMN", "Of changes: when the case began; '' for none.")] = None
    milestones: Annotated[
        list[str] | None, shaping("COLUMN", "Of cases: the date of a step. Repeatable.", "--milestone")
    ] = None
    present_state: Annotated[
        list[str] | None, shaping("COLUMN", "Shows today's state, so is left out; '' for none. Repeatable.")
    ] = None
    object_type: Annotated[str | None, shaping("NAME", "Which objects of an OCEL log are the cases.")] = None
    shifted_rows: Annotated[Literal["skip"] | None, shaping(None, "Skip rows that have too many cells.")] = None

    def files(self, log: Path, running: Path | None = None) -> "LogFiles":
        from pipeline.logs.intake import LogFiles

        return LogFiles(log, self.case_table, running)

    def options(self, endings: "Endings | None" = None, as_of: str | None = None) -> "IntakeOptions":
        from pipeline.logs.intake import IntakeOptions

        given = {"reading": _given(self, "case_table", "keep"), "endings": _given(endings or Endings())}
        return IntakeOptions.model_validate(given | {"as_of": as_of})


AsOfOption = Annotated[str | None, ending("TIME", "The clock, like 2024-03-31T09:00; else the latest event.")]


@dataclass(frozen=True)
class Endings:
    end_activities: Annotated[
        list[str] | None, ending("NAME", "A case is finished if this is its last event. Repeatable.", "--end-activity")
    ] = None
    closing_activities: Annotated[
        list[str] | None, ending("NAME", "A case is finished if it contains this. Repeatable.", "--closing-activity")
    ] = None
    closed_after: Annotated[str | None, ending("LENGTH", "A case is finished after this much silence: 90d.")] = None
    all_finished: Annotated[bool, ending(None, "Every case in LOG ran to its end.", "--all-finished")] = False


@dataclass(frozen=True)
class KpiChoices:
    due: Annotated[str | None, kpi("COLUMN", "Each case's deadline.")] = None
    target: Annotated[
        list[str] | None,
        kpi(
            "TARGET", "Like 10d, 10bd, Priority=High:2d, 250 or average. Repeatable. Else what nine cases in ten meet."
        ),
    ] = None
    warning_level: Annotated[
        str | None,
        kpi(
            "CHANCE",
            "For yes or no, flag cases above this: like 30%, or best-f1. Else three times the usual rate, up to 50%.",
        ),
    ] = None
    rates: Annotated[Path | None, kpi("FILE", "Costs and hourly rates, in the columns kind, name and rate.")] = None
    currency: Annotated[str | None, kpi("SIGN", "Shown with costs.")] = None
    higher_is_better: Annotated[
        bool | None,
        kpi(None, "Which way is good news; lower, except for follows.", "--higher-is-better/--lower-is-better"),
    ] = None
    running_total: Annotated[
        bool | None, kpi(None, "Whether the cost column is a running total.", "--running-total/--no-running-total")
    ] = None

    def options(self) -> "KpiOptions":
        from pipeline.kpis import KpiOptions
        from pipeline.kpis.rates_file import read_rates

        rates = self.rates and read_rates(self.rates)
        switches = {"running_total": self.running_total, "higher_is_better": self.higher_is_better}
        return KpiOptions.model_validate(_given(self) | switches | {"rates": rates})


@dataclass(frozen=True)
class Clock:
    stops_at: Annotated[
        list[str] | None, clock("ACTIVITY", "It stops here, not at the case's end; '' for none. Repeatable.")
    ] = None
    reopens_at: Annotated[
        list[str] | None, clock("ACTIVITY", "Only this starts it again; else learned from the log. Repeatable.")
    ] = None
    pauses_during: Annotated[
        list[str] | None, clock("ACTIVITY", "It stands still while this is the latest step; '' for none. Repeatable.")
    ] = None
    working_hours: Annotated[
        str | None, clock("HOURS", "It runs only then, in the log's time zone: 'Mon-Fri 09:00-17:00'. Else 24/7.")
    ] = None
    holidays: Annotated[
        list[str] | None, clock("CODE|FILE", "Like DE or DE-BY, a date, or a file of dates; '' for none. Repeatable.")
    ] = None

    def with_targets(self, choices: KpiChoices) -> tuple["Sla", "KpiOptions"]:
        """Return the SLA, which takes the due date and the targets that are times, and what is left for the KPIs."""
        from pipeline.kpis import Sla
        from pipeline.kpis.sla.holidays_file import with_files_read

        given, options = _given(self), choices.options()
        if self.holidays:
            given["holidays"] = with_files_read(self.holidays)
        if options.has_deadline:
            given |= {"due": options.due, "target": [target for target in options.target if target.is_time]}
        amounts = tuple(target for target in options.target if not target.is_time)
        return Sla.model_validate(given), options.model_copy(update={"due": None, "target": amounts})


@dataclass(frozen=True)
class Levers:
    levers: Annotated[
        list[str] | None,
        advising(
            "LEVER", "What the team controls: ACTIVITY, 'A|B' or COLUMN@ACTIVITY; '' for none. Repeatable.", "--lever"
        ),
    ] = None
    lever_costs: Annotated[
        list[str] | None,
        advising("ACTION:COST", "Like Call:15, Call:2h, Call:5% or Priority=High:15. Repeatable.", "--lever-cost"),
    ] = None

    def options(self, *, afresh: bool = False) -> dict[str, Any]:
        """What is not given is kept, unless the project starts afresh."""
        return {name: tuple(filter(None, texts or ())) for name, texts in asdict(self).items() if texts or afresh}


@dataclass(frozen=True)
class Learning:
    effort: Annotated[
        Literal["quick", "standard", "thorough"], learning(None, "How long to search; standard unless given.")
    ] = "standard"
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1, metavar="N", rich_help_panel="Learning")] = 0
    segment_penalty: Annotated[
        float, learning("N", "What a cut between segments costs; 1 unless given. Lower gives shorter segments.")
    ] = 1.0

    def options(self, how: Reading) -> "LearningOptions":
        from pipeline.models.fitting import LearningOptions

        if not 0 <= self.segment_penalty < float("inf"):
            raise InputError(f"--segment-penalty cannot be {self.segment_penalty:g}. Give a number from 0, such as 1.")
        return LearningOptions(**asdict(self), keep=tuple(how.keep or ()))
