"""Exports whose names are not the project's: renamed columns or activities, or another process altogether."""

import re
import unicodedata

import numpy as np
import pandas as pd

from pipeline.core.arrays import among
from pipeline.core.event_log import EventLog
from pipeline.logs.merging.checks.evidence import Known, Suspicion, fill_the_holes, rows_of
from pipeline.logs.merging.export import Headings
from pipeline.logs.merging.memory import Renames
from pipeline.logs.merging.merge import Overlap

USUALLY_FILLED = 0.5
"""Formats such as XES leave out a column that is empty, so an export may honestly lack a sparser one."""
MANY_ACTIVITIES = 3
"""A process may gain a step or two overnight."""
MANY_CASES = 20
"""So many foreign cases are another log, even if it was pasted below the right one."""
SHOWN = 3


def renamed_columns(stored: EventLog, headings: Headings) -> Suspicion | None:
    """A column that the project relies on has gone, while another has come."""
    filled, schema = stored.attributes.notna().mean(), stored.schema
    needed = {schema.start, schema.lifecycle, *filled.index[~(filled < USUALLY_FILLED)]}
    lacking = [name for name in headings.lacking if name in needed or f"case:{name}" in needed]
    if not (lacking and headings.new):
        return None
    return Suspicion(
        kind="renamed_columns",
        text=f"The file lacks {_listed(lacking)}, and has {_listed(list(headings.new))}, which the project does not "
        "know. If these were renamed, their values would be lost.",
        suggested=Renames(columns=headings.likely),
    )


def renamed_activities(overlap: Overlap, known: Known) -> Suspicion | None:
    """An activity is a known one in other letters, or stands at the very instants of a stored one that is missing."""
    present = set(overlap.new.events["activity"].unique())
    spellings = {_spelling(name): name for name in known.activities if name not in present}
    unknown = sorted(present.difference(known.activities))
    names = {name: spellings[_spelling(name)] for name in unknown if _spelling(name) in spellings}

    added, lacking = rows_of(overlap.new, overlap.added), rows_of(overlap.old, overlap.lacking)
    lacking = lacking.assign(skipped=overlap.skipped[lacking["row"]])
    # The start is the same whether or not the activity had ended when it was stored.
    added, lacking = (side.assign(turn=side.groupby(["id", "start"]).cumcount()) for side in (added, lacking))
    twins = added.merge(lacking, on=["id", "start", "turn"], suffixes=("", "_known"))
    # Two known activities may share an instant, and an export may begin between them.
    twins = twins[twins["activity"] != twins["activity_known"]]
    twins = twins[twins["activity"].isin(unknown) | (twins["skipped"] & fill_the_holes(twins, lacking))]
    for (theirs, ours), _ in twins.value_counts(["activity", "activity_known"]).items():
        names.setdefault(theirs, ours)
    if not names:
        return None
    pairs = [f"{theirs!r} for {ours!r}" for theirs, ours in names.items()]
    more = f" and {len(pairs) - SHOWN:,} more" if len(pairs) > SHOWN else ""
    doubled = f" {len(twins):,} of its events would be there twice." if len(twins) else ""
    return Suspicion(
        kind="renamed_activities",
        text=f"The file seems to name known activities differently: {', '.join(pairs[:SHOWN])}{more}.{doubled}",
        suggested=Renames(activities=names),
    )


def other_process(export: EventLog, stored: EventLog, known: Known) -> Suspicion | None:
    """Cases begin with activities that the project has never seen, and mostly go on so."""
    activity = export.events["activity"]
    is_unknown = ~activity.isin(list(known.activities)).to_numpy()
    if not is_unknown.any():
        return None
    share = np.add.reduceat(is_unknown, export.bounds[:-1], dtype=float) / np.diff(export.bounds)
    is_new = ~among(export.cases["id"], stored.cases["id"])
    # Another log may use the same ids by chance. A stored case that takes one new step is no sign of that.
    foreign = np.where(is_new, is_unknown[export.bounds[:-1]] & (share >= 1 / 3), share == 1)
    strange = activity[is_unknown & foreign[export.case_of]].value_counts()
    strange = strange[strange > 0]
    is_most = foreign.mean() > 1 / 2
    if len(strange) >= MANY_ACTIVITIES:
        if not (is_most or foreign.sum() >= MANY_CASES):
            return None
    elif not (is_most and is_new[foreign].all()):
        return None
    return Suspicion(
        kind="other_process",
        text=f"This looks like the log of another process: {foreign.sum():,} of its {len(foreign):,} cases are made "
        f"of activities that the project has never seen, such as {_listed(list(strange.index))}.",
    )


def _spelling(name: str) -> str:
    """Return a name without its case, accents and spacing."""
    letters = "".join(letter for letter in unicodedata.normalize("NFKD", name) if not unicodedata.combining(letter))
    return re.sub(r"[\s_]+", "", letters.casefold())


def _listed(names: list[str] | pd.Index) -> str:
    return ", ".join(map(repr, names[:SHOWN])) + (f" and {len(names) - SHOWN:,} more" if len(names) > SHOWN else "")
