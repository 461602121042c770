"""Whether acting helped: the cases that got an action, or a place on the list, against comparable ones without."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from pipeline.core.arrays import effective_cases
from pipeline.history.hold_out import HoldOut
from pipeline.history.maturity import follow_up, is_lost

CONFIDENCE = 0.95
MIN_CASES = 30
"""On each side. With fewer, a range from the normal approximation is not to be trusted."""
MIN_CONTRAST = 0.2
"""The share of an action's effect that must be left as a difference, after the controls that got it later."""
MIN_DOSE = 0.05
"""An action may change a case whose forecast gave it no risk at all."""
OUTCOME = ["state", "went_wrong", "settled_at"]

Verdict = Literal["too early", "no comparison", "unclear", "helped", "harmed"]


@dataclass(frozen=True)
class Comparison:
    """Counts of cases. A verdict of "too early" or "no comparison" comes without an estimate."""

    verdict: Verdict
    cases: int
    """All that got the action or a place on the list."""
    recent: int = 0
    """Of those, too recent to judge."""
    compared: int = 0
    """The others were settled already, left without an ending, or had no case like them."""
    until: pd.Timestamp | None = None
    """Later ones are `recent`."""
    expected: float | None = None
    """How many of the compared were to go wrong, by their forecasts at the time."""
    happened: int | None = None
    still_open: int = 0
    """Of the compared. On both sides, such cases count as not gone wrong."""
    controls: int = 0
    without: float | None = None
    """How many of the compared would have gone wrong without, going by the controls."""
    low: float | None = None
    high: float | None = None


def compare_action(
    matches: pd.DataFrame, cases: pd.DataFrame, clock: pd.Timestamp, total: int, waiting: int = 0
) -> Comparison:
    """Compare one kind of action, given its `MATCHES` and the `CASES` by id.

    `total` cases have had it, of which some are `waiting` for the next run to match them.
    """
    treated = matches.drop_duplicates("action_id").join(cases[OUTCOME], on="case_id", how="inner")
    treated = treated[~(treated["settled_at"] <= treated["taken_at"])]
    doses = treated.set_index("case_id")["chance"].clip(lower=MIN_DOSE)
    treated = treated[~is_lost(treated)]
    controls = matches[matches["action_id"].isin(treated["action_id"])].dropna(subset="control_id")
    controls = controls.assign(
        case_id=controls["control_id"], chance=controls["control_chance"], driver=controls["control_driver"]
    )
    controls = controls.join(cases[OUTCOME], on="case_id", how="inner")
    # The action's case was still open when it was taken, so its controls must have been too.
    controls = controls[~(controls["settled_at"] <= controls["taken_at"]) & ~is_lost(controls)]

    both = pd.concat([treated, controls])
    if (wait := follow_up(both["taken_at"], both["settled_at"], clock)) is None:
        return Comparison("too early", total, waiting + len(treated))
    mature = treated[treated["taken_at"] <= clock - wait]
    counts = Comparison("too early", total, waiting + len(treated) - len(mature), until=clock - wait)
    if len(mature) < MIN_CASES:
        return counts
    controls = controls[controls["action_id"].isin(mature["action_id"])]
    treated = mature[mature["action_id"].isin(controls["action_id"])]
    weight = 1 / controls.groupby("action_id")["case_id"].transform("size")
    return _estimate(
        replace(counts, verdict="no comparison"),
        treated.assign(dose=treated["chance"].clip(lower=MIN_DOSE)),
        controls.assign(weight=weight, dose=doses.reindex(controls["case_id"]).fillna(0).to_numpy()),
    )


