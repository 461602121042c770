"""How often the ranges hold the truth, over many small shops. Matching and comparing are real; forecasts are given."""

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.results.shop import START, at, draw_orders
from pipeline.core.arrays import Array
from pipeline.history.comparison import compare_action, compare_list
from pipeline.history.hold_out import HoldOut
from pipeline.history.matching import match

DAYS = [0, 2, 4, 6, 8]
CLOCKS, END = list(at(pd.Series(DAYS))), START + pd.Timedelta(days=100)


def trial(seed: int, count: int = 1500) -> list[dict[str, object]]:
    """Return each method's finding with an effect and without, beside the truth and the plain difference."""
    orders = draw_orders(count, (-10, DAYS[-1]), random := np.random.default_rng(seed))
    hold_out = HoldOut(str(seed), ((START - pd.Timedelta(days=1), 0.2), (CLOCKS[-2], 0.3)))
    cases, matches, called = _work(orders, hold_out, random)
    cancels, refunded, draws = orders["cancels"].to_numpy(), orders["refunded"].to_numpy(), hold_out.draws(orders.index)
    outcomes = {
        "planted": ("cancels", np.where(called, orders["cancels_if_called"], cancels), cancels),
        "none": ("cancels", cancels, cancels),
        "none, on another KPI": ("refunded", refunded, refunded),
    }
    rows = []
    for effect, (kpi, wrong, uncalled) in outcomes.items():
        ended = cases.assign(state="finished", went_wrong=wrong * 1.0, settled_at=at(orders["ended"]).array)
        paired = matches[matches["kpi"] == kpi]
        by_action = compare_action(paired, ended.set_index("case_id"), END, int(called.sum()))
        by_list = compare_list(ended, hold_out, END)
        highest = hold_out.shares_during(cases["listed_at"], cases["listed_at"] + (END - by_list.until))[1]
        findings = {
            "matched": (by_action, orders.index.isin(paired["case_id"][paired["control_id"].notna()])),
            "hold-out": (by_list, cases["listed_at"].notna().to_numpy() & (draws >= highest)),
        }
        for method, (found, compared) in findings.items():
            assert found.without is not None and found.low is not None and found.high is not None
            happened, truth = wrong[compared].sum(), uncalled[compared].sum()
            assert (found.compared, found.happened) == (compared.sum(), happened)
            rows.append(
                {
                    "effect": effect,
                    "method": method,
                    "range holds": found.low <= truth <= found.high,
                    "says helped": found.verdict == "helped",
                    "says harmed": found.verdict == "harmed",
                    "true points": 100 * (happened - truth) / found.compared,
                    "found points": 100 * (happened - found.without) / found.compared,
                    "called minus uncalled": 100 * (wrong[called].mean() - wrong[~called].mean()),
                }
            )
    return rows


def _work(
    orders: pd.DataFrame, hold_out: HoldOut, random: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame, Array]:
    """Return the cases, the matches and who was called. Calls follow forecasts that are noisy and too high."""
    draws, noise = hold_out.draws(orders.index), random.normal(0, 0.5, (2, len(orders)))
    cases = pd.DataFrame({"case_id": orders.index, "state": "running", "last_status": "ok", "settled_at": pd.NaT})
    cases = cases.assign(listed_at=pd.Series(dtype="datetime64[us, UTC]"), listed_chance=np.nan)
    handlings, matches, called = [], [], np.zeros(len(orders), dtype=bool)
    for run, (day, clock) in enumerate(zip(DAYS, CLOCKS, strict=True)):
        is_open = ((orders["opened"] <= day) & (day < orders["ended"])).to_numpy()
        chance, other = expit((orders["score"] + 1.5 * (orders["complained"] <= day) - 0.5).to_numpy() + noise)
        is_listed = is_open & (chance > 0.45)
        cases.loc[is_listed & cases["listed_at"].isna(), "listed_at"] = clock
        cases["listed_chance"] = cases["listed_chance"].mask(cases["listed_at"] == clock, chance)
        share = [share for since, share in hold_out.shares if since <= clock][-1]
        calls = is_listed & (draws >= share) & ~called & (random.random(len(orders)) < 0.6 * chance)
        ids, called = orders.index[calls], called | calls
        times = dict.fromkeys(("clock", "taken_at", "created_at"), clock)
        handlings.append(pd.DataFrame({"id": ids, "case_id": ids, "name": "Called", "run_id": str(run), **times}))
        seen = cases.assign(last_activity=np.where(orders["packed"] <= day, "packed", "earlier"))
        forecasts = {"cancels": chance, "refunded": other}
        seen = pd.concat(seen.assign(kpi=kpi, last_chance=risk)[is_open] for kpi, risk in forecasts.items())
        matches.append(match(seen, pd.concat(handlings, ignore_index=True), str(run), clock + pd.Timedelta(days=1)))
    return cases, pd.concat(matches, ignore_index=True), called


def coverage(seeds: int) -> pd.DataFrame:
    return pd.DataFrame(row for seed in range(seeds) for row in trial(seed)).groupby(["effect", "method"]).mean()
