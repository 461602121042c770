"""Timelines and reasons, on logs in which we planted what matters."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from pipeline import api
from pipeline.explain.reasons import adjusted_wallace
from pipeline.logs.simulator import CANCELLED, DECISIVE_STRETCH, simulate
from tests.handmade import day

REWORK = ("Request documents", "Correct application")
CLOCK = day(200)


@cache
def bank(kpi):
    log = api.read_log(simulate(2500, seed=7, running_share=0.2))
    model = api.train(log, kpi, effort="quick")
    return log, model, model.forecast(log)


@cache
def onboarding():
    """A quarter of the cases lack documents, for nine days. Region is a twin of Office, and Desk tells the step."""
    rng, rows = np.random.default_rng(0), []
    for case in range(1600):
        extra = [("Ask for documents", 0.2), ("Documents arrive", 9)] * (rng.random() < 0.25)
        time, office = case / 8, rng.integers(3)
        for step, days in [("Apply", 0), ("Screen", 0.5), *extra, ("Check", 1 + office), ("Sign", 1), ("Close", 0.5)]:
            time += days * rng.gamma(8, 1 / 8)
            rows.append((f"c{case}", step, day(time), f"Office {office}", "NSW"[office], f"{step} desk"))
    rows = pd.DataFrame(rows, columns=["Case", "Activity", "Time", "Office", "Region", "Desk"])
    log = api.read_log(rows, end_activities="Close", as_of=CLOCK)
    return rows[rows["Time"] <= CLOCK], api.train(log, "remaining-time", effort="quick").forecast(log)


@pytest.mark.parametrize("kpi", ["remaining-time", "total-cost:Cost", f"occurs:{CANCELLED}", "late", "next-activity"])
def test_the_pieces_tile_the_case_and_add_up_to_the_headline(kpi):
    log, _, forecast = bank(kpi)
    pieces, cases = forecast.timelines(), forecast.cases.set_index("case_id")
    clock = log.events[["timestamp", "start_timestamp"]].max().max()
    ages = (clock - log.cases.set_index("case_id")["start"][cases.index]) / pd.Timedelta(days=1)
    by_case = pieces.groupby("case_id")
    whole = cases["prediction"] + ages * (kpi == "remaining-time")
    assert (by_case["base"].first() + by_case["effect"].sum()).to_dict() == pytest.approx(whole.to_dict())
    assert by_case["prediction"].first().to_dict() == pytest.approx(whole.to_dict())
    covered = (pieces["last_event"] - pieces["first_event"] + 1).groupby(pieces["case_id"]).sum()
    assert covered.to_dict() == log.events["case_id"].value_counts()[cases.index].to_dict()
    assert (by_case["piece"].first() == "start").all()


def test_a_piece_is_the_step_between_two_replayed_forecasts():
    log, model, forecast = bank("total-cost:Cost")
    pieces = forecast.timelines()
    piece = pieces[(pieces["first_event"] > 1) & pieces["case_id"].duplicated(keep="last")]
    piece = piece[piece["last_event"] < piece["case_id"].map(pieces.groupby("case_id")["last_event"].max())].iloc[0]
    times = log.events.loc[log.events["case_id"] == piece["case_id"], "timestamp"]
    before, after = (
        model.forecast(log, as_of=times.iloc[position - 1]).cases.set_index("case_id")["prediction"][piece["case_id"]]
        for position in (piece["first_event"] - 1, piece["last_event"])
    )
    assert piece["effect"] == pytest.approx(after - before)


@pytest.mark.parametrize(
    ("kpi", "planted"),
    [("total-cost:Cost", REWORK), (f"occurs:{CANCELLED}", DECISIVE_STRETCH[-1:])],
)
def test_the_planted_stretch_is_the_worst_segment(kpi, planted):
    log, _, forecast = bank(kpi)
    done = log.events.dropna(subset="timestamp").groupby("case_id", observed=True)["activity"].agg(list)
    segments = forecast.timelines().query("piece == 'segment'")
    worst = segments.loc[segments.groupby("case_id")["effect"].idxmax()]
    found = [
        bool({*planted} & {*done[one.case_id][one.first_event - 1 : one.last_event]})
        for one in worst.itertuples()
        if planted[-1] in done.get(one.case_id, ())
    ]
    assert len(found) > 10 and np.mean(found) >= 0.9


def test_missing_documents_get_the_days_that_they_cost():
    rows, forecast = onboarding()
    segments = forecast.timelines().query("piece == 'segment' and first_event == 3")
    arrived = rows[rows["Activity"] == "Documents arrive"].set_index("Case")["Time"]
    took = (arrived - rows[rows["Activity"] == "Screen"].set_index("Case")["Time"]).dropna() / pd.Timedelta(days=1)
    effects = segments.set_index("case_id")["effect"].reindex(took.index).dropna()
    worst = forecast.timelines().query("piece == 'segment'").sort_values("effect").groupby("case_id").last()
    assert (worst["first_event"][effects.index] == 3).mean() >= 0.9
    assert len(effects) > 3 and effects.mean() == pytest.approx(took[effects.index].mean(), abs=1)


def test_the_stage_and_its_proxies_are_no_reasons_and_twins_share_a_row():
    effects = onboarding()[1].influencers()
    features = effects["key"].str.extract(r"^([^=\[]+)")[0]
    reasons, stage = (set(features[effects["group"] == group]) for group in ("", "stage"))
    assert reasons - {"waiting"} in ({"count:Ask for documents", twin} for twin in ("text:Office", "text:Region"))
    assert "last-activity" in stage and not {"text:Office", "text:Region", "count:Documents arrive"} & stage


def test_a_long_wait_is_one_beyond_nine_in_ten_at_that_step():
    rows, forecast = onboarding()
    finished = rows[rows["Case"].isin(rows.loc[rows["Activity"] == "Close", "Case"])]
    long = (-finished.groupby("Case")["Time"].diff(-1)).groupby(finished["Activity"]).quantile(0.9)
    latest = rows.groupby("Case").last().loc[forecast.cases["case_id"]]
    expected = latest.index[CLOCK - latest["Time"] > latest["Activity"].map(long)]
    assert set(forecast.influencers().query("key == 'waiting=long'")["case_id"]) == set(expected) != set()


def test_adjusted_wallace_equals_counting_pairs():
    rng = np.random.default_rng(0)
    given = rng.integers(0, 4, 60)
    told = np.where(rng.random(60) < 0.7, given // 2, rng.integers(0, 3, 60))
    same_given, same_told = ((codes[:, None] == codes)[np.triu_indices(60, 1)] for codes in (given, told))
    expected = (same_told[same_given].mean() - same_told.mean()) / (1 - same_told.mean())
    assert adjusted_wallace(given, told) == pytest.approx(expected)
