"""What each lever does, and what to do with the running cases."""

from datetime import datetime
from urllib.parse import urlencode

from flask import request
from pydantic import Field

from dashboard.api.operation import PREFIX, Answer, operation
from dashboard.api.results import NEXT_PAGE_WITHIN, Reading, Which
from dashboard.frame.context import PageContext
from pipeline.analysis.advice import advice, candidates, effects_table
from pipeline.levers.words import assumption


class AdvicePaging(Which, frozen=True):
    case: tuple[str, ...] = ()
    """Only the cases with these ids."""
    offset: int = Field(default=0, ge=0, le=10**9)
    limit: int = Field(default=100, ge=1, le=10_000)


class Advised(Answer):
    case_id: str
    lever: str
    action: str
    """The activity or the value."""
    gain: float
    """In the KPI's unit, net of costs. More is better."""
    low: float
    high: float
    """With `low`, the gain's 90% interval."""
    instead_of: str
    """The action that the gain is measured against, or empty for not taking the step."""


class Advice(Answer):
    run: int
    clock: datetime
    kpi: str
    unit: str
    total: int
    next: str | None
    """The address of the next page of the same run, or null on the last."""
    items: list[Advised]
    """The largest gain first."""


class Effect(Answer, serialize_by_alias=True):
    action: str
    instead_of: str
    group: str
    """The cases that it is about, or empty for all that were compared."""
    gain: float
    """In the KPI's unit, before costs. More is better."""
    low: float
    high: float
    with_: int = Field(alias="with")
    without: int
    """The past cases that it rests on."""


class Lever(Answer):
    lever: str
    assumption: str
    reasons: list[str]
    """Why there is no estimate, or why it gives no advice."""
    effects: list[Effect]


class Levers(Answer):
    kpi: str
    unit: str
    items: list[Lever]
    candidates: list[str]
    """Possible levers: where similar past cases went both ways."""


@operation("GET", "/projects/{project}/advice", "viewer")
def read_advice(context: PageContext, query: AdvicePaging) -> Advice:
    """Read what to do with the running cases. There is no item where it is nothing, or the evidence is too weak."""
    reading, following, address = Reading(context, query), query.offset + query.limit, None
    forecast_set, run = reading.cases.forecast_set, reading.run
    table, kpi = advice(forecast_set, list(query.case) or None, "instead_of"), forecast_set.info.kpi
    if following < len(table):
        context.app.workspace.trash.hold(run.id, NEXT_PAGE_WITHIN)
        onward = urlencode(request.args.to_dict(flat=False) | {"run": run.number, "offset": following}, doseq=True)
        address = f"{PREFIX}/projects/{context.project.id}/advice?{onward}"
    items = table[query.offset : following].to_dict("records")
    about = {"run": run.number, "clock": run.clock, "kpi": kpi.spec, "unit": kpi.unit.value, "total": len(table)}
    return Advice(**about, next=address, items=items)


@operation("GET", "/projects/{project}/levers", "viewer")
def read_levers(context: PageContext, query: Which) -> Levers:
    """Read each lever's effect, on average and by group, and candidates for more. Name levers in a training."""
    model = Reading(context, query).cases.forecast_set.model
    table, items = effects_table(model), []
    for lever in (effect.lever for effect in model.levers):
        rows = table[table["lever"] == lever.spec]
        reasons, effects = [*filter(None, rows["reason"].unique())], rows.dropna(subset="gain").to_dict("records")
        items.append(Lever(lever=lever.spec, assumption=assumption(lever), reasons=reasons, effects=effects))
    possible = [one.lever.spec for one in candidates(model)]
    return Levers(kpi=model.info.kpi.spec, unit=model.info.kpi.unit.value, items=items, candidates=possible)


OPERATIONS = (read_advice, read_levers)
