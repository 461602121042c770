import pandas as pd
import pytest

from pipeline.logs.simulator import (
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

TABLE = simulate(6000, running_share=0)
CASES = TABLE.groupby("Case ID")
COUNTS = pd.crosstab(TABLE["Case ID"].astype("str"), TABLE["Activity"].astype("str"))
KPIS = {
    "remaining-time": (CASES["End"].max() - CASES["Start"].min()).dt.total_seconds().to_numpy(),
    "total-cost:Cost": CASES["Cost"].sum().to_numpy(),
    f"occurs:{CANCELLED}": COUNTS[CANCELLED].to_numpy(),
}


def test_a_seed_fixes_the_log():
    assert simulate(50, 3).equals(simulate(50, 3)) and not simulate(50, 3).equals(simulate(50, 4))


def test_work_is_done_in_office_hours_before_the_cut_off():
    for times in (TABLE["Start"], TABLE["End"]):
        assert times.dt.day_of_week.max() == 4 and set(times.dt.hour) == set(range(8, 17)) and times.max() <= CUT_OFF
    assert (COUNTS[list(OUTCOMES)].sum(axis=1) == 1).all()
    assert COUNTS[list(CHANGE_POINTS)].max().tolist() == [1, 1, 1]


@pytest.mark.parametrize("share", [0.1, 0.3])
def test_the_running_cases_are_found_with_no_options(share):
    log = simulated_log(3000, running_share=share)
    ended = (log.events["activity"].isin(OUTCOMES) & log.events["end"].notna()).groupby(log.case_of).any()
    assert log.finished.tolist() == ended.tolist()
    assert 1 - log.finished.mean() == pytest.approx(share, abs=0.005)
    assert log.events["end"].isna().any() and log.events["end"].isna().equals(log.attributes["Cost"].isna())


@pytest.mark.parametrize("effect", PLANTED_EFFECTS, ids=str)
def test_planted_effects_show_in_the_data(effect):
    has = (TABLE[effect.attribute] == effect.value).groupby(TABLE["Case ID"]).any().to_numpy()
    values = KPIS[effect.kpi]
    assert effect.sign * (values[has].mean() - values[~has].mean()) > 0.5 * values.std()


def test_the_attribute_with_no_effect_has_none():
    for values in KPIS.values():
        means = pd.Series(values).groupby(CASES[NO_EFFECT].first().to_numpy()).mean()
        assert means.max() - means.min() < 0.12 * values.std()


def test_the_decisive_stretch_settles_cancellation():
    through = (COUNTS[list(DECISIVE_STRETCH)] > 0).all(axis=1)
    assert COUNTS[CANCELLED][through].mean() > 0.85 and COUNTS[CANCELLED][~through].mean() < 0.07
