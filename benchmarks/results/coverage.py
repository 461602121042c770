"""How often the ranges hold the truth, over many small shops. Matching and comparing are real; forecasts are given."""

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.results.shop import START, at, draw_orders
from pipeline.history.comparison import Comparison, compare_action, compare_list
from pipeline.history.hold_out import HoldOut
from pipeline.history.matching import match

RUNS, STEP = 5, 2


def trial(seed: int, count: int = 1500) -> list[dict[str, object]]:
    """Return each method's finding with an effect and without, beside the truth and the plain difference.

    The forecasts are noisy and too high. Calls follow them, and the share that is held out changes on the way.
    """
    random, days = np.random.default_rng(seed), STEP * np.arange(RUNS)
    orders, clocks = draw_orders(count, (-10, days[-1]), random), at(pd.Series(days))
    hold_out = HoldOut(str(seed), ((START - pd.Timedelta(days=1), 0.2), (clocks.iloc[-2], 0.3)))
    draws, noise = hold_out.draws(orders.index), random.normal(0, 0.3, count)
    cases = pd.DataFrame({"case_id": orders.index, "kpi": "", "state": "running", "last_status": "ok"})
    cases = cases.assign(settled_at=pd.NaT, listed_at=clocks[:0], listed_chance=np.nan)
    handlings, matches, called = [], [], np.zeros(count, dtype=bool)
    for run, (day, clock) in enumerate(zip(days, clocks, strict=True)):
        is_open = ((orders["opened"] <= day) & (day < orders["ended"])).to_numpy()
        chance = expit(orders["score"] + 1.5 * (orders["complained"] <= day) - 0.5 + noise).to_numpy()
        is_listed = is_open & (chance > 0.45)
        cases.loc[is_listed & cases["listed_at"].isna(), ["listed_at", "listed_chance"]] = clock, np.nan
        cases["listed_chance"] = cases["listed_chance"].mask(cases["listed_at"] == clock, chance)
        is_shown = draws >= (0.2 if clock < clocks.iloc[-2] else 0.3)
        calls = is_listed & is_shown & ~called & (random.random(count) < 0.6 * chance)
        ids, called = orders.index[calls], called | calls
        times = dict.fromkeys(("clock", "taken_at", "created_at"), clock)
        handlings.append(pd.DataFrame({"id": ids, "case_id": ids, "name": "Called", "run_id": str(run), **times}))
        step = np.where(orders["packed"] <= day, "packed", "earlier")
        seen = cases.assign(last_chance=chance, last_activity=step)[is_open]
        matches.append(match(seen, pd.concat(handlings, ignore_index=True), str(run), clock + pd.Timedelta(days=STEP)))

    rows, paired, end = [], pd.concat(matches, ignore_index=True), START + pd.Timedelta(days=100)
    cancels, if_called = orders["cancels"].to_numpy(), orders["cancels_if_called"].to_numpy()
    for effect, wrong in (("planted", np.where(called, if_called, cancels)), ("none", cancels)):
        ended = cases.assign(state="finished", went_wrong=wrong * 1.0, settled_at=at(orders["ended"]).array)
        by_action = compare_action(paired, ended.set_index("case_id"), end, int(called.sum()))
        by_list = compare_list(ended, hold_out, end)
        highest = hold_out.shares_during(cases["listed_at"], cases["listed_at"] + (end - by_list.until))[1]
        findings: dict[str, tuple[Comparison, np.ndarray]] = {
            "matched": (by_action, orders.index.isin(paired["case_id"][paired["control_id"].notna()])),
            "hold-out": (by_list, cases["listed_at"].notna().to_numpy() & (draws >= highest)),
        }
        for method, (found, compared) in findings.items():
            assert found.compared == compared.sum() and found.happened == wrong[compared].sum()
            truth = cancels[compared].sum()
            rows.append(
                {
                    "effect": effect,
                    "method": method,
                    "range holds": found.low <= truth <= found.high,
                    "says helped": found.verdict == "helped",
                    "says harmed": found.verdict == "harmed",
                    "true points": 100 * (found.happened - truth) / found.compared,
                    "found points": 100 * (found.happened - found.without) / found.compared,
                    "called minus uncalled": 100 * (wrong[called].mean() - wrong[~called].mean()),
                }
            )
    return rows


def coverage(seeds: int) -> pd.DataFrame:
    return pd.DataFrame(row for seed in range(seeds) for row in trial(seed)).groupby(["effect", "method"]).mean()
