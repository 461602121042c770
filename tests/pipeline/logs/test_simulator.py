import numpy as np
import pandas as pd
import pytest

from pipeline.logs.simulator import (
    CALL,
    CALL_HELPS,
    CANCELLED,
    CHANGE_POINTS,
    CUT_OFF,
    DECISIVE_STRETCH,
    NO_EFFECT,
    OUTCOMES,
    PLANTED_EFFECTS,
    simulate,
    simulated_log,
)


@pytest.fixture(scope="module")
def table():
    return simulate(6000, running_share=0)


@pytest.fixture(scope="module")
def counts(table):
    return pd.crosstab(table["Case ID"].astype("str"), table["Activity"].astype("str"))


@pytest.fixture(scope="module")
def kpis(table, counts):
    cases = table.groupby("Case ID")
    return {
        "remaining-time": (cases["End"].max() - cases["Start"].min()).dt.total_seconds().to_numpy(),
        "total-cost:Cost": cases["Cost"].sum().to_numpy(),
        f"occurs:{CANCELLED}": counts[CANCELLED].to_numpy(),
    }


def test_a_seed_fixes_the_log():
    assert simulate(50, 3).equals(simulate(50, 3)) and not simulate(50, 3).equals(simulate(50, 4))


def test_work_is_done_in_office_hours_before_the_cut_off(table, counts):
    for times in (table["Start"], table["End"]):
        assert times.dt.day_of_week.max() == 4 and set(times.dt.hour) == set(range(8, 17)) and times.max() <= CUT_OFF
    assert (counts[list(OUTCOMES)].sum(axis=1) == 1).all()
    assert counts[list(CHANGE_POINTS)].max().tolist() == [1, 1, 1]


@pytest.mark.parametrize("share", [0.1, 0.3])
def test_the_running_cases_are_found_with_no_options(share):
    log = simulated_log(3000, running_share=share)
    ended = (log.events["activity"].isin(OUTCOMES) & log.events["end"].notna()).groupby(log.case_of).any()
    assert log.finished.tolist() == ended.tolist()
    assert 1 - log.finished.mean() == pytest.approx(share, abs=0.005)
    assert log.events["end"].isna().any() and log.events["end"].isna().equals(log.attributes["Cost"].isna())


@pytest.mark.parametrize("effect", PLANTED_EFFECTS, ids=str)
def test_planted_effects_show_in_the_data(table, kpis, effect):
    has = (table[effect.attribute] == effect.value).groupby(table["Case ID"]).any().to_numpy()
    values = kpis[effect.kpi]
    assert effect.sign * (values[has].mean() - values[~has].mean()) > 0.5 * values.std()


def test_the_attribute_with_no_effect_has_none(table, kpis):
    for values in kpis.values():
        means = pd.Series(values).groupby(table.groupby("Case ID")[NO_EFFECT].first().to_numpy()).mean()
        assert means.max() - means.min() < 0.12 * values.std()


def test_the_decisive_stretch_settles_cancellation(counts):
    through = (counts[list(DECISIVE_STRETCH)] > 0).all(axis=1)
    assert counts[CANCELLED][through].mean() > 0.85 and counts[CANCELLED][~through].mean() < 0.07


def test_calls_help_one_group_and_go_to_slow_cases(table):
    def working_days(log):
        cases = log.groupby("Case ID")
        first, last = (times.to_numpy("datetime64[D]") for times in (cases["Start"].min(), cases["End"].max()))
        return np.busday_count(first, last)

    with_calls = simulate(6000, running_share=0, calls=True)
    called = (with_calls["Activity"] == CALL).groupby(with_calls["Case ID"]).any().to_numpy()
    helped = (table.groupby("Case ID")[CALL_HELPS[0]].first() == CALL_HELPS[1]).to_numpy()
    days, saved = working_days(with_calls), working_days(table) - working_days(with_calls)
    assert saved[called & helped].mean() > 5 and abs(saved[~(called & helped)].mean()) < 0.05
    assert days[called].mean() > days[~called].mean()
