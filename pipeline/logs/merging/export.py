"""A later export, read like the project's first one and under the project's names."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher, get_close_matches
from typing import Any

import pandas as pd

from pipeline.core.errors import InputError, suggest
from pipeline.core.event_log import EventLog
from pipeline.core.progress import Progress, silent
from pipeline.logs.columns.roles import ROLES
from pipeline.logs.merging.memory import Memory, Renames
from pipeline.logs.options import NoEvents, ReadOptions
from pipeline.logs.reading import GUESS, Reading, Source, read_log
from pipeline.logs.report import Report
from pipeline.logs.table import Table

NO_RENAMES = Renames()


@dataclass(frozen=True)
class Headings:
    """A file's column names beside the project's."""

    found: tuple[str, ...]
    lacking: tuple[str, ...]
    new: tuple[str, ...]
    likely: dict[str, str]
    """What some of the new ones used to be called."""


@dataclass(frozen=True, eq=False)
class Export:
    log: EventLog | None
    """None on a quiet day."""
    report: Report | None
    options: ReadOptions
    headings: Headings
    renames: Renames = NO_RENAMES
    """Those that were given with this file, and are to be remembered."""
    lacked: tuple[str, ...] = ()
    """The attributes that it has no column for."""
    left_out: Collection[str] = ()
    """The ids of the cases that the project's exclusions dropped from it."""
    lists_running: bool = False
    """Whether the user says that it holds the running cases, and no others."""
    sifted_events: int = 0
    """Those of a large file that its `log` leaves out, as the project holds their finished cases just so."""

    @property
    def warnings(self) -> list[str]:
        return self.report.warnings if self.report else []


class RenamedColumns(InputError):
    """A file cannot be read for want of columns that it may have under other names."""

    def __init__(self, error: InputError, headings: Headings) -> None:
        guesses = ", ".join(f"{theirs!r} for {ours!r}" for theirs, ours in headings.likely.items())
        offer = f"It may have {guesses}." if guesses else f"New in it: {', '.join(map(repr, headings.new[:12]))}."
        super().__init__(f"{error.cause} {offer}", "If a column was renamed, say so with {map_column}.")
        self.headings = headings


@dataclass
class HeadingReader:
    """Gives each table that is read the project's column names, and notes them."""

    known: Collection[str] = ()
    remembered: dict[str, str] = field(default_factory=dict)
    given: dict[str, str] = field(default_factory=dict)
    found: list[str] = field(default_factory=list)

    def __call__(self, table: Table) -> Table:
        # An export may go back to its old names, so what is remembered only fills gaps.
        wanted = {theirs: ours for theirs, ours in self.remembered.items() if not table.find(ours)} | self.given
        names = {found: ours for theirs, ours in wanted.items() if (found := table.find(theirs))}
        kept = {name: column for name, column in table.columns.items() if name in self.known or name not in names}
        columns = {names.get(name, name): None for name in table.columns} | kept
        columns |= {ours: table.columns[theirs] for theirs, ours in names.items()}
        self.found += columns
        return replace(table, columns=columns)  # type: ignore[arg-type]

    def headings(self) -> Headings:
        known, found = (
            {name.casefold().removeprefix("case:"): name for name in names} for names in (self.known, self.found)
        )
        lacking = [name for key, name in known.items() if key not in found]
        new = [name for key, name in found.items() if key not in known]
        # A renamed column tends to keep its place, or else much of its name.
        likely: dict[str, str] = {}
        ours, theirs = list(known.values()), list(found.values())
        for kind, a, b, c, d in SequenceMatcher(None, list(known), list(found), autojunk=False).get_opcodes():
            if kind == "replace" and b - a == d - c:
                likely |= {x: y for x, y in zip(theirs[c:d], ours[a:b], strict=True) if x in new and y in lacking}
        for name in (name for name in new if name not in likely):
            free = [other for other in lacking if other not in likely.values()]
            if closest := free if len(new) == len(lacking) == 1 else get_close_matches(name, free, n=1):
                likely[name] = closest[0]
        return Headings(tuple(self.found), tuple(lacking), tuple(new), likely)


