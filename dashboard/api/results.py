"""Forecasts and their explanations, a page of cases at a time."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, Literal
from urllib.parse import urlencode

import pandas as pd
from flask import request
from pydantic import Field

from dashboard.api.operation import PREFIX, Answer, Given, operation
from dashboard.frame.context import PageContext
from pipeline.analysis.assessment import Assessment, assess
from pipeline.analysis.cases import Cases, Sort
from pipeline.analysis.causes import Causes
from pipeline.analysis.filters import Filters, Status
from pipeline.analysis.ranking import rank
from pipeline.core.errors import NotFound
from pipeline.workspace import Run

NEXT_PAGE_WITHIN = pd.Timedelta(minutes=5)
"""For this long after a page, its run is kept, however many newer ones a feed brings."""


class Which(Given, frozen=True):
    kpi: str = ""
    """By default the project's first."""
    model: Literal["", "catboost", "lstm"] = ""
    """By default CatBoost, if it was trained."""
    run: int = Field(default=0, ge=0)
    """Its number; by default the latest."""


class Chosen(Which, Filters, frozen=True, extra="forbid"):
    case: tuple[str, ...] = ()
    """Only the cases with these ids."""


class Paging(Chosen, frozen=True):
    sort: Sort = "urgency"
    """Urgency puts first the cases that can still be saved, the worst at the top."""
    descending: bool = False
    """Reverses the order. For urgency, the least urgent case then comes first."""
    offset: int = Field(default=0, ge=0, le=10**9)
    limit: int = Field(default=100, ge=1, le=10_000)


class InfluencerPaging(Paging, frozen=True):
    limit: int = Field(default=100, ge=1, le=2_000)


class SegmentPaging(Paging, frozen=True):
    model: Literal["lstm"] = "lstm"
    limit: int = Field(default=100, ge=1, le=500)
    """Lower than elsewhere, because segments may be worked out on demand."""


class About(Answer):
    run: int
    clock: datetime
    kpi: str
    model: str
    unit: str
    total: int
    """How many cases pass the filters."""
    weakness: str | None
    """Why this model's forecasts should be treated with care, if they should."""


class Page(About):
    next: str | None
    """The address of the next page of the same run, or null on the last."""


class Case(Answer):
    case_id: str
    prediction: float
    """With several classes, the probability of `label`."""
    label: str | None
    base: float
    """With the case's effects, it adds up to the prediction."""


class Forecast(Case):
    last_activity: str | None
    low: float | None
    high: float | None
    """With `low`, the 80% range."""
    target: float | None
    chance_over: float | None
    """The chance of missing the target, or of the worse answer."""
    due: datetime | None
    status: Status
    """`heading` for a miss, already `over`, or `ok`."""
    expected_end: datetime | None
    """In the project's time zone."""
    elapsed_days: float
    waiting_days: float
    main_influencer: str | None
    main_effect: float | None


class Influencer(Answer):
    key: str
    """Identifies it, however it is labelled."""
    influencer: str
    attribute: str
    """The log's column that it comes from, or empty."""
    group: str
    """`stage` if it only says where the case stands, or empty."""
    effect: float


class CaseInfluencers(Case):
    influencers: list[Influencer]
    """All of them, the strongest first."""


class Segment(Answer):
    segment: int
    first_event: int
    last_event: int
    """From 1, inclusive."""
    effect: float


class CaseSegments(Case):
    segments: list[Segment]


class Piece(Answer):
    piece: Literal["start", "segment", "waiting"]
    first_event: int | None
    last_event: int | None
    effect: float


class CaseTimeline(Case):
    """For a time, the prediction is that of the whole case: its age plus the time left."""

    pieces: list[Piece]


class CommonInfluencer(Influencer):
    cases: int
    """How many have it. The effect is its mean on them."""


class WhichOutcome(Which, frozen=True):
    outcome: str = ""
    """With several classes, the one to explain; by default the first."""


class Cause(Answer, serialize_by_alias=True):
    cause: str
    key: str
    attribute: str
    """The log's column that it comes from."""
    cases: int
    share: float
    with_: float = Field(alias="with")
    without: float
    """The mean KPI of the cases with it, and of the others."""
    effect: float
    """The difference, other things equal."""
    low: float
    high: float
    """With `low`, the effect's 95% interval."""
    saving: float
    """How much better the average case would be without it. Negative if it helps."""


class RootCauses(Answer):
    kpi: str
    unit: str
    outcome: str | None
    trained_at: datetime
    cases: int
    """The finished cases that were compared."""
    items: list[Cause]
    """The largest saving first."""


class Forecasts(Page):
    items: list[Forecast]


class Influencers(Page):
    items: list[CaseInfluencers]


class Segments(Page):
    items: list[CaseSegments]


class Timelines(Page):
    items: list[CaseTimeline]


class Summary(About):
    statuses: dict[Status, int]
    influencers: list[CommonInfluencer]
    """By their effect on all these cases together."""


