"""The tables of a view, as `View` describes them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from pipeline.core.arrays import DAY, Array, ranges, to_times
from pipeline.core.event_log import ROW_GROUP
from pipeline.core.moments import Moments
from pipeline.core.units import FURTHEST_DAYS, Unit
from pipeline.explain.influencers import Explainer
from pipeline.models.forecaster import Forecaster

AVERAGED = ["so_far", "elapsed_days", "prediction", "low", "high", "base", "target", "actual"]


@dataclass(frozen=True, eq=False)
class Tables:
    cases: pd.DataFrame
    effects: pd.DataFrame
    players: pd.DataFrame
    worse: int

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
                "case_id": pd.array(moments.case_ids, dtype="str"),
                "last_activity": log.events["activity"].array.take(moments.latest).astype("str"),
                "in_progress": moments.busy,
                "events": moments.length,
                "started": to_times(log.case_starts[moments.case]),
                "clock": to_times(moments.clock),
                "waiting_days": moments.waiting_days,
                "elapsed_days": moments.elapsed_days,
                "so_far": kpi.spent(moments) if kpi.only_grows or kpi.source else np.nan,
                "prediction": forecasts.values,
                "low": forecasts.low,
                "high": forecasts.high,
                "base": explanation.base,
                "label": names.take(forecasts.classes),
                "target": forecaster.targets(moments),
                "status": np.where(kpi.already_over(moments), "over", ""),
                "expected_end": to_times(ends).where(np.full(len(ends), kpi.unit is Unit.DAYS)),
                "actual": np.where(np.isnan(truth), np.nan, truth == forecasts.classes) if kpi.classes else truth,
                "actual_label": names.take(true_classes),
                **{f"a{number}": _plain(moments.value(name)) for number, name in enumerate(attributes)},
            }
        )
        effects = explanation.effects.rename(columns={"moment": "row"}).assign(share=1.0)
        return cls(cases, effects, explanation.players, kpi.worse)

    def __getitem__(self, rows: slice) -> Self:
        effects = self.effects[self.effects["row"].between(rows.start, rows.stop, inclusive="left")]
        cases = self.cases[rows].reset_index(drop=True)
        return type(self)(cases, effects.assign(row=effects["row"] - rows.start), self.players, self.worse)

    def averaged(self) -> Self:
        """Return one row for each case, averaged over its moments, which are adjacent."""
        case = pd.factorize(self.cases["case_id"])[0]
        cases = self.cases.drop_duplicates("case_id", keep="last").reset_index(drop=True)
        cases[AVERAGED] = self.cases[AVERAGED].groupby(case).mean()
        cases = cases.assign(status="", expected_end=cases["expected_end"].where(cases["expected_end"].isna()))
        held = self.effects.assign(row=case[self.effects["row"]]).groupby(["row", "player"])["effect"]
        effects = held.agg(effect="mean", share="size").reset_index()
        effects["share"] = effects["share"] / np.bincount(case)[effects["row"]]
        return type(self)(cases, effects, self.players, self.worse)

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        over_by = self.worse * (self.cases["prediction"] - self.cases["target"])
        status = np.select([self.cases["status"] == "over", over_by > 0], ["over", "heading"], "ok")
        weighted = self.effects["effect"] * self.effects["share"]
        # The main influencer pushes towards the side of the target that the case is on: it answers "why?".
        side = np.sign(self.cases["prediction"] - self.cases["target"].fillna(self.cases["base"])).to_numpy()
        push = weighted * side[self.effects["row"]]
        main = self.effects.loc[push.groupby(self.effects["row"]).idxmax()].set_index("row")
        cases = self.cases.assign(row=self.cases.index, over_by=over_by, status=pd.array(status, dtype="str"))
        cases = cases.assign(main_player=main["player"].reindex(cases.index).astype("Int32"))
        cases = cases.assign(main_effect=(main["effect"] * main["share"]).reindex(cases.index))
        effects = self.effects.astype({"row": np.int32, "player": np.int32})
        players = self.players.assign(player=self.players.index)
        cases.to_parquet(folder / "cases.parquet", index=False, row_group_size=ROW_GROUP)
        effects.to_parquet(folder / "effects.parquet", index=False, row_group_size=5 * ROW_GROUP)
        players.to_parquet(folder / "players.parquet", index=False)


def write_log(forecaster: Forecaster, moments: Moments, classes: Array, folder: Path) -> None:
    """Store the moments' cases, and the forecast after each event that they have completed."""
    moments.log.save(folder)
    prefixes = Moments.after(moments.log, ranges(moments.first, moments.stop))
    # Events at one instant share a clock, and an activity that starts right then is already known.
    prefixes_then = Moments.at(moments.log, prefixes.case, prefixes.clock)
    applies = forecaster.kpi.applies(prefixes_then)
    forecasts = forecaster.forecast(prefixes_then[applies], np.repeat(classes, moments.completed)[applies])
    history = pd.DataFrame(
        {
            "case_id": pd.array(prefixes[applies].case_ids, dtype="str"),
            "position": prefixes.completed[applies],
            "time": to_times(prefixes.clock[applies]),
            "prediction": forecasts.values,
            "low": forecasts.low,
            "high": forecasts.high,
        }
    )
    history.to_parquet(folder / "history.parquet", index=False, row_group_size=ROW_GROUP)


def classes_of(forecaster: Forecaster, moments: Moments) -> Array:
    """Return the class that each moment's forecast is about, without scoring a KPI that has none."""
    return forecaster.forecast(moments).classes if forecaster.kpi.classes else np.zeros(len(moments), dtype=int)


def _plain(values: pd.Series) -> pd.Series:
    return values.astype("str") if isinstance(values.dtype, pd.CategoricalDtype) else values
