"""A model's quality in everyday words, which are the same on pages, in reports and on the command line."""

from pipeline.kpis import Kpi, Quantity, YesNo
from pipeline.kpis.outcomes import Follows, Occurs
from pipeline.kpis.times import Late
from pipeline.quality.report import CLEAR_GAIN, FEW_CASES, Flagging, Quality, Replay

LOOK_UP_TABLE = "a look-up table of past cases at the same step"


def verdict(kpi: Kpi, quality: Quality, open_cases: int, replay: Replay | None = None) -> list[str]:
    """Return how good the forecasts are: first the answer, then what qualifies it."""
    happened = _what_happened(kpi, replay)
    sentences = [*happened, _what_to_expect(kpi, quality, open_cases, is_over=bool(happened)), _gain(kpi, quality)]
    if quality.error_low is None:
        sentences.append(
            "An earlier version trained this model and checked it only on past cases, where errors tend to be smaller "
            "than on the open ones. Retrain it to learn what to expect."
        )
    return sentences


def flags_sentence(kpi: Kpi, flags: Flagging) -> str:
    wrong = going_wrong(kpi)
    if not flags.went_wrong:
        return f"none of {flags.cases:,} cases {wrong}, and {flags.flagged:,} had been flagged"
    if not flags.flagged:
        return f"no case was flagged, and {flags.went_wrong:,} of {flags.cases:,} {wrong}"
    flagged, right, all_wrong, caught = flags.flagged, flags.right, flags.went_wrong, flags.right
    tenths = round(10 * right / flagged), round(10 * caught / all_wrong)
    # Tenths would blow up a few cases, or round some to none or all.
    if min(flagged, all_wrong) >= FEW_CASES and not {0, 10} & set(tenths):
        flagged, all_wrong, (right, caught) = 10, 10, tenths
    return f"of {flagged:,} flagged, {right:,} {wrong}; of {all_wrong:,} that {wrong}, {caught:,} had been flagged"


def going_wrong(kpi: Kpi) -> str:
    """Return what the cases did that a flag is meant for."""
    is_good = kpi.higher_is_better
    if isinstance(kpi, Late):
        return "ended in time" if is_good else "ran late"
    if isinstance(kpi, Follows):
        return "broke the rule" if is_good else "kept the rule"
    if isinstance(kpi, Occurs):
        what = kpi.title.removeprefix("Chance of ")  # On a page, the title has the business's names.
        return f"{'never reached' if is_good else 'reached'} “{what}”"
    return "missed the target"


def write_gain(error: float, rival: float) -> str:
    """Return how an error compares with a rival's, such as "12% less error"."""
    if not rival or abs(error / rival - 1) < CLEAR_GAIN:
        return "more error" if error and not rival else "about the same error"
    return f"{abs(error / rival - 1):.0%} {'less' if error < rival else 'more'} error"


def _what_happened(kpi: Kpi, replay: Replay | None) -> list[str]:
    if replay is None or replay.error is None:
        return []
    if isinstance(kpi, YesNo):
        if replay.flags is None:
            return []
        found = f"In this replay, {flags_sentence(kpi, replay.flags)}."
    elif isinstance(kpi, Quantity):
        found = f"In this replay, the forecasts were really off by {kpi.write(replay.error)} on average."
    else:
        found = f"In this replay, {kpi.write(replay.error)} of the predicted outcomes were really wrong."
    if replay.known == replay.cases:
        return [found]
    return [
        found,
        f"That covers the {replay.known:,} of {replay.cases:,} open cases whose outcome the log shows, which tend to "
        "be the quicker ones.",
    ]


def _what_to_expect(kpi: Kpi, quality: Quality, open_cases: int, *, is_over: bool) -> str:
    if isinstance(kpi, YesNo):
        if quality.flags:
            return f"On past days, {flags_sentence(kpi, quality.flags)}."
        if top := quality.flagging:
            return f"Of the {top.flagged:,} riskiest past cases, {top.right:,} {going_wrong(kpi)}."
        return "Too few past cases have ended to tell how many flags are right."
    if quality.error_low is None:
        error = kpi.write(max(quality.error, quality.full_error or 0))
        past = f"were off by about {error}" if isinstance(kpi, Quantity) else f"were wrong in {error}"
        return f"On {quality.cases:,} past cases, the forecasts {past}."
    error = f"about {kpi.write(quality.error)}"
    limits = f"(likely {kpi.write(quality.error_low)} to {kpi.write(quality.error_high)})"
    cases = {0: "open cases", 1: "the one open case"}.get(open_cases, f"the {open_cases:,} open cases")
    if is_over:
        return f"Before the outcomes were known, {error} was to be expected {limits}."
    if isinstance(kpi, Quantity):
        return f"On {cases}, expect the forecasts to be off by {error} on average {limits}."
    return f"On {cases}, expect {error} of the predicted outcomes to be wrong {limits}."


def _gain(kpi: Kpi, quality: Quality) -> str:
    def against(error: float, rival: str) -> str:
        gain = write_gain(quality.error, error)
        return f"{gain} {'as' if 'same' in gain else 'than'} {rival}"

    gains = [against(quality.naive_error, f"a simple guess ({simple_guess(kpi)})")]
    if quality.baseline_error is not None:
        gains.append(against(quality.baseline_error, LOOK_UP_TABLE))
    return f"In the checks on past cases, the forecasts had {', and '.join(gains)}."


def simple_guess(kpi: Kpi) -> str:
    if isinstance(kpi, Quantity):
        return "every case is a typical one"
    return "every case has the usual chance" if isinstance(kpi, YesNo) else "always the commonest answer"
