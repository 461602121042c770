"""Migrates, as they are read, the results of format 1, which knew features and influencers by their labels."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from pipeline.causes.cohort import Cohort, Coverage
from pipeline.core.arrays import NEVER, to_times
from pipeline.explain.buckets import influencers_in
from pipeline.explain.influencers import OVERDUE, Explainer, describe
from pipeline.features.keys import Influencer, Style
from pipeline.kpis import Kpi, Quantity
from pipeline.kpis.outcomes import Occurs
from pipeline.kpis.times import Timed
from pipeline.models.distribution import Distribution
from pipeline.quality.drift import DriftReference
from pipeline.quality.report import Quality
from pipeline.results.table import Table
from pipeline.results.trained_model import TrainedModel
from pipeline.results.view import View


def explainer(old: Explainer) -> Explainer:
    borders = {}
    for feature in old.forecaster.predictor.features:
        found = old.buckets.borders.get(feature.key.name, ())
        # An activity that was named like a column got that column's borders.
        borders[str(feature.key)] = (1.0,) if feature.style is Style.COUNT and found[:1] != (1,) else found
    return replace(old, buckets=old.buckets.model_copy(update={"borders": borders}))


def quality(old: Quality, kpi: Kpi) -> Quality:
    """Its days of warning ran to the case's end, even where the flag was about an earlier event."""
    if old.flagging is None or not isinstance(kpi, Occurs):
        return old
    return old.model_copy(update={"flagging": old.flagging.model_copy(update={"warning_days": None})})


def drift_reference(old: DriftReference, migrated: Explainer) -> DriftReference:
    named = _by_label(migrated)
    return old.model_copy(update={"shares": {str(named(label)): share for label, share in old.shares.items()}})


def evidence(old: Table, migrated: Explainer) -> Table:
    """Format 1 held plain counts and sums, with an empty label for all of a feature's cases."""
    named, table, parts = _by_label(migrated), old.read(), []
    for outcome in range(len(migrated.forecaster.kpi.classes) or 1):
        if migrated.forecaster.kpi.classes:
            hits = table["cases"] * (table["outcome"] == outcome)
            table = table.assign(total=hits, squares=hits)
        sums = table.groupby(["feature", "whole_case", "ordered", "influencer"], sort=False)[
            ["cases", "total", "squares"]
        ].sum()
        own = sums.drop("", level="influencer")
        rest = sums.xs("", level="influencer").reindex(own.index.droplevel("influencer")).set_axis(own.index) - own
        means = [side["total"] / side["cases"] for side in (own, rest)]
        variance = sum(
            (side["squares"] / side["cases"] - mean**2).clip(0) / (side["cases"] - 1)
            for side, mean in zip((own, rest), means, strict=True)
        )
        columns = {"actual": means[0], "others": rest["cases"], "others_actual": means[1], "error": np.sqrt(variance)}
        parts.append(own[["cases"]].assign(outcome=outcome, **columns).reset_index())
    table = pd.concat(parts)
    found = table.pop("influencer").map(named)
    return Table.of(
        table.assign(key=found.map(str), feature=found.map(lambda one: str(one.feature))).drop_duplicates(
            ["key", "outcome"]
        )
    )


def view(old: View, model: TrainedModel) -> View:
    if "chance_over" not in old.cases.dataset.schema.names:
        old = replace(old, cases=Table.of(_with_chances(old, model.info.kpi)))
    if "key" in old.players.dataset.schema.names:
        return old
    named, table = _by_label(model.explainer), old.players.read()
    players = describe(list(map(named, table["influencer"])), model.info.kpi.currency, model.explainer.buckets.reasons)
    if old.is_held_out and not isinstance(model.info.kpi, Quantity):  # Averages over stages, in the averaged view.
        cases = old.cases.read()
        actual = cases["label"] == cases["actual_label"] if model.info.kpi.classes else cases["actual"] > 0
        old = replace(old, cases=Table.of(cases.assign(actual=actual.astype(float))))
    return replace(old, players=Table.of(players.assign(attribute=table["attribute"], player=table["player"])))


def cohort(model: TrainedModel) -> Cohort:
    """Format 1 kept no cohort, but it kept the cases that finished last. In a small log those are all of them."""
    info, past, columns = model.info, model.past, model.quality.used
    if len(past.cases) == info.finished_cases:
        return Cohort.of(past, pd.Timestamp(info.trained_at), info.kpi, columns)
    latest = Coverage(
        finished=info.finished_cases, eligible=len(past.cases), still_open=0, started_by=None, columns=columns
    )
    return Cohort(past, info.kpi, latest)


def _with_chances(old: View, kpi: Kpi) -> pd.DataFrame:
    cases = old.cases.read()
    chances = np.full(len(cases), np.nan) if kpi.classes else cases["prediction"].to_numpy()
    if isinstance(kpi, Quantity):
        ranges = Distribution.of_range(cases["low"].to_numpy(), chances, cases["high"].to_numpy(), floor=-np.inf)
        chances = np.where(cases["status"] == "over", 1, ranges.chance_over(cases["target"].to_numpy()))
    due = kpi.deadline.instants(old.moments()) if isinstance(kpi, Timed) else np.full(len(cases), NEVER)
    return cases.assign(chance_over=1 - chances if kpi.higher_is_better else chances, due=to_times(due), paused=False)


def _by_label(migrated: Explainer) -> Callable[[str], Influencer]:
    features, currency = migrated.forecaster.predictor.features, migrated.forecaster.kpi.currency
    borders = migrated.buckets.borders
    listed = [one for feature in features for one in influencers_in(feature, pd.Series(), borders[str(feature.key)])[1]]
    known = {one.label(currency): one for one in (OVERDUE, *listed)}
    # Ranges were first written "Amount from 5 to under 9".
    known |= {f"{one.feature.name} from {one.written_value(currency)}": one for one in listed if one.span}
    categories = sorted((one.key for one in features if one.style is Style.CATEGORY), key=lambda key: -len(key.name))

    def named(label: str) -> Influencer:
        values = (
            Influencer(key, label[len(key.name) + 3 :]) for key in categories if label.startswith(f"{key.name} = ")
        )
        fallback = (Influencer(one.key) for one in features if label.startswith(one.key.name))
        return known.get(label) or next(values, None) or next(fallback)

    return named
