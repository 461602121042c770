"""Migrates, as they are read, the results of format 1, which knew features and influencers by their labels."""

from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from pipeline.causes.cohort import Cohort, Coverage
from pipeline.explain.influencers import OVERDUE, Explainer, describe
from pipeline.features.keys import Influencer, Style
from pipeline.quality.drift import DriftReference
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


def drift_reference(old: DriftReference, migrated: Explainer) -> DriftReference:
    named = _by_label(migrated)
    return old.model_copy(update={"shares": {str(named(label)): share for label, share in old.shares.items()}})


def evidence(old: Table, migrated: Explainer) -> Table:
    named, table = _by_label(migrated), old.read()
    features = {feature.key.name: str(feature.key) for feature in migrated.forecaster.predictor.features}
    keys = table.pop("influencer").map(lambda label: label and str(named(label)))
    return Table.of(table.assign(key=keys, feature=table["feature"].map(features)))


def view(old: View, model: TrainedModel) -> View:
    if "key" in old.players.dataset.schema.names:
        return old
    named, table = _by_label(model.explainer), old.players.read()
    players = describe(list(map(named, table["influencer"])), model.info.kpi.currency)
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


def _by_label(migrated: Explainer) -> Callable[[str], Influencer]:
    features, currency = migrated.forecaster.predictor.features, migrated.forecaster.kpi.currency
    listed = [one for feature in features for one in migrated.influencers_in(feature, pd.Series(dtype=float))[1]]
    known = {one.label(currency): one for one in (OVERDUE, *listed)}
    categories = sorted((one.key for one in features if one.style is Style.CATEGORY), key=lambda key: -len(key.name))

    def named(label: str) -> Influencer:
        values = (
            Influencer(key, label[len(key.name) + 3 :]) for key in categories if label.startswith(f"{key.name} = ")
        )
        fallback = (Influencer(one.key) for one in features if label.startswith(one.key.name))
        return known.get(label) or next(values, None) or next(fallback)

    return named
