"""Exports that repeat stored events under other ids or at other times, so that they would count twice.

Honest rows may arrive late and resemble stored ones, so a resemblance counts only if the log makes it unlikely.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from pipeline.core.arrays import DAY, NEVER, Array, among
from pipeline.core.event_log import EventLog
from pipeline.logs.merging.checks.evidence import (
    NEARLY_ALL,
    Known,
    Suspicion,
    fill_the_holes,
    first_activities,
    instants,
    rows_of,
    written,
)
from pipeline.logs.merging.merge import Overlap

SIGNIFICANCE = 0.005
"""The chance of so many resemblances among honest late rows, below which an export is suspect."""
PRIOR = 0.1
"""Chances are estimated as (hits + PRIOR) / (trials + 2 PRIOR), so 20 trials without a hit make one hit telling."""
MINUTE = DAY // 1440
SHIFTS = (MINUTE, DAY)
"""How far a fault moves an event: by lost seconds, or by a time zone or a lost time of day."""
MOST_TRIALS = 20
"""Late rows are no random sample, so among thousands a small excess of repeats must not pass for proof."""
ALIKE_SHIFTS = 3
"""So many late rows do not lie exactly as far from stored ones by chance."""

ID_FORMS: tuple[Callable[[pd.Series], pd.Series], ...] = (
    lambda ids: _without_zeros(ids.str.casefold().str.replace(r"[\W_]+", "", regex=True)),
    lambda ids: _without_zeros(ids.str.replace(r"\D+", "", regex=True)),
)
"""An id without its case, punctuation and leading zeros; and its number alone."""


def respelt_ids(overlap: Overlap, known: Known) -> Suspicion | None:
    """A spreadsheet turns 0012 into 12, pandas 12 into 12.0, and another report INC12 into inc-12."""
    old, new = overlap.old, overlap.new
    unknown = ~among(new.cases["id"], old.cases["id"])
    # A case that begins as cases do, and after all that is stored, is simply new.
    unknown &= (new.case_starts <= known.latest) | ~first_activities(new).isin(first_activities(old))
    if not unknown.any():
        return None
    absent = ~among(old.cases["id"], new.cases["id"])
    for form in ID_FORMS:
        ours, theirs = (
            pd.DataFrame({"id": ids, "form": form(ids.str.replace(r"[.,]0+$", "", regex=True))})
            for ids in (old.cases["id"], new.cases["id"][unknown])
        )
        if ours["form"].duplicated().any():
            continue  # This log tells its cases apart by such details.
        pairs = theirs.merge(ours[absent & (ours["form"] != "")], on="form", suffixes=("", "_known"))
        if len(pairs):
            return _respelt(new, pairs)
    return None


def copied_cases(overlap: Overlap, known: Known) -> Suspicion | None:
    """Cases under unknown ids have had the very events of stored cases that the export lacks."""
    new = overlap.new
    is_unknown = ~among(new.cases["id"], overlap.old.cases["id"])
    if not (is_unknown[new.case_of] & (new.ends < known.latest)).any():
        return None
    since = int(new.ends.min())
    theirs = _histories(new.where(is_unknown), since, known.latest)
    ours = _histories(known.between(since, known.latest, None), since, known.latest)
    absent = ours[~among(ours["id"], new.cases["id"])].drop_duplicates("history")
    pairs = theirs.merge(absent, on="history", suffixes=("", "_known"))
    if len(pairs) < len(theirs) / 2:
        return None
    # Cases that were handled in one batch, or on one day of a log without times, share a history by chance.
    if len(ours) < 1 / SIGNIFICANCE:
        ours = _histories(known.usual, -NEVER, known.latest, events=int(pairs["events"].median()))
    chance = _estimate(ours["history"].duplicated(keep=False).sum(), len(ours))
    return _respelt(new, pairs) if _is_unlikely(len(pairs), len(theirs), chance) else None


def moved_times(overlap: Overlap, known: Known) -> Suspicion | None:
    """Events from before the log's end are new to their case, which lacks the same activity at another time."""
    new, lacking = overlap.new, rows_of(overlap.old, overlap.lacking)
    late = rows_of(new, overlap.added[instants(new)[overlap.added] < known.latest])
    late = late[among(late["id"], overlap.old.cases["id"])]
    if late.empty or lacking.empty:
        return None
    lacking = lacking.assign(
        start_known=lacking["start"],
        skipped=overlap.skipped[lacking.pop("row")],
        copies=lacking.groupby(["id", "activity"])["at"].transform("size"),
    )
    sides = (side.sort_values("start") for side in (late, lacking))
    twins = pd.merge_asof(*sides, on="start", by=["id", "activity"], direction="nearest", suffixes=("", "_known"))
    twins = twins.dropna().astype({"start_known": "int64", "at_known": "int64", "skipped": bool})
    twins = twins.assign(shift=twins["start"] - twins["start_known"])
    twins = twins.assign(size=twins["shift"].abs()).sort_values("size")
    twins = twins[twins.groupby(["id", "activity"]).cumcount() < twins["copies"]]
    if not (fill_the_holes(twins, lacking) or _have_moved(twins, late, known)):
        return None
    first = twins.sort_values("skipped", ascending=False, kind="stable").iloc[0]
    here, there = (first["start"], first["start_known"]) if first["shift"] else (first["at"], first["at_known"])
    return Suspicion(
        kind="moved_times",
        text=f"The file repeats known events at other times, so {len(twins):,} would be there twice: "
        f"{first['activity']!r} of the case {first['id']!r} is at {written(here, new, time=True)}, where the project "
        f"has {written(there, new, time=True)}. Has the precision, the time zone or the date format changed?",
    )


