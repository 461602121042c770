"""What to do with the running cases, and what that rests on."""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from pipeline.core.arrays import Array
from pipeline.core.errors import InputError
from pipeline.core.moments import Moments
from pipeline.kpis import Kpi
from pipeline.levers.candidates import Candidate, suggest_levers
from pipeline.levers.comparison import Group
from pipeline.levers.effects import LeverEffect, misfit
from pipeline.levers.judging import Verdict, judge, over_forecast
from pipeline.levers.opening import as_decided
from pipeline.levers.scores import Estimate
from pipeline.levers.words import rule_text, why_no_estimate
from pipeline.results.forecast_set import ForecastSet
from pipeline.results.trained_model import TrainedModel

COLUMNS = ["case_id", "lever", "action", "gain", "low", "high"]
EFFECT_COLUMNS = ["lever", "action", "instead_of", "group", "gain", "low", "high", "with", "without", "reason"]


def advice(forecasts: ForecastSet, case_ids: list[str] | None = None, *more: str) -> pd.DataFrame:
    """Return what `advise` writes, for some cases or all, and any more columns of the stored table."""
    if not forecasts.model.levers:
        raise InputError(
            "There is no advice without a lever.", "Say what the team controls with {levers}, and train again."
        )
    table = forecasts.advice.read([*COLUMNS, *more], case_id=case_ids)
    return table.sort_values(["gain", "case_id"], ascending=[False, True], kind="stable", ignore_index=True)


def advice_sentence(forecasts: ForecastSet) -> str:
    cases, running = forecasts.advice.read(["case_id"])["case_id"].nunique(), forecasts.info.running_cases
    if not running:
        return "No case is running, so there is nobody to advise on."
    return f"There is advice for {f'{cases:,}' if cases else 'none'} of {running:,} running case{'s' * (running != 1)}."


def candidates(model: TrainedModel) -> list[Candidate]:
    """Return possible levers, from the cases that finished last."""
    found = suggest_levers(model.past, model.quality.used)
    return [one for one in found if misfit(one.lever, model.info.kpi, model.past) in (None, "no-direction")]


def effects_table(model: TrainedModel) -> pd.DataFrame:
    """Return a row for each comparison's average, whose `group` is empty, and one for each of its groups."""
    rows: list[dict[str, object]] = []
    for effect in model.levers:
        lever = effect.lever
        rows += [] if effect.comparisons else [{"lever": lever.spec, "reason": why_no_estimate(effect)}]
        for one in effect.comparisons:
            pair = {"lever": lever.spec, "action": lever.options[one.second], "instead_of": lever.options[one.first]}
            groups = [
                (rule_text(group.rule, model.info.kpi), group.effect, group.cases) for group in one.groups if group.rule
            ]
            reason = "" if effect.is_proven(one) else "The evidence of any effect is too weak for advice."
            rows += [
                pair | dict(estimate) | {"group": name, "with": cases[1], "without": cases[0], "reason": reason}
                for name, estimate, cases in [("", one.average, one.cases), *groups]
            ]
    table = pd.DataFrame(rows, columns=EFFECT_COLUMNS).astype({"with": "Int64", "without": "Int64"})
    return table.fillna(dict.fromkeys(["action", "instead_of", "group"], ""))


@dataclass(frozen=True, eq=False)
class Grounds:
    """One option against another for one case, net of costs."""

    option: int
    instead_of: int
    estimate: Estimate
    added: Estimate
    """The same against the case's forecast."""
    anyway: float
    """The chance that the case gets the option if nobody steps in."""
    group: Group
    cases: tuple[int, int]
    """How many past cases of that group got the option, and the other."""
    precedents: pd.DataFrame
    """case_id, option, step and result of the most similar ones."""


@dataclass(frozen=True, eq=False)
class CaseAdvice:
    effect: LeverEffect
    verdict: Verdict
    grounds: Grounds | None

    @classmethod
    def of(cls, effect: LeverEffect, kpi: Kpi, moment: Moments, forecast: Array) -> Self:
        judged = judge(effect, kpi, moment)
        row = judged.iloc[0]
        if effect.model is None or pd.isna(row["gain"]):
            return cls(effect, row["verdict"], None)
        option, other, position, place = map(int, row[["option", "instead_of", "comparison", "group"]])
        group = effect.comparisons[position].groups[place]
        prospects = effect.model.read(as_decided(effect.lever, moment))[1].outcome[0]
        grounds = Grounds(
            option=option,
            instead_of=other,
            estimate=Estimate(**row[["gain", "low", "high"]]),
            added=Estimate(**over_forecast(judged, kpi, moment, forecast).iloc[0]),
            anyway=1 - float(row["otherwise"]),
            group=group,
            cases=group.cases if option < other else (group.cases[1], group.cases[0]),
            precedents=effect.model.precedents.nearest(prospects, position, place, (option, other)),
        )
        return cls(effect, row["verdict"], grounds)


def advise_case(forecasts: ForecastSet, case_id: str) -> list[CaseAdvice]:
    """Return what each lever has to say of a running case, the best advice first."""
    moment = forecasts.running.moments([case_id])
    forecast = forecasts.running.cases.read(["prediction"], case_id=[case_id])["prediction"].to_numpy(float)
    found = [CaseAdvice.of(effect, forecasts.info.kpi, moment, forecast) for effect in forecasts.model.levers]
    return sorted(found, key=lambda one: (one.verdict != "advised", -one.grounds.added.gain if one.grounds else 0))
