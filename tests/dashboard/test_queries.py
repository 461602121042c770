"""The queries behind the pages, against pandas."""

from typing import get_args

import numpy as np
import pandas as pd
import pytest

from pipeline.errors import InputError
from pipeline.views.export import export_table
from pipeline.views.filters import Filters
from pipeline.views.part import ViewName
from pipeline.views.queries import ATTRIBUTE, Cases, Sort
from pipeline.views.ranking import Floors, rank
from pipeline.views.story import IN_PROGRESS, LATER, Story
from tests.workspaces import ODD_COLUMN, ODD_PROJECT, ODD_VALUE, OUTCOME, REPLAYED_AT


@pytest.fixture
def run(odd_workspace):
    return odd_workspace.latest_run(odd_workspace.project(ODD_PROJECT))


@pytest.fixture
def part(odd_workspace, run):
    return odd_workspace.part(run)


@pytest.fixture
def stored(part):
    cases = pd.read_parquet(part.view().path("cases"))
    return cases.rename(columns={f"a{number}": name for number, name in enumerate(part.info.attributes)})


def test_values_of_one_attribute_are_alternatives_and_filters_combine(part, stored):
    filters = Filters(attribute=(ODD_COLUMN, ODD_COLUMN), value=(ODD_VALUE, "Car"), status=("ok", "heading"), find="l0")
    wanted = stored[ODD_COLUMN].isin([ODD_VALUE, "Car"]) & (stored["status"] != "over")
    wanted &= stored["case_id"].str.startswith("L0")
    found = Cases(part, filters=filters).page("urgency", False, 0, 1000)
    assert 0 < len(found) < len(stored)
    assert set(found["case_id"]) == set(stored.loc[wanted, "case_id"])


def test_every_value_on_offer_finds_its_cases(part):
    for attribute in part.info.attributes:
        for value, count in Cases(part).values(attribute, limit=2).itertuples(index=False):
            filters = Filters(attribute=(attribute,), value=(value,))
            assert Cases(part, filters=filters).summary()["cases"].sum() == count


def test_cases_that_can_be_saved_come_first(part):
    table = Cases(part).page("urgency", False, 0, 1000)
    assert list(table["status"].unique()) == ["heading", "over", "ok"]
    assert table.groupby("status")["over_by"].is_monotonic_decreasing.all()


@pytest.mark.parametrize("sort", [*get_args(Sort), ATTRIBUTE + ODD_COLUMN])
def test_pages_and_neighbours_follow_one_order(part, sort):
    cases = Cases(part)
    ids = list(cases.page(sort, True, 0, 1000)["case_id"])
    assert list(cases.page(sort, True, 5, 5)["case_id"]) == ids[5:10]
    assert cases.neighbours(ids[3], sort, True).iloc[0].tolist() == [4, len(ids), ids[2], ids[4]]


@pytest.mark.parametrize("descending", [False, True])
def test_every_attribute_sorts_by_its_own_type_with_missing_values_last(part, stored, descending):
    for attribute in part.info.attributes:
        wanted = list(stored.sort_values([attribute, "row"], ascending=[not descending, True])["case_id"])
        assert list(Cases(part).page(ATTRIBUTE + attribute, descending, 0, 1000)["case_id"]) == wanted
        assert list(export_table(Cases(part), ATTRIBUTE + attribute, descending)["Case"]) == wanted
    with pytest.raises(InputError, match="no attribute"):
        Cases(part).page(f'{ATTRIBUTE}row" --', descending, 0, 1)


def test_floors_hide_single_cases_and_negligible_effects_until_lowered():
    table = pd.DataFrame(
        {"influencer": ["rare", "idle", "real"], "cases": [1, 900, 200], "mean": [50, 0.01, -2], "definition": ""}
    )
    ranked = rank(table, "mean")
    assert list(ranked["influencer"][Floors.of(table, 1000, "standard").passed_by(ranked)]) == ["real"]
    assert Floors.of(table, 1000, "none").passed_by(ranked).all()
    assert list(rank(table, "impact")["influencer"]) == ["real", "rare", "idle"]


@pytest.mark.parametrize("view", get_args(ViewName))
def test_an_export_adds_up_to_its_forecasts(part, view):
    table = export_table(Cases(part, view))
    parts = table.filter(regex=r"^(Typical case|Effect \d|All other influencers)")
    assert np.allclose(parts.sum(axis=1), table["Forecast (days)"])
    strongest = part.view(view).influencers().groupby("case_id")["influencer"].first()
    assert list(table["Influencer 1"]) == list(strongest[table["Case"]])


def test_a_replay_hides_the_end_and_cost_of_an_activity_in_progress(part, stored):
    story = Story.of(part, "running", stored.loc[stored["in_progress"], "case_id"].iloc[0])
    ongoing = story.events["state"] == IN_PROGRESS
    assert ongoing.sum() == 1
    assert story.events.loc[ongoing, "end"].isna().all()
    assert story.attributes.loc[ongoing, "Cost"].isna().all()
    assert ((story.events["start"] > REPLAYED_AT) == (story.events["state"] == LATER)).all()


def test_another_class_is_explained_on_request(odd_workspace, run, stored):
    part, case_id = odd_workspace.part(run, OUTCOME), stored["case_id"].iloc[5]
    predicted = Story.of(part, "running", case_id)
    stories = {label: Story.of(part, "running", case_id, label) for label in part.info.kpi.classes}
    assert max(stories, key=lambda label: stories[label].case["prediction"]) == predicted.case["label"]
    assert stories[predicted.case["label"]].case["prediction"] == pytest.approx(predicted.case["prediction"])
    assert len({story.case["prediction"] for story in stories.values()}) == len(stories)
