"""What the partitions of a file have shown, as one report."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import pandas as pd

from pipeline.core.errors import InputError
from pipeline.core.event_log import Schema
from pipeline.logs.options import NoEvents, ReadOptions
from pipeline.logs.report import Findings, Report

MIN_TIES, TIED_SHARE = 10, 0.1
"""With so many ties, the order of the rows decides much of the order of the steps."""
NEWEST_FIRST = 0.9
"""In a file that lists each case from its end, this share of the steps go up the rows."""


@dataclass(frozen=True)
class Events:
    """Of one partition. The first four are the same in all."""

    roles: dict[str, str]
    source: dict[str, str]
    options: ReadOptions
    schema: Schema
    count: int
    cases: int
    activities: set[str]
    first: pd.Timestamp
    last: pd.Timestamp
    constant: dict[str, bool]
    """For each attribute with a value here, whether it never changes within a case."""
    ties: int
    """Events at the time of the one before, which nothing but the file orders."""
    first_ties: list[str]
    steps: int
    """From one event to a later one."""
    upward_steps: int


@dataclass(frozen=True)
class Part:
    clutter: int
    left_out: Collection[str]
    events: Events | None


def summarise(parts: Sequence[Part], findings: Findings, rows: int) -> tuple[Report, ReadOptions, Schema]:
    """Return the report of a file with so many rows, the options with every guess settled, and the log's schema."""
    if not (found := [part.events for part in parts if part.events]):
        cause, left_out = (
            " ".join(["No events are left.", *map(str, findings)]),
            [case for part in parts for case in part.left_out],
        )
        raise NoEvents(cause, left_out=left_out) if left_out else InputError(cause)
    options, count = found[0].options, sum(one.count for one in found)
    if (constant := options.case_attributes) is None:
        verdicts = {name: {one.constant.get(name) for one in found} - {None} for name in options.kinds}
        constant = tuple(name for name, verdict in verdicts.items() if verdict == {True})
    noted = [*findings, *_about_ties(found, count, options.settled)]
    report = Report(
        rows=rows
        - sum(part.clutter for part in parts)
        + sum(one.count for one in noted if one.kind == "overlong_rows"),
        events=count,
        cases=sum(one.cases for one in found),
        activities=len(set().union(*(one.activities for one in found))),
        first_event=min(one.first for one in found).to_pydatetime(),
        last_event=max(one.last for one in found).to_pydatetime(),
        columns=found[0].roles,
        attributes=options.kinds,
        case_attributes=list(constant),
        shape=options.shape or "events",
        source=found[0].source,
        findings=noted,
        warnings=[str(finding) for finding in noted],
    )
    schema = found[0].schema.model_copy(update={"case_attributes": constant})
    return report, options.changed(case_attributes=constant, shape=report.shape), schema


def _about_ties(found: list[Events], events: int, is_settled: bool) -> Findings:
    ties, messages = sum(one.ties for one in found), {}
    if sum(one.upward_steps for one in found) > NEWEST_FIRST * sum(one.steps for one in found):
        messages["backward_ties"] = (
            "Tied events kept in the file's order, which is newest first (export oldest first if that is wrong)"
        )
    if ties >= max(MIN_TIES, TIED_SHARE * events) and not is_settled:
        messages["tied_times"] = f"Events with tied times ({ties / events:.0%}), kept in the file's order"
    parts = [Findings() for _ in found]
    for one, part in zip(found, parts, strict=True):
        for kind, message in messages.items():
            part.add(kind, one.ties, message, one.first_ties)
    return Findings.joined(parts)