def read_later(
    source: Source,
    first: ReadOptions,
    memory: Memory,
    changes: ReadOptions = GUESS,
    renames: Renames = NO_RENAMES,
    *,
    case_table: Source | None = None,
    progress: Progress = silent,
    read: Callable[..., Reading] = read_log,
) -> Export:
    """Read an export with the first one's settled options, but for the changes. A role's new name is a renaming."""
    given: dict[str, Any] = changes.model_dump(exclude_unset=True) | {"ignore": (*first.ignore, *changes.ignore)}
    roles = {role: name for role in ROLES if (name := getattr(first, role))}
    _require_targets(renames, [*memory.headings, *roles.values()], memory.activities)
    columns = {given.pop(role): ours for role, ours in roles.items() if given.get(role)} | renames.columns
    # Taking one of the project's own columns for another is a choice about this file alone.
    used = {*roles.values(), *first.kinds}
    lasting = {theirs: ours for theirs, ours in columns.items() if theirs == ours or theirs not in used}
    renames = Renames(columns=lasting, activities=renames.activities, sheet=renames.sheet or changes.sheet)
    every = memory.renames.then(renames)
    # Whether a case started too late is for its stored events to say, which this file may lack.
    fixed = {"sheet": every.sheet or first.sheet, "started_until": None}
    options = ReadOptions.model_validate(first.model_dump() | given | fixed)
    reader = HeadingReader(memory.headings, every.columns, columns)
    try:
        reading = read(source, options, case_table=case_table, progress=progress, adjust=reader)
    except NoEvents as quiet:
        return Export(None, None, first, Headings((), (), (), {}), renames, left_out=quiet.left_out)
    except InputError as error:
        headings = reader.headings()
        filtered = {condition.partition("=")[0] for condition in (*options.where, *options.exclude_where)}
        optional = {*first.kinds, *first.ignore} - filtered
        if headings.new and set(headings.lacking) - optional:
            raise RenamedColumns(error, headings) from None
        raise
    headings = reader.headings()
    for theirs, ours in columns.items():
        if ours in headings.lacking:
            raise InputError(f"The file has no column {theirs!r}. {suggest(theirs, headings.new or headings.found)}")
    lacked = attributes_without_column(first, set(memory.headings).difference(headings.lacking, changes.ignore))
    log = with_activities(reading.log, every.activities)
    return Export(
        log,
        reading.report,
        reading.options,
        headings,
        renames,
        lacked,
        reading.left_out,
        sifted_events=reading.report.events - len(log.events),
    )


def attributes_without_column(options: ReadOptions, headings: Collection[str]) -> tuple[str, ...]:
    return tuple(name for name in options.kinds if name not in headings and name.removeprefix("case:") not in headings)


def started_too_late(cases: pd.DataFrame, first: ReadOptions) -> list[str]:
    """Return the ids of the cases that began after the last day to keep. A case may be listed more than once."""
    if not first.started_until:
        return []
    starts = cases.groupby("id")["start"].min()
    return starts.index[starts.dt.tz_convert(first.timezone).dt.date > first.started_until].tolist()


def with_activities(log: EventLog, names: dict[str, str]) -> EventLog:
    """Return the log with these activities renamed."""
    activity = log.events["activity"].cat
    if not activity.categories.isin(names).any():
        return log
    renamed = pd.Categorical(activity.categories.map(lambda name: names.get(name, name)))
    return replace(log, events=log.events.assign(activity=renamed.take(activity.codes.to_numpy())))


def _require_targets(renames: Renames, headings: Collection[str], activities: Collection[str]) -> None:
    for what, names, known in (("column", renames.columns, headings), ("activity", renames.activities, activities)):
        for theirs, ours in names.items():
            if ours not in known and ours != theirs:
                raise InputError(f"The project has no {what} {ours!r} to map {theirs!r} to. {suggest(ours, known)}")
