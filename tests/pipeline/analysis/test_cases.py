"""The queries behind the pages, against pandas."""

from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd
import pytest

from pipeline.analysis import held
from pipeline.analysis.case_detail import IN_PROGRESS, LATER, CaseDetail
from pipeline.analysis.cases import ATTRIBUTE, Cases, Sort
from pipeline.analysis.export import export_batches
from pipeline.analysis.filters import Filters
from pipeline.analysis.ranking import Floors, rank
from pipeline.core.errors import InputError
from pipeline.quality.report import Quality
from pipeline.results.files import open_forecasts, open_model
from pipeline.results.view import ViewName
from tests.workspaces import ODD_COLUMN, ODD_PROJECT, ODD_VALUE, OUTCOME, REPLAYED_AT


@pytest.fixture
def run(odd_workspace):
    return odd_workspace.latest_run(odd_workspace.project(ODD_PROJECT))


@pytest.fixture
def forecast_set(odd_workspace, run):
    return odd_workspace.forecast_set(run)


@pytest.fixture
def stored(forecast_set):
    cases = forecast_set.view().cases.read()
    return cases.rename(columns={f"a{number}": name for number, name in enumerate(forecast_set.info.attributes)})


def test_values_of_one_attribute_are_alternatives_and_filters_combine(forecast_set, stored):
    filters = Filters(attribute=(ODD_COLUMN, ODD_COLUMN), value=(ODD_VALUE, "Car"), status=("ok", "heading"), find="l0")
    wanted = stored[ODD_COLUMN].isin([ODD_VALUE, "Car"]) & (stored["status"] != "over")
    wanted &= stored["case_id"].str.startswith("L0")
    found = Cases(forecast_set, filters=filters).page("urgency", False, 0, 1000)
    assert 0 < len(found) < len(stored)
    assert set(found["case_id"]) == set(stored.loc[wanted, "case_id"])


def test_every_value_on_offer_finds_its_cases(forecast_set):
    for attribute in forecast_set.info.attributes:
        for value, count in Cases(forecast_set).values(attribute, limit=2).itertuples(index=False):
            filters = Filters(attribute=(attribute,), value=(value,))
            assert Cases(forecast_set, filters=filters).summary()["cases"].sum() == count


def test_cases_that_can_be_saved_come_first(forecast_set):
    table = Cases(forecast_set).page("urgency", False, 0, 1000)
    assert list(table["status"].unique()) == ["heading", "over", "ok"]
    assert table.groupby("status")["over_by"].is_monotonic_decreasing.all()


@pytest.mark.parametrize("sort", [*get_args(Sort), ATTRIBUTE + ODD_COLUMN])
def test_pages_and_neighbours_follow_one_order(forecast_set, sort):
    cases = Cases(forecast_set)
    ids = list(cases.page(sort, True, 0, 1000)["case_id"])
    assert list(cases.page(sort, True, 5, 5)["case_id"]) == ids[5:10]
    assert cases.neighbours(ids[3], sort, True).iloc[0].tolist() == [4, len(ids), ids[2], ids[4]]


@pytest.mark.parametrize("descending", [False, True])
def test_every_attribute_sorts_by_its_own_type_with_missing_values_last(forecast_set, stored, descending):
    for attribute in forecast_set.info.attributes:
        wanted = list(stored.sort_values([attribute, "row"], ascending=[not descending, True])["case_id"])
        assert list(Cases(forecast_set).page(ATTRIBUTE + attribute, descending, 0, 1000)["case_id"]) == wanted
        assert list(next(export_batches(Cases(forecast_set), ATTRIBUTE + attribute, descending))["Case"]) == wanted
    with pytest.raises(InputError, match="no attribute"):
        Cases(forecast_set).page(f'{ATTRIBUTE}row" --', descending, 0, 1)


def test_floors_hide_single_cases_and_negligible_effects_until_lowered():
    table = pd.DataFrame(
        {"influencer": ["rare", "idle", "real"], "cases": [1, 900, 200], "mean": [50, 0.01, -2], "definition": ""}
    )
    ranked = rank(table, "mean")
    precise = Quality.model_construct(metric="MAE", error=0)
    assert list(ranked["influencer"][Floors.of(table, 1000, "standard", precise).passed_by(ranked)]) == ["real"]
    assert Floors.of(table, 1000, "none", precise).passed_by(ranked).all()
    assert list(rank(table, "impact")["influencer"]) == ["real", "rare", "idle"]