@dataclass(frozen=True)
class Reading:
    context: PageContext
    which: Which

    @cached_property
    def run(self) -> Run:
        if not self.which.run:
            return self.context.run
        for run in self.context.app.workspace.runs(self.context.project):
            if run.number == self.which.run:
                return run
        raise NotFound(f"The project has no run {self.which.run}, or no longer. Leave `run` out for the latest.")

    @cached_property
    def cases(self) -> Cases:
        forecast_set = self.context.app.workspace.forecast_set(self.run, self.which.kpi, self.which.model)
        if not isinstance(self.which, Chosen):
            return Cases(forecast_set)
        return Cases(forecast_set, filters=self.which, among=self.which.case or None)

    def about(self) -> dict[str, Any]:
        record, total = self.run.find(self.which.kpi, self.which.model), self.cases.query("SELECT count(*) FROM chosen")
        facts = {"run": self.run.number, "clock": self.run.clock, "kpi": record.kpi, "model": record.model}
        facts["weakness"] = self.cases.forecast_set.quality.weakness
        return facts | {"unit": self.cases.forecast_set.info.kpi.unit.value, "total": int(total.to_numpy().item())}

    def page(self, paging: Paging) -> tuple[dict[str, Any], pd.DataFrame]:
        about, following = self.about(), paging.offset + paging.limit
        onward = urlencode(request.args.to_dict(flat=False) | {"run": self.run.number, "offset": following}, doseq=True)
        address = f"{PREFIX}/projects/{self.context.project.id}/{request.path.rpartition('/')[2]}?{onward}"
        rows = self.cases.page(paging.sort, paging.descending, paging.offset, paging.limit)
        if following >= about["total"]:
            return about | {"next": None}, rows
        self.context.app.workspace.trash.hold(self.run.id, NEXT_PAGE_WITHIN)
        return about | {"next": address}, rows


@operation("GET", "/projects/{project}/forecasts", "viewer")
def read_forecasts(context: PageContext, query: Paging) -> Forecasts:
    """Read the forecasts of the running cases."""
    reading = Reading(context, query)
    page, rows = reading.page(query)
    ends = rows["expected_end"].dt.tz_convert(reading.cases.forecast_set.info.timezone)
    return Forecasts(
        **page, items=records(rows.assign(main_influencer=rows["influencer"], expected_end=ends), Forecast)
    )


@operation("GET", "/projects/{project}/influencers", "viewer")
def read_influencers(context: PageContext, query: InfluencerPaging) -> Influencers:
    """Read each running case's influencers, with their effects on its forecast."""
    reading = Reading(context, query)
    page, rows = reading.page(query)
    effects = reading.cases.query(
        """SELECT row, key, influencer, attribute, "group", effect FROM effects JOIN players USING (player)
        WHERE row IN (SELECT unnest($rows::INTEGER[])) ORDER BY abs(effect) DESC, player""",
        rows=rows["row"].tolist(),
    )
    rows = rows.assign(influencers=_nested(effects, Influencer, rows["row"]))
    return Influencers(**page, items=records(rows, CaseInfluencers))


@operation("GET", "/projects/{project}/segments", "viewer")
def read_segments(context: PageContext, query: SegmentPaging) -> Segments:
    """Read the segments of each running case's events, with their effects on the LSTM's forecast."""
    reading = Reading(context, query)
    page, rows = reading.page(query)
    segments = reading.cases.forecast_set.segments(rows["case_id"].tolist())
    # Segments have a base of their own, which belongs to the case.
    bases = rows["case_id"].map(segments.groupby("case_id")["base"].first()).fillna(rows["prediction"])
    rows = rows.assign(base=bases, segments=_nested(segments, Segment, rows["case_id"]))
    return Segments(**page, items=records(rows, CaseSegments))


@operation("GET", "/projects/{project}/timelines", "viewer")
def read_timelines(context: PageContext, query: InfluencerPaging) -> Timelines:
    """Read each running case as it unfolded: how its start, its segments and its wait changed the forecast."""
    reading = Reading(context, query)
    page, rows = reading.page(query)
    pieces = reading.cases.forecast_set.timelines(rows["case_id"].tolist())
    rows = rows[["case_id", "label"]].join(pieces.groupby("case_id")[["base", "prediction"]].first(), on="case_id")
    return Timelines(**page, items=records(rows.assign(pieces=_nested(pieces, Piece, rows["case_id"])), CaseTimeline))


@operation("GET", "/projects/{project}/summary", "viewer")
def read_summary(context: PageContext, query: Chosen) -> Summary:
    """Count the running cases by status, and rank the influencers across them."""
    reading = Reading(context, query)
    statuses = reading.cases.summary().groupby("status")["cases"].sum().to_dict()
    influencers = records(rank(reading.cases.influencers(), "impact"), CommonInfluencer)
    return Summary(**reading.about(), statuses=statuses, influencers=influencers)


@operation("GET", "/projects/{project}/quality", "viewer")
def read_quality(context: PageContext, query: Which) -> Assessment:
    """Read the error to expect on the open cases, beside two baselines, and in a replay the real one."""
    return assess(Reading(context, query).cases.forecast_set)


@operation("GET", "/projects/{project}/causes", "viewer")
def read_causes(context: PageContext, query: WhichOutcome) -> RootCauses:
    """Read what makes the finished cases slow, dear or lost."""
    model = Reading(context, query).cases.forecast_set.model
    causes = Causes.of(model, query.outcome)
    return RootCauses(
        kpi=model.info.kpi.spec,
        unit=causes.cohort.kpi.unit.value,
        outcome=causes.outcome or None,
        trained_at=model.info.trained_at,
        cases=len(causes.cohort),
        items=causes.table().to_dict("records"),
    )


def records(table: pd.DataFrame, model: type[Answer]) -> list[Any]:
    """Return the model's fields of each row, with None for what is missing."""
    names = list(model.model_fields)
    table = table[names].astype(object)
    return [dict(zip(names, row, strict=True)) for row in table.where(table.notna(), None).to_numpy().tolist()]


def _nested(table: pd.DataFrame, model: type[Answer], keys: pd.Series) -> pd.Series:
    """Return, for each key, the rows that have it in the column of the same name."""
    found = defaultdict(list)
    for key, record in zip(table[keys.name].tolist(), records(table, model), strict=True):
        found[key].append(record)
    return pd.Series([found[key] for key in keys], keys.index, dtype=object)


OPERATIONS = (read_forecasts, read_influencers, read_segments, read_timelines, read_summary, read_quality, read_causes)