def compare_list(cases: pd.DataFrame, hold_out: HoldOut, clock: pd.Timestamp) -> Comparison:
    """Compare the listed `CASES` with those that would have been, by intention to treat: whatever was done for them.

    A case that a change of the share moved from one side to the other during its follow-up is left out. That depends
    on its draw alone, so the rest are still split at random, within the cases that saw the same shares.
    """
    cases = cases[cases["listed_at"].notna()]
    cases = cases.assign(chance=cases["listed_chance"], driver=0.0, draw=hold_out.draws(cases["case_id"]))
    is_listed = cases["draw"] >= hold_out.shares_during(cases["listed_at"], cases["listed_at"])[0]
    total, cases = int(is_listed.sum()), cases[~is_lost(cases) & ~(cases["settled_at"] <= cases["listed_at"])]
    if (wait := follow_up(cases["listed_at"], cases["settled_at"], clock)) is None:
        return Comparison("too early", total, int(is_listed[cases.index].sum()))
    is_recent = cases["listed_at"] > clock - wait
    counts = Comparison("too early", total, int((is_recent & is_listed[cases.index]).sum()), until=clock - wait)
    cases = cases[~is_recent]
    lowest, highest = hold_out.shares_during(cases["listed_at"], cases["listed_at"] + wait)
    cases = cases.assign(lowest=lowest, highest=highest, held=cases["draw"] < lowest, shown=cases["draw"] >= highest)
    sizes = cases.groupby(["lowest", "highest"])[["held", "shown"]].transform("sum")
    cases = cases.assign(weight=sizes["shown"] / sizes["held"])[(sizes > 0).all(axis=1)]
    return _estimate(counts, cases[cases["shown"]].assign(dose=1.0), cases[cases["held"]].assign(dose=0.0))


def _estimate(counts: Comparison, treated: pd.DataFrame, controls: pd.DataFrame) -> Comparison:
    """G-estimation of a structural nested mean model (Robins, 1994), or `counts` with its verdict if cases are few.

    An action changes a case's chance of going wrong by ψ · dose, and its dose is its forecast risk at that time, or 0
    if it never gets the action. So a control that gets it later stays a control, with the effect taken out:
    ψ = Σ ±w (y - m(p)) / Σ ±w · dose, where the treated count plus, and m is the controls' line of outcome on risks p,
    which makes up for what is left of a difference in risk. The variance is the sandwich one, clustered by case.
    """
    from scipy import stats

    counts = replace(counts, compared=len(treated), controls=controls["case_id"].nunique())
    if len(treated) < MIN_CASES or counts.controls < MIN_CASES:
        return counts
    happened = int(treated["went_wrong"].sum())
    still_open = int(treated["settled_at"].isna().sum())
    counts = replace(counts, expected=float(treated["chance"].sum()), happened=happened, still_open=still_open)

    rows = pd.concat([treated.assign(weight=1.0), controls])
    is_control = np.arange(len(rows)) >= len(treated)
    weight, dose = rows["weight"].to_numpy(), rows["dose"].to_numpy()
    signed, wrong = np.where(is_control, -weight, weight), rows["went_wrong"].fillna(0).to_numpy()
    case, total_dose = pd.factorize(rows["case_id"])[0], dose[~is_control].sum()
    informative = effective_cases(case[is_control], weight[is_control])
    if signed @ dose < MIN_CONTRAST * total_dose or informative < MIN_CASES / 2:
        return counts

    line = np.column_stack([np.ones(len(rows)), rows[["chance", "driver"]]])
    weighted = line * (weight * is_control)[:, None]
    projection = np.linalg.pinv(line.T @ weighted, hermitian=True, rcond=1e-10) @ weighted.T
    # Subtracting the line is the same as reweighting the controls, and the weights carry the line's own error.
    signed = signed - (signed @ line) @ projection
    psi = signed @ wrong / (contrast := signed @ dose)
    residuals = (untreated := wrong - psi * dose) - line @ (projection @ untreated)
    error = np.sqrt((np.bincount(case, signed * residuals) ** 2).sum()) / abs(contrast)
    freedom = min(informative, len(treated)) - 2
    margin = stats.t.ppf((1 + CONFIDENCE) / 2, freedom) * np.sqrt(1 + 2 / freedom) * error * total_dose
    # Where all cases went one way, the sandwich gives no width at all: the rule of three does.
    margin = max(margin, 3 * len(treated) / (freedom + 2))
    without, low, high = np.clip(happened - psi * total_dose + np.array([0, -margin, margin]), 0, len(treated)).tolist()
    verdict: Verdict = "helped" if low > happened else "harmed" if high < happened else "unclear"
    return replace(counts, verdict=verdict, without=without, low=low, high=high)
