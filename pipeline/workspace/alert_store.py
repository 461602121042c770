"""Rules, and the alerts that they have raised."""

from collections.abc import Callable, Collection, Container, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd
import sqlalchemy as sa
from sqlalchemy.orm import Mapped, Session, mapped_column, relationship

from pipeline.workspace.database import Database, Record, now
from pipeline.workspace.outbox import Channel, Delivery, channels_of
from pipeline.workspace.records import Identified, Project, Run, belongs_to, changing

KEPT_FOR = pd.Timedelta(days=90)
"""After an alert has closed."""

News = dict[str, list[str]]
"""The text of each alert, most urgent first, by its rule's title."""
Digest = Callable[[Channel, News], Delivery]
Ending = Literal["finished", "recovered", "left_filters"]


@dataclass(frozen=True)
class Checked:
    """What a rule found in a run."""

    matches: Mapping[str, str]
    """Each matching case's text by its id, most urgent first."""
    unfiltered: Collection[str]
    """The cases that would match without the rule's filters."""
    running: Collection[str]

    def ending(self, case_id: str) -> Ending:
        """Say why a case no longer matches."""
        if case_id not in self.running:
            return "finished"
        return "left_filters" if case_id in self.unfiltered else "recovered"


class Rule(Identified, Record):
    __tablename__ = "rules"

    project_id: Mapped[str] = belongs_to("projects")
    title: Mapped[str]
    condition: Mapped[dict[str, Any]]
    checked_run: Mapped[int] = mapped_column(default=0)
    """The number of the last run that it was checked against."""


class Alert(Identified, Record):
    """A case matches a rule. While the alert is open, the case raises no other for that rule."""

    __tablename__ = "alerts"
    __table_args__ = (sa.Index("ix_alerts_rule_id", "rule_id", "closed_at"),)

    rule_id: Mapped[str] = belongs_to("rules")
    case_id: Mapped[str]
    text: Mapped[str]
    run_number: Mapped[int]
    place: Mapped[int]
    """By urgency, among the rule's alerts of that run."""
    clock: Mapped[pd.Timestamp]
    closed_at: Mapped[pd.Timestamp | None]
    ending: Mapped[str | None]
    """Why it closed: an `Ending`. Version 0.1.0 did not store that."""
    closed_run: Mapped[int | None]
    """The number of the run that closed it."""

    rule: Mapped[Rule] = relationship(lazy="joined", viewonly=True)


class AlertStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def rules(self, project: Project) -> list[Rule]:
        with self._database.read() as session:
            return list(session.scalars(sa.select(Rule).filter_by(project_id=project.id).order_by(Rule.created_at)))

    def add_rule(self, run: Run, rule: Rule, checked: Checked, muted: Container[str], digest: Digest | None) -> None:
        """Add a rule together with its alerts in a run. Without a digest, no destination is told of those."""
        with changing(self._database, run.project_id) as session:
            session.add(rule)
            session.flush()
            _record(session, run, {rule.id: checked}, muted, digest)

    def retitle_rule(self, rule: Rule, title: str) -> None:
        with self._database.write() as session:
            session.execute(sa.update(Rule).filter_by(id=rule.id).values(title=title))

    def delete_rule(self, project: Project, rule_id: str) -> None:
        with changing(self._database, project.id) as session:
            session.execute(sa.delete(Rule).filter_by(project_id=project.id, id=rule_id))

    def alerts(self, project: Project, *, closed: bool, offset: int = 0, limit: int | None = None) -> list[Alert]:
        """Return the open or the closed alerts: the newest run's first, and of those the most urgent."""
        query = sa.select(Alert).join(Rule).where(Rule.project_id == project.id, _is_closed(closed))
        query = query.order_by(Alert.run_number.desc(), Alert.place, Alert.rule_id)
        with self._database.read() as session:
            return list(session.scalars(query.offset(offset).limit(limit)))

    def counts(self, project: Project, *, closed: bool) -> dict[str, int]:
        """Count the open or the closed alerts, by rule id."""
        query = sa.select(Alert.rule_id, sa.func.count()).join(Rule).group_by(Alert.rule_id)
        with self._database.read() as session:
            rows = session.execute(query.where(Rule.project_id == project.id, _is_closed(closed)))
            return {rule_id: count for rule_id, count in rows}  # noqa: C416

    def record(self, run: Run, checks: Mapping[str, Checked], muted: Container[str], digest: Digest) -> None:
        """Open and close alerts, and queue a digest for each channel, in one transaction and once for a rule and run.

        `checks` are by rule id. Muted cases raise no new alert.
        """
        with changing(self._database, run.project_id) as session:
            _record(session, run, checks, muted, digest)


