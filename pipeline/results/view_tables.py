"""How the tables of a view are made, for running cases and for held-out ones."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from pipeline.core.arrays import DAY, NEVER, Array, ranges, to_times
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.core.threads import side_by_side
from pipeline.core.units import FURTHEST_DAYS
from pipeline.explain.influencers import STAGE, Explainer
from pipeline.explain.timeline import trace
from pipeline.kpis import Kpi, Quantity, YesNo
from pipeline.kpis.times import Timed, TimeLeft
from pipeline.models.forecaster import Forecaster
from pipeline.models.predictor import SequencePredictor
from pipeline.results.carrying import FINGERPRINT, fingerprints, history_of
from pipeline.results.flow import summed_columns
from pipeline.results.table import Table
from pipeline.results.view import STAGES, View, ViewName, cases_of

AVERAGED = ["so_far", "elapsed_days", "prediction", "low", "high", "base", "target", "chance_over"]
MIN_REASON = 0.05
"""A main reason has at least this share of all that moves its case's forecast. A smaller one may be noise."""
MAX_PREFIXES = 8
"""A longer case is averaged over this many of its prefixes, evenly spaced."""


def running_view(explainer: Explainer, moments: Moments, attributes: tuple[str, ...], earlier: View | None) -> View:
    """`earlier` is a view that the same model gave, which spares work on the cases that have not changed."""
    classes = _classes_of(explainer.forecaster, moments)
    tables, past = side_by_side(
        lambda: _Tables.of(explainer, moments, attributes, classes),
        lambda: (fingerprints(moments, classes), history_of(explainer.forecaster, moments, classes, earlier)),
    )
    seen, history = past
    tables = replace(tables, cases=tables.cases.assign(**{FINGERPRINT: seen}))
    return tables.view(history, moments.log, is_held_out=False)


