"""Carrying the rows of one KPI's open cases from one run to the next."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.core.arrays import Array, to_micros
from pipeline.core.errors import InputError
from pipeline.core.event_log import EventLog
from pipeline.history.outcomes import outcomes
from pipeline.history.tables import CASES, FINISHED, FORECAST, LOST, OUTCOME, PASSED, RUNNING, TURNS, joined, typed
from pipeline.kpis import Kpi

MAX_TURNS = 6
MIN_TURN = 0.15
"""A forecast is kept once the chance has moved this far from the one kept before, or its flag has changed."""


def follow(
    known: pd.DataFrame, forecasts: pd.DataFrame, running_ids: pd.Series, clock: pd.Timestamp
) -> tuple[pd.DataFrame, pd.DataFrame, Array]:
    """Return the `CASES` after a run, its `TURNS`, and which cases have news, so that `settle` must look at them.

    `forecasts` has case_id, kpi, definition, events and is_listed beside the columns of a `FORECAST`.
    """
    # A second run at one clock, as after a change of the target, puts the first one right.
    known = known[known["first_clock"] < clock]
    place = positions(forecasts["case_id"], known["case_id"])
    staying, now = known.take(place[place >= 0]).reset_index(drop=True), forecasts[place >= 0].reset_index(drop=True)

    has_moved = (now["chance"] - staying["turn_chance"]).abs() >= MIN_TURN
    has_flipped = now["status"] != staying["last_status"]
    has_turned = has_moved | has_flipped | (now["label"].notna() & (now["label"] != staying["last_label"]))
    has_turned &= staying["turns"] < MAX_TURNS
    has_news = has_flipped | (now["events"] != staying["events"]) | (staying["state"] != RUNNING)
    # The status speaks of today's target, and would not tell that an earlier one has been missed.
    has_news |= (now["definition"] != staying["definition"]) & staying["settled_at"].isna()
    staying = staying.assign(
        turns=staying["turns"] + has_turned,
        turn_chance=staying["turn_chance"].mask(has_turned, now["chance"]),
        **_latest(now, staying),
    )

    first = forecasts[place < 0].reset_index(drop=True)
    new = first.assign(turns=0, turn_chance=first["chance"], **{f"first_{name}": first[name] for name in FORECAST})
    new = new.assign(**_latest(first, typed(first[[]], CASES)))

    gone = known[np.bincount(place[place >= 0], minlength=len(known)) == 0]
    state = np.where(positions(gone["case_id"], running_ids) >= 0, PASSED, LOST)
    news = [has_news, new["first_status"] == "over", (state == LOST) | (gone["state"] != PASSED)]
    cases = joined([staying, new, gone.assign(state=state)], CASES)
    return cases, typed(now[has_turned], TURNS), np.concatenate(news).astype(bool)


def settle(
    cases: pd.DataFrame, has_news: Array, log: EventLog, definitions: Sequence[Kpi], clock: pd.Timestamp
) -> pd.DataFrame:
    """Fill in the outcomes of the cases with news, each by the KPI as it was defined for its first forecast."""
    asked = cases[has_news]
    asked = asked.assign(place=positions(asked["case_id"], log.cases["id"]))
    found = []
    for definition, rows in asked[asked["place"] >= 0].sort_values("place").groupby("definition"):
        theirs = log.select(rows["place"].to_numpy())
        try:
            outcome = outcomes(definitions[int(str(definition))], theirs, to_micros(rows["first_clock"]), clock)
        except (KeyError, InputError):  # The project has been given a log without the column that this KPI read.
            continue
        outcome.index = rows.index
        earliest = rows["settled_at"].where(rows["went_wrong"] == outcome["went_wrong"])
        found.append(outcome.assign(settled_at=outcome["settled_at"].mask(earliest < outcome["settled_at"], earliest)))
    if found:
        news = pd.concat(found)
        is_found, news = cases.index.isin(news.index), news.reindex(cases.index)
        cases = cases.assign(**{name: cases[name].mask(is_found, news[name]) for name in OUTCOME})
    return cases.assign(state=cases["state"].mask(cases["ended_at"].notna(), FINISHED))


def positions(ids: pd.Series, within: pd.Series) -> Array:
    """Return each id's position among others, or -1. pandas would make a Python object of each."""
    found = pc.index_in(pa.array(ids, pa.large_string()), pa.array(within, pa.large_string()))
    return found.fill_null(-1).to_numpy()


def _latest(now: pd.DataFrame, before: pd.DataFrame) -> dict[str, object]:
    is_flagged = before["flagged_at"].isna() & (now["status"] == "heading") & before["settled_at"].isna()
    is_listed = before["listed_at"].isna() & now["is_listed"]
    return {f"last_{name}": now[name] for name in FORECAST} | {
        "state": RUNNING,
        "events": now["events"],
        "flagged_at": before["flagged_at"].mask(is_flagged, now["clock"]),
        "listed_at": before["listed_at"].mask(is_listed, now["clock"]),
        "listed_chance": before["listed_chance"].mask(is_listed, now["chance"]),
    }
