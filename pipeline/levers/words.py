"""Advice in words, for pages, commands and mail alike."""

from pipeline.core.names import AS_IN_THE_LOG, Names
from pipeline.core.units import Unit
from pipeline.kpis import Kpi
from pipeline.levers.comparison import Comparison, Group
from pipeline.levers.effects import LeverEffect, Obstacle
from pipeline.levers.groups import MIN_CASES
from pipeline.levers.judging import Verdict
from pipeline.levers.lever import NOTHING, Lever
from pipeline.levers.scores import Estimate

OBSTACLES: dict[Obstacle, str] = {
    "no-direction": "A KPI with several outcomes has no better or worse. Ask about one of them, with occurs.",
    "is-the-kpi": "It is what the KPI asks about: an outcome, and not a lever.",
    "too-late": "It is only known afterwards: it always comes once the KPI is settled.",
    "too-few": f"Too few past cases went each way: it takes {MIN_CASES} with each option whose outcome is known.",
    "unsettled": "For too many of the cases that had the choice, the log does not show how the KPI turned out.",
    "no-overlap": "Cases that were alike nearly all went the same way, so the log cannot show what the other does.",
}
VERDICTS: dict[Verdict, str] = {
    "settled": "Nothing can change this KPI for the case any more.",
    "made": "The choice has been made for this case.",
    "not-due": "The case does not stand where this choice is made.",
    "stale": "The case has waited longer here than past cases did, so they say little about it.",
    "one-sided": "Past cases like this one nearly all went the same way, so the log cannot show what the other does.",
    "unclear": "For cases like this one the evidence is too weak: the difference may be chance.",
    "no-gain": "For cases like this one it does more harm than good, or is not worth its cost.",
}


def action_text(action: str, column: str = "", names: Names = AS_IN_THE_LOG) -> str:
    """Return "Call customer" or "Set Priority to High"."""
    return f"Set {names.column(column)} to {names.value(column, action)}" if column else names.activity(action)


def option_text(lever: Lever, option: int, names: Names = AS_IN_THE_LOG) -> str:
    """Return "Call customer", "no Call customer" or "Priority High"."""
    if (name := lever.options[option]) == NOTHING:
        return f"no {names.activity(lever.activities[0])}"
    return f"{names.column(lever.column)} {names.value(lever.column, name)}" if lever.column else names.activity(name)


def lever_text(lever: Lever, names: Names = AS_IN_THE_LOG) -> str:
    steps = " or ".join(names.route(lever.activities)) or lever.spec
    return f"{names.column(lever.column)} at {steps}" if lever.column else steps


def gain_text(kpi: Kpi, gain: float) -> str:
    """Return "3 d sooner", "€120 less" or "12 points less likely", for a gain that is positive if it is good news."""
    change = -kpi.worse * gain
    if (size := kpi.write_change(abs(change)))[0] != "+":
        return "no change"
    words = {Unit.DAYS: ("sooner", "later"), Unit.PROBABILITY: ("less likely", "more likely")}
    return f"{size[1:]} {words.get(kpi.unit, ('less', 'more'))[int(change > 0)]}"


def range_text(kpi: Kpi, low: float, high: float) -> str:
    """Return "2 d to 4 d sooner", or "1 d later to 2 d sooner"."""
    if low * high <= 0 or "no change" in (gain_text(kpi, low), gain_text(kpi, high)):
        return f"{gain_text(kpi, low)} to {gain_text(kpi, high)}"
    near, far = sorted((low, high), key=abs)
    return f"{kpi.write_change(abs(near))[1:].removesuffix('s').removesuffix(' point')} to {gain_text(kpi, far)}"


def estimate_text(kpi: Kpi, estimate: Estimate) -> str:
    return f"{gain_text(kpi, estimate.gain)} ({range_text(kpi, estimate.low, estimate.high)})"


def group_text(group: Group, kpi: Kpi, names: Names = AS_IN_THE_LOG) -> str:
    return " and ".join(condition.text(kpi.currency, names) for condition in group.rule) or "All cases"


def why_no_estimate(effect: LeverEffect) -> str:
    return OBSTACLES[effect.obstacle] if effect.obstacle else effect.refusal


def finding(effect: LeverEffect, comparison: Comparison, kpi: Kpi, names: Names = AS_IN_THE_LOG) -> str:
    """Return what one option does against another, and for whom. Costs are left aside."""
    first, second = (option_text(effect.lever, one, names) for one in (comparison.first, comparison.second))
    subject = second if effect.lever.kind == "step" else f"{second} instead of {first}"
    average = estimate_text(kpi, comparison.average)
    if not effect.is_proven(comparison):
        return f"{subject}: no effect that can be told from chance. On average it is {average}."
    best = max(comparison.groups, key=lambda group: group.effect.gain)
    if best.rule and best.effect.low > 0:
        whom = f"It helps most where {group_text(best, kpi, names)}: {estimate_text(kpi, best.effect)}."
    elif comparison.by_ranking or best.rule:
        whom = "The effect differs from case to case."
    else:
        whom = "No group of cases stands out."
    return f"{subject}: on average {average}. {whom}"


def findings(effect: LeverEffect, kpi: Kpi, names: Names = AS_IN_THE_LOG) -> list[str]:
    found = [finding(effect, comparison, kpi, names) for comparison in effect.comparisons]
    return found or [f"{lever_text(effect.lever, names)}: no advice. {why_no_estimate(effect)}"]


def assumption(lever: Lever, names: Names = AS_IN_THE_LOG) -> str:
    subject = lever_text(lever, names)
    choice = {"step": f"whether and when a case got {subject}", "choice": f"whether a case got {subject}"}
    return (
        f"This assumes that {choice.get(lever.kind, f'the choice of {subject}')} depended only on what the log shows "
        "of the case until then, and not on something that people knew but did not record."
    )