def _have_moved(twins: pd.DataFrame, late: pd.DataFrame, known: Known) -> bool:
    if len(twins) < len(late) / 2:
        return False
    shifts = twins.drop_duplicates("start")["shift"]
    # Daily routines repeat at the same time of day.
    if (shifts[shifts % DAY != 0].value_counts() >= max(ALIKE_SHIFTS, len(shifts) / 2)).any():
        return True
    usual = known.usual
    rows = pd.DataFrame({"case": usual.case_of, "activity": usual.events["activity"], "start": usual.starts})
    rows = rows.sort_values("start")
    repeats = rows.groupby(["case", "activity"], observed=True)["start"]
    nearest = np.fmin(repeats.diff(), -repeats.diff(-1))
    for shift in SHIFTS:
        repeated = (nearest <= shift).groupby(rows["activity"].astype("str")).agg(["sum", "size"])
        repeated = repeated.reindex(late["activity"], fill_value=0)
        share, trials = (twins["size"] <= shift).sum() / len(late), min(len(late), MOST_TRIALS)
        chance = _estimate(repeated["sum"], repeated["size"]).mean()
        if share >= NEARLY_ALL and _is_unlikely(int(share * trials), trials, chance):
            return True
    return False


def _histories(log: EventLog, since: int, until: int, events: int | None = None) -> pd.DataFrame:
    """Return a hash of what each case completed in a period, or of so many of its first events in it."""
    rows = rows_of(log, np.flatnonzero((log.ends >= since) & (log.ends < until)))
    rows = rows if events is None else rows.groupby("id").head(events)
    hashes = pd.util.hash_pandas_object(rows[["activity", "at"]], index=False)
    return hashes.groupby(rows["id"]).agg(history="sum", events="size").reset_index()


def _estimate(hits: Array, trials: Array | int) -> Array:
    return (hits + PRIOR) / (trials + 2 * PRIOR)


def _is_unlikely(hits: int, trials: int, chance: float | Array) -> bool:
    """One-sided binomial test: P(at least so many hits) < SIGNIFICANCE."""
    from scipy.special import bdtrc

    return bool(bdtrc(hits - 1, trials, chance) < SIGNIFICANCE)


def _without_zeros(ids: pd.Series) -> pd.Series:
    return ids.str.replace(r"(^|\D)0+(\d)", r"\1\2", regex=True)


def _respelt(export: EventLog, pairs: pd.DataFrame) -> Suspicion:
    return Suspicion(
        kind="respelt_ids",
        text=f"The file writes the ids in {export.schema.case!r} differently, so {len(pairs):,} of its cases would be "
        f"there twice: {pairs['id'].iloc[0]!r} where the project has {pairs['id_known'].iloc[0]!r}. A spreadsheet "
        "does that to ids that it takes for numbers.",
    )