def held_out_views(explainer: Explainer, log: EventLog, attributes: tuple[str, ...]) -> dict[ViewName, View]:
    """Explain finished cases at each of their prefixes that had something left to forecast."""
    forecaster, kpi = explainer.forecaster, explainer.forecaster.kpi
    prefixes = Moments.prefixes(log)
    prefixes = prefixes[(prefixes.days_to_end > 0) & kpi.applies(prefixes) & ~np.isnan(kpi.truth(prefixes))]
    _, first, count = np.unique(prefixes.case, return_index=True, return_counts=True)
    stages, spread = (
        prefixes[np.concatenate([first, first + count // 2, first + count - 1])],
        prefixes[_evenly(first, count)],
    )
    classes, last = _classes_of(forecaster, stages), slice(2 * len(first), None)
    history = Table.of(trace(forecaster, stages[last], classes[last]))
    tables = _Tables.of(explainer, stages, attributes, classes)
    cut = {name: tables[number * len(first) : (number + 1) * len(first)] for number, name in enumerate(STAGES)}
    if isinstance(forecaster.predictor, SequencePredictor):
        explainer = replace(explainer, forecaster=replace(forecaster, predictor=forecaster.predictor.rough))
    # An average only means something for one class: the one forecast last.
    cut["completed"] = _Tables.of(explainer, spread, attributes, classes[last][pd.factorize(spread.case)[0]]).averaged()
    return {name: one.view(history, log, is_held_out=True) for name, one in cut.items()}


@dataclass(frozen=True, eq=False)
class _Tables:
    cases: pd.DataFrame
    effects: pd.DataFrame
    players: pd.DataFrame
    kpi: Kpi

    @classmethod
    def of(
        cls, explainer: Explainer, moments: Moments, attributes: tuple[str, ...], classes: Array | None = None
    ) -> Self:
        """Return one row of `cases` for each moment."""
        forecaster, kpi, log = explainer.forecaster, explainer.forecaster.kpi, moments.log
        forecasts = forecaster.forecast(moments, classes)
        explanation = explainer.explain(moments, forecasts.classes)
        truth = kpi.truth(moments)
        names = pd.array([*kpi.classes, None], dtype="str")
        true_classes = np.where(np.isnan(truth) | (not kpi.classes), -1, truth).astype(int)
        ends = moments.clock + (np.minimum(forecasts.values, FURTHEST_DAYS) * DAY).astype(np.int64)
        cases = pd.DataFrame(
            {
                "case_id": log.cases["id"].array.take(moments.case).astype("str"),
                "last_activity": _plain(log.events["activity"].take(moments.latest)),
                "in_progress": moments.busy,
                "events": moments.length,
                "started": to_times(log.case_starts[moments.case]),
                "clock": to_times(moments.clock),
                "waiting_days": moments.waiting_days,
                "usual_wait_days": explainer.buckets.reasons.usual_waits(moments)[0],
                "elapsed_days": moments.elapsed_days,
                "so_far": kpi.spent(moments) if kpi.only_grows or kpi.source else np.nan,
                "prediction": forecasts.values,
                "low": forecasts.low,
                "high": forecasts.high,
                "base": explanation.base,
                "label": names.take(forecasts.classes),
                "target": forecaster.targets(moments),
                "status": np.select(
                    [kpi.already_over(moments), forecaster.risks(moments, forecasts) > 0], ["over", "heading"], "ok"
                ),
                "expected_end": to_times(ends).where(np.full(len(ends), isinstance(kpi, TimeLeft))),
                "chance_over": forecaster.chances_over(moments, forecasts),
                "due": to_times(
                    kpi.deadline.instants(moments) if isinstance(kpi, Timed) else np.full(len(ends), NEVER)
                ),
                "paused": kpi.deadline.put_off(moments) if isinstance(kpi, Timed) else False,
                "actual": kpi.actual(truth, forecasts.classes),
                "actual_label": names.take(true_classes),
                **summed_columns(forecaster, moments, forecasts),
                **{f"a{number}": _plain(moments.value(name)) for number, name in enumerate(attributes)},
            }
        )
        effects = explanation.effects.rename(columns={"moment": "row"}).assign(share=1.0)
        return cls(cases, effects, explanation.players, kpi)

    def __getitem__(self, rows: slice) -> Self:
        effects = self.effects[self.effects["row"].between(rows.start, rows.stop, inclusive="left")]
        cases = self.cases[rows].reset_index(drop=True)
        return type(self)(cases, effects.assign(row=effects["row"] - rows.start), self.players, self.kpi)

    def averaged(self) -> Self:
        """Return one row for each case, averaged over its moments, which are adjacent."""
        case = pd.factorize(self.cases["case_id"])[0]
        cases = self.cases.drop_duplicates("case_id", keep="last").reset_index(drop=True)
        cases[AVERAGED] = self.cases[AVERAGED].groupby(case).mean()
        # That it happened is no matter of stage, and neither is the row's one predicted class being right.
        if isinstance(self.kpi, YesNo):
            cases["actual"] = self.cases["actual"].groupby(case).max()
        elif isinstance(self.kpi, Quantity):
            cases["actual"] = self.cases["actual"].groupby(case).mean()
        is_worse = self.kpi.worse * (cases["prediction"] - cases["target"]) > 0
        cases = cases.assign(
            status=np.where(is_worse, "heading", "ok"),
            expected_end=cases["expected_end"].where(cases["expected_end"].isna()),
        )
        held = self.effects.assign(row=case[self.effects["row"]]).groupby(["row", "player"])["effect"]
        effects = held.agg(effect="mean", share="size").reset_index()
        effects["share"] = effects["share"] / np.bincount(case)[effects["row"]]
        return type(self)(cases, effects, self.players, self.kpi)

    def view(self, history: Table, log: EventLog, *, is_held_out: bool) -> View:
        """Add each case's `over_by` (how much worse than its target) and its main influencer."""
        over_by = self.kpi.worse * (self.cases["prediction"] - self.cases["target"])
        weighted = self.effects["effect"] * self.effects["share"]
        # The main reason pushes towards the side of the target that the case is on: it answers "why?".
        row = self.effects["row"]
        side = np.sign(self.cases["prediction"] - self.cases["target"].fillna(self.cases["base"])).to_numpy()
        side = np.where((self.cases["status"] == "ok") & (over_by > 0), -side, side)  # Pauses are likely to save it.
        push = (weighted * side[row])[(self.players["group"] != STAGE).to_numpy()[self.effects["player"]]]
        push = push[push > MIN_REASON * np.bincount(row, weighted.abs())[row[push.index]]]
        main = self.effects.loc[push.groupby(row[push.index]).idxmax()].set_index("row")
        cases = self.cases.assign(row=self.cases.index, over_by=over_by, status=self.cases["status"].astype("str"))
        cases = cases.assign(main_player=main["player"].reindex(cases.index).astype("Int32"))
        cases = cases.assign(main_effect=(main["effect"] * main["share"]).reindex(cases.index))
        effects = self.effects.astype({"row": np.int32, "player": np.int32})
        players = self.players.assign(player=self.players.index)
        return View(Table.of(cases), Table.of(effects), Table.of(players), history, cases_of(log), is_held_out)


def _evenly(first: Array, count: Array) -> Array:
    taken = np.minimum(count, MAX_PREFIXES)
    steps = ranges(np.zeros_like(taken), taken) * np.repeat((count - 1) / np.maximum(taken - 1, 1), taken)
    return np.repeat(first, taken) + steps.round().astype(int)


def _classes_of(forecaster: Forecaster, moments: Moments) -> Array:
    """Return the class that each moment's forecast is about, without scoring a KPI that has none."""
    return forecaster.forecast(moments).classes if forecaster.kpi.classes else np.zeros(len(moments), dtype=int)


def _plain(values: pd.Series) -> ExtensionArray:
    if not isinstance(values.dtype, pd.CategoricalDtype):
        return values.array
    return values.dtype.categories.astype("str").array.take(values.array.codes, allow_fill=True)