def open_alerts(session: Session, project: Project, muted: Container[str]) -> News:
    query = sa.select(Rule.title, Alert.case_id, Alert.text).join(Rule).where(Rule.project_id == project.id)
    order = Rule.created_at, Alert.run_number.desc(), Alert.place
    news: News = {}
    for title, case_id, text in session.execute(query.where(_is_closed(False)).order_by(*order)):
        if case_id not in muted:
            news.setdefault(title, []).append(f"{case_id}: {text}")
    return news


def rewind_alerts(session: Session, run: Run, since: pd.Timestamp) -> None:
    """Put a project's alerts back as this run left them, and drop the digests that wait to tell of the later runs.

    Those were made `since` a time. A rule that was added after it has yet to be checked against this run.
    """
    rules = sa.select(Rule.id).filter_by(project_id=run.project_id)
    session.execute(sa.delete(Alert).where(Alert.rule_id.in_(rules), Alert.run_number > run.number))
    # Version 0.1.0 stored only the time of closing.
    is_later = sa.case((Alert.closed_run.is_(None), Alert.closed_at >= since), else_=Alert.closed_run > run.number)
    reopen = sa.update(Alert).where(Alert.rule_id.in_(rules), is_later)
    session.execute(reopen.values(closed_at=None, closed_run=None, ending=None))
    for rule in session.scalars(sa.select(Rule).filter_by(project_id=run.project_id)):
        rule.checked_run = 0 if rule.created_at >= since else min(rule.checked_run, run.number)
    channels = sa.select(Channel.id).filter_by(project_id=run.project_id)
    waiting = Delivery.channel_id.in_(channels), Delivery.sent_at.is_(None), Delivery.created_at >= since
    session.execute(sa.delete(Delivery).where(*waiting))


def _is_closed(closed: bool) -> sa.ColumnElement[bool]:
    return Alert.closed_at.is_not(None) if closed else Alert.closed_at.is_(None)


def _record(
    session: Session, run: Run, checks: Mapping[str, Checked], muted: Container[str], digest: Digest | None
) -> None:
    if not session.get(Run, run.id):  # It has been undone while it was checked.
        return
    due = sa.select(Rule).where(Rule.id.in_(checks), Rule.checked_run < run.number).order_by(Rule.created_at)
    news: News = {}
    for rule in session.scalars(due).all():
        rule.checked_run = run.number
        if texts := _update_alerts(session, rule, run, checks[rule.id], muted):
            news.setdefault(rule.title, []).extend(texts)
    if news and digest:
        session.add_all(digest(channel, news) for channel in channels_of(session, run.project_id))


def _update_alerts(session: Session, rule: Rule, run: Run, checked: Checked, muted: Container[str]) -> list[str]:
    """Return a line for each new alert."""
    session.execute(sa.delete(Alert).where(Alert.rule_id == rule.id, Alert.closed_at < now() - KEPT_FOR))
    rows = session.execute(sa.select(Alert.case_id, Alert.id).where(Alert.rule_id == rule.id, _is_closed(False)))
    known = {row.case_id: row.id for row in rows}
    matching, closed_at = checked.matches, now()
    if over := known.keys() - matching.keys():
        closing = {"closed_at": closed_at, "closed_run": run.number}
        endings = [{"id": known[case], "ending": checked.ending(case), **closing} for case in over]
        session.execute(sa.update(Alert), endings)
    new = [case_id for case_id in matching if case_id not in known and case_id not in muted]
    common = {"rule_id": rule.id, "run_number": run.number, "clock": run.clock}
    if new:
        alerts = [{"case_id": case, "text": matching[case], "place": place, **common} for place, case in enumerate(new)]
        session.execute(sa.insert(Alert), alerts)
    return [f"{case_id}: {matching[case_id]}" for case_id in new]
