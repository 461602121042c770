"""Some cases, each with a forecast and its influencers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from pipeline.core.arrays import to_micros
from pipeline.core.errors import InputError
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.results.table import Table

ViewName = Literal["running", "completed", "completed-start", "completed-halfway", "completed-end"]
"""`completed` averages held-out finished cases over their prefixes; the others see them at one stage."""
STAGES: tuple[ViewName, ...] = ("completed-start", "completed-halfway", "completed-end")
CASES_AT_ONCE = 20_000
CaseLoader = Callable[[list[str] | None], EventLog]
"""Returns the events of the named cases, or of all."""


@dataclass(frozen=True, eq=False)
class View:
    cases: Table
    """A `row` for each case, with the columns that `view_tables` gives it."""
    effects: Table
    """row, player, effect and share: the part of the case's prefixes at which the influencer held (1 except in
    `completed`), so that base + sum(effect * share) = prediction."""
    players: Table
    """The influencers by `player`, as `influencers.describe` lists them."""
    history: Table
    """The cases' earlier forecasts, as `timeline.trace` gives them."""
    log: CaseLoader
    """In a replay, with what came later."""
    is_held_out: bool
    segments: Table | None = None
    """The LSTM's, as `segments` describes them."""
    stretches: Table | None = None
    """Of the timelines as they unfolded, where they were worked out ahead."""

    def forecasts(self) -> pd.DataFrame:
        """Return what `predict --out` writes."""
        columns = ["case_id", "last_activity", "prediction", "low", "high", "base", "label", "target", "status"]
        table = self.cases.read([*columns, "expected_end", "actual", "chance_over", "due"])
        optional = ("label", "target", "expected_end", "actual", "chance_over", "due")
        return table.drop(columns=[name for name in optional if table[name].isna().all()])

    def id_batches(self) -> list[list[str]]:
        """Return the cases' ids in at least one batch, for work whose memory must not grow with their count."""
        ids = self.cases.read(["case_id"])["case_id"].tolist()
        return [ids[first : first + CASES_AT_ONCE] for first in range(0, max(len(ids), 1), CASES_AT_ONCE)]

    def influencers(self, case_ids: list[str] | None = None) -> pd.DataFrame:
        """Return what `predict --influencers` writes, for some cases or all: each one's strongest first."""
        cases = self.cases.read(["row", "case_id"], case_id=case_ids).set_index("row")
        effects = self.effects.read(row=None if case_ids is None else cases.index.tolist())
        effects = effects.assign(effect=effects["effect"] * effects["share"])
        effects = effects.take(np.lexsort((-effects["effect"].abs(), effects["row"])))
        table = effects.join(cases, on="row")
        table = table.join(self.players.read(["influencer", "attribute", "key", "group"]), on="player")
        return table[["case_id", "influencer", "attribute", "effect", "key", "group"]].reset_index(drop=True)

    def moments(self, case_ids: list[str] | None = None) -> Moments:
        """Return cases as the view saw them, by id."""
        cases = self.cases.read(["case_id", "clock", "events"], case_id=case_ids)
        if case_ids and (unknown := set(case_ids) - set(cases["case_id"])):
            raise no_forecast(min(unknown))
        return self.moments_of(cases, self.log(case_ids))

    def moments_of(self, cases: pd.DataFrame, log: EventLog) -> Moments:
        """`moments`, for rows of `cases` that have been read already, and a log that holds them."""
        case = pd.Index(log.cases["id"]).get_indexer(cases["case_id"])
        if self.is_held_out:
            return Moments.after(log, log.bounds[case] + cases["events"].to_numpy() - 1)
        return Moments.at(log, case, to_micros(cases["clock"]))


def no_forecast(case_id: str) -> InputError:
    return InputError(f"There is no forecast for the case {case_id!r}. It may have finished.")


def cases_of(log: EventLog) -> CaseLoader:
    return lambda case_ids: log if case_ids is None else log.where(log.cases["id"].isin(case_ids))
