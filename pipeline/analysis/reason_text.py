"""Why a running case is at risk, in a sentence."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from pipeline.analysis.cases import Cases, effect_batches
from pipeline.analysis.held import held
from pipeline.core.arrays import Array
from pipeline.core.names import Names
from pipeline.core.units import Unit, write_value
from pipeline.explain.influencers import STAGE
from pipeline.features.keys import LONG_WAIT, Influencer, Style
from pipeline.kpis import Kpi, Timed, TimeLeft, YesNo
from pipeline.results.view import View
from pipeline.results.view_tables import MIN_REASON

NAMED = 2


def reasons(cases: Cases, rows: pd.DataFrame, names: Names) -> list[str]:
    """Return a sentence for each of some rows of `cases`: what does most to make its forecast worse.

    Unlike the main reason, this also holds for a case that is more likely than not to meet its target.
    """
    if rows.empty:
        return []
    kpi = cases.forecast_set.info.kpi
    found = _strongest(cases.forecast_set.running, rows["row"].to_numpy(), 1 if kpi.classes else kpi.worse)
    keys = {key for some in found.values() for key in some}
    clauses = {key: _clause(Influencer.parse(key).named(names), kpi.currency) for key in keys}

    def sentence(case: Any) -> str:
        step = names.activity(case.last_activity)
        said = [clauses[key] or _long_wait(case, step) for key in found.get(case.row, ())]
        return _sentence(kpi, case, " and ".join(said), step)

    return [sentence(case) for case in rows.itertuples()]


def _strongest(view: View, rows: Array, worse: int) -> dict[int, list[str]]:
    """Return the keys of the reasons that push each row most towards the worse."""
    wanted = np.zeros(len(view.cases), dtype=bool)
    wanted[rows] = True
    parts = [[column[at] for column in batch] for batch in effect_batches(view) for at in wanted[batch[0]].nonzero()]
    if not parts:
        return {}
    row, player, effect = map(np.concatenate, zip(*parts, strict=True))
    players = held(view.players).arrow(["key", "group"]).to_pydict()
    is_reason = (np.array(players["group"]) != STAGE)[player]
    counting = np.flatnonzero(is_reason & (effect * worse > MIN_REASON * np.bincount(row, np.abs(effect))[row]))
    found: dict[int, list[str]] = defaultdict(list)
    for at in counting[np.argsort(-np.abs(effect[counting]), kind="stable")]:
        found[row[at]].append(players["key"][player[at]])
    return {row: keys[:NAMED] for row, keys in found.items()}


def _sentence(kpi: Kpi, case: Any, because: str, step: str) -> str:
    stands = f"at {step} after {_days(case.elapsed_days)}"
    if isinstance(kpi, TimeLeft) and not kpi.higher_is_better:
        needs = f"Needs about {_days(case.prediction)} more"
        return f"{needs}, partly because {because}." if because else f"{needs}, going by where it stands: {stands}."
    if isinstance(kpi, YesNo) and case.status == "over":  # What is certain has no reasons.
        return f"{'Already late' if isinstance(kpi, Timed) else 'It has happened already'}, {stands}."
    if because:
        return f"{'This outcome is likelier' if kpi.classes else 'Its risk is higher'} because {because}."
    return f"Nothing stands out but where it is: {stands}."


def _clause(influencer: Influencer, currency: str) -> str:
    """Empty for a long wait, which is told with the case's own figures."""
    feature, value = influencer.feature, influencer.written_value(currency)
    if influencer == LONG_WAIT:
        return ""
    if feature.style is Style.COUNT:
        return f"{feature.subject} was {value}"
    if influencer.span:
        value = f"{value[2:]} or more" if value[0] == "≥" else f"under {value[2:]}" if value[0] == "<" else value
    return f"{f'the t{feature.name[1:]}' if feature.kind.endswith('-date') else feature.name} is {value}"


def _long_wait(case: Any, step: str) -> str:
    usual, days = getattr(case, "usual_wait_days", np.nan), _days(case.waiting_days)
    wait = f"{step} has been going on for {days}" if case.in_progress else f"nothing has happened for {days}"
    return wait if pd.isna(usual) else f"{wait} (usually {_days(usual)} at this step)"


def _days(days: float) -> str:
    return write_value(days, Unit.DAYS, usual=days)