@pytest.mark.parametrize("view", get_args(ViewName))
def test_an_export_adds_up_to_its_forecasts(forecast_set, view):
    table = pd.concat(export_batches(Cases(forecast_set, view)))
    parts = table.filter(regex=r"^(Typical case|Effect \d|All other influencers)")
    assert np.allclose(parts.sum(axis=1), table["Forecast (days)"])
    strongest = forecast_set.view(view).influencers().groupby("case_id")["influencer"].first()
    assert list(table["Influencer 1"]) == list(strongest[table["Case"]])


def test_a_replay_hides_the_end_and_cost_of_an_activity_in_progress(forecast_set, stored):
    detail = CaseDetail.of(forecast_set, "running", stored.loc[stored["in_progress"], "case_id"].iloc[0])
    ongoing = detail.events["state"] == IN_PROGRESS
    assert ongoing.sum() == 1
    assert detail.events.loc[ongoing, "end"].isna().all()
    assert detail.attributes.loc[ongoing, "Cost"].isna().all()
    assert ((detail.events["start"] > REPLAYED_AT) == (detail.events["state"] == LATER)).all()


@pytest.mark.parametrize("view", ["running", "completed"])
def test_a_case_has_the_influencers_of_the_export(forecast_set, view):
    case_id = forecast_set.view(view).cases.read(["case_id"])["case_id"].iloc[5]
    found, wanted = (
        CaseDetail.of(forecast_set, view, case_id).influencers,
        forecast_set.view(view).influencers([case_id]),
    )
    assert found.set_index("key")["effect"].to_dict() == pytest.approx(wanted.set_index("key")["effect"].to_dict())
    assert found["effect"].abs().is_monotonic_decreasing
    with pytest.raises(InputError, match="no forecast"):
        CaseDetail.of(forecast_set, view, "nobody")


def test_another_class_is_explained_on_request(odd_workspace, run, stored):
    forecast_set, case_id = odd_workspace.forecast_set(run, OUTCOME), stored["case_id"].iloc[5]
    predicted = CaseDetail.of(forecast_set, "running", case_id)
    stories = {label: CaseDetail.of(forecast_set, "running", case_id, label) for label in forecast_set.info.kpi.classes}
    assert max(stories, key=lambda label: stories[label].case["prediction"]) == predicted.case["label"]
    assert stories[predicted.case["label"]].case["prediction"] == pytest.approx(predicted.case["prediction"])
    assert len({detail.case["prediction"] for detail in stories.values()}) == len(stories)


@pytest.mark.parametrize("budget", [held.BUDGET_BYTES, 0])
@pytest.mark.parametrize("kpi", [None, OUTCOME])
@pytest.mark.parametrize("view", ["running", "completed"])
def test_answers_from_memory_and_from_disk_equal_sql(odd_workspace, run, monkeypatch, budget, kpi, view):
    monkeypatch.setattr(held, "BUDGET_BYTES", budget)
    open_forecasts.cache_clear()
    open_model.cache_clear()
    everyone = Cases(odd_workspace.forecast_set(run, kpi), view)
    common = everyone.influencers().query("cases < cases.max()").nlargest(2, "cases")
    cases = replace(everyone, filters=Filters(influencer=(common["key"].iloc[0], common["influencer"].iloc[1])))
    chosen = """FROM cases WHERE row IN (FROM effects SELECT row WHERE player = $one)
        AND row IN (FROM effects SELECT row WHERE player = $other)"""
    players = dict(zip(("one", "other"), common["player"].tolist(), strict=True))

    wanted = everyone.query(f"{chosen} ORDER BY waiting_days, row", **players)
    assert len(wanted)
    pd.testing.assert_frame_equal(cases.page("waiting_days", False, 0, 1000)[wanted.columns], wanted, check_dtype=False)
    assert cases.page("waiting_days", False, 1000, 5).empty
    sums = everyone.query(
        f"""SELECT count(*) AS cases, count(actual) AS known, sum(over_by) AS over_by,
            sum(abs(prediction - actual)) AS error, sum(prediction) FILTER (actual NOT NULL) AS known_prediction
        FROM ({chosen})""",
        **players,
    )
    assert cases.summary()[sums.columns].sum().tolist() == pytest.approx(sums.sum().tolist())
    by_sql = cases.influencers(with_median=True).drop(columns="median")
    pd.testing.assert_frame_equal(cases.influencers().drop(columns="median"), by_sql, check_dtype=False)
