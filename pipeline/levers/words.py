"""Advice in words, for pages, commands and mail alike."""

from pipeline.core.names import AS_IN_THE_LOG, Names
from pipeline.core.units import Unit
from pipeline.kpis import Kpi
from pipeline.levers.comparison import Comparison
from pipeline.levers.effects import LeverEffect, Obstacle
from pipeline.levers.groups import MIN_CASES, Rule
from pipeline.levers.judging import Verdict
from pipeline.levers.lever import NOTHING, Lever

OBSTACLES: dict[Obstacle, str] = {
    "no-direction": "A KPI with several outcomes has no better or worse. Ask about one of them, with occurs.",
    "is-the-kpi": "It is what the KPI asks about: an outcome, and not a lever.",
    "too-late": "It is only known afterwards: it always comes once the KPI is settled.",
    "too-few": f"Too few past cases went each way: it takes {MIN_CASES} with each option whose outcome is known.",
    "unsettled": "For too many of the cases that had the choice, the log does not show how the KPI turned out.",
    "no-overlap": "Of the cases that stood at the same point, nearly all went the same way, so the log cannot show "
    "what the other way does.",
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
    """Return "Call customer", "Without Call customer" or "Priority High"."""
    if (name := lever.options[option]) == NOTHING:
        return f"Without {names.activity(lever.activities[0])}"
    return f"{names.column(lever.column)} {names.value(lever.column, name)}" if lever.column else names.activity(name)


def side_text(lever: Lever, option: int, names: Names = AS_IN_THE_LOG) -> str:
    return "without it" if lever.options[option] == NOTHING else f"with {option_text(lever, option, names)}"


def lever_text(lever: Lever, names: Names = AS_IN_THE_LOG) -> str:
    steps = " or ".join(names.route(lever.activities)) or lever.spec
    return f"{names.column(lever.column)} at {steps}" if lever.column else steps


def gain_text(kpi: Kpi, gain: float) -> str:
    """Return "3 d sooner", "€120 less" or "12 points less likely", for a gain that is positive if it is good news."""
    return "no change" if _is_nil(kpi, gain) else f"{_size(kpi, gain)} {_direction(kpi, gain)}"


def range_text(kpi: Kpi, low: float, high: float) -> str:
    """Return "2 d to 4 d sooner", or "1 d later to 2 d sooner"."""
    if low * high <= 0 or _is_nil(kpi, low) or _is_nil(kpi, high):
        return f"{gain_text(kpi, low)} to {gain_text(kpi, high)}"
    return f"{_sizes(kpi, low, high)} {_direction(kpi, low)}"


def _size(kpi: Kpi, gain: float) -> str:
    return kpi.write_change(abs(gain)).lstrip("+")


def _sizes(kpi: Kpi, low: float, high: float) -> str:
    near, far = (_size(kpi, end) for end in sorted((low, high), key=abs))
    return f"about {far}" if near == far else f"{near.partition(' point')[0]} to {far}"


def _is_nil(kpi: Kpi, gain: float) -> bool:
    return not kpi.write_change(abs(gain)).startswith("+")


def _direction(kpi: Kpi, gain: float) -> str:
    words = {Unit.DAYS: ("sooner", "later"), Unit.PROBABILITY: ("less likely", "more likely")}
    return words.get(kpi.unit, ("less", "more"))[int(gain * kpi.worse < 0)]


def rule_text(rule: Rule, kpi: Kpi, names: Names = AS_IN_THE_LOG) -> str:
    return " and ".join(condition.text(kpi.currency, names) for condition in rule) or "All cases"


def why_no_estimate(effect: LeverEffect) -> str:
    return OBSTACLES[effect.obstacle] if effect.obstacle else effect.refusal


def finding(effect: LeverEffect, comparison: Comparison, kpi: Kpi, names: Names = AS_IN_THE_LOG) -> str:
    """Return what one option does against another, and for whom. Costs are left aside."""
    subject, average = comparison_text(effect.lever, comparison, names), comparison.average
    title, span = f"the {kpi.title[0].lower()}{kpi.title[1:]}", range_text(kpi, average.low, average.high)
    if not effect.is_proven(comparison):
        return f"{subject}: the evidence of any effect on {title} is too weak for advice."
    if average.low * average.high <= 0:
        return f"{subject} makes no clear difference to {title} on average ({span}). {_whom(comparison, kpi, names)}"
    verb, span = "lowers" if average.gain * kpi.worse > 0 else "raises", _sizes(kpi, average.low, average.high)
    return (
        f"{subject} {verb} {title} by {_size(kpi, average.gain)} on average ({span}). {_whom(comparison, kpi, names)}"
    )


def comparison_text(lever: Lever, comparison: Comparison, names: Names = AS_IN_THE_LOG) -> str:
    first, second = (option_text(lever, one, names) for one in (comparison.first, comparison.second))
    return second if lever.kind == "step" else f"{second} instead of {first}"


def _whom(comparison: Comparison, kpi: Kpi, names: Names) -> str:
    groups = comparison.groups
    if len(groups) == 1:
        return "Its size differs from case to case." if comparison.basis.by_ranking else "No group of cases stands out."
    if not (helped := [group for group in groups if group.effect.low > 0]):
        return "It clearly helps no group of cases."
    shared = {one for one in helped[0].rule if all(one in group.rule for group in helped)}
    if shared and len(helped) == sum(shared <= set(group.rule) for group in groups):
        rule = tuple(one for one in helped[0].rule if one in shared)
        return f"It helps cases with {rule_text(rule, kpi, names)}, and shows no gain for the others."
    return f"It helps most with {rule_text(max(helped, key=lambda group: group.effect.gain).rule, kpi, names)}."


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
