"""How a project's results are put into words."""

from dashboard.ui.wording import count_of, write_date, write_days, write_share
from pipeline.history.comparison import MIN_CASES, Comparison
from pipeline.history.track_record import Tally
from pipeline.kpis import Kpi
from pipeline.quality.verdict import going_wrong
from pipeline.services.results import Results

VERDICTS = {
    "helped": ("Helped", "better"),
    "harmed": ("Did worse", "worse"),
    "unclear": ("No clear effect", "neutral"),
    "too early": ("Too early to tell", "neutral"),
    "no comparison": ("Nothing to compare with", "neutral"),
}
"""Each with its badge's text and tone."""


def record_sentence(results: Results, kpi: Kpi, timezone: str) -> str:
    record = results.record
    if results.since is None:
        return "It is too early to tell: the record of forecasts begins with the next run."
    if (tally := record.mature) is None:
        cases, still_open = (
            sum(getattr(one, name) for one in record.months.values()) for name in ("cases", "still_open")
        )
        if not cases:
            return "It is too early to tell: there is no forecast to check yet."
        return (
            f"It is too early to tell how the forecasts turn out: of {count_of(cases)} forecast since "
            f"{write_date(results.since, timezone)}, {still_open:,} can still go either way."
        )
    which = f"Of the {count_of(tally.cases)} first forecast up to {write_date(record.until, timezone)},"
    if kpi.classes:
        right = "it is too early to tell how many" if tally.right is None else write_share(tally.right)
        return f"{which} {right} turned out as forecast."
    so_far = f", and {tally.still_open:,} can still go either way" if tally.still_open else ""
    return f"{which} {tally.happened:,} {going_wrong(kpi)} where the forecasts expected {tally.expected:,.0f}{so_far}."


def flags_sentence(tally: Tally, kpi: Kpi) -> str:
    if kpi.classes or not tally.flagged:
        return ""
    text = f"Of {tally.flagged:,} that were flagged at some time, {tally.flagged_happened:,} {going_wrong(kpi)}"
    if tally.flagged_happened:
        text += f", typically {write_days(tally.notice_days)} after the flag"
    return f"{text}; another {tally.happened - tally.flagged_happened:,} did so without a flag."


def finding(found: Comparison, kpi: Kpi, timezone: str, *, is_list: bool = False) -> str:
    """Return what a comparison shows, or why it shows nothing yet."""
    if found.without is None or found.low is None or found.high is None or found.happened is None:
        return _no_finding(found, timezone, is_list=is_list)
    others = "the cases that were held out" if is_list else "similar cases without it"
    text = (
        f"Of {count_of(found.compared)}, {found.happened:,} {going_wrong(kpi)}, where the forecasts expected "
        f"{found.expected:,.0f}. Going by {others}, {found.without:,.0f} would have "
        f"({found.low:,.0f} to {found.high:,.0f})."
    )
    if found.verdict == "unclear":
        return f"{text} The difference may be chance."
    size = abs(round(found.without) - found.happened)
    return f"{text} That is about {size:,} {'fewer' if found.verdict == 'helped' else 'more'} with it."


def left_out(found: Comparison, timezone: str) -> str:
    """Return which of a comparison's cases are not in its figures."""
    if found.without is None:
        return ""
    others = found.cases - found.compared - found.recent
    parts = {
        f"too recent to judge (after {write_date(found.until, timezone)})": found.recent,
        "that could not be compared": others,
    }
    text = ", and ".join(f"{count:,} {why}" for why, count in parts.items() if count)
    still_open = f" {found.still_open:,} of those compared can still go either way." * bool(found.still_open)
    return f"{found.controls:,} other cases were compared with these." + f" Left out: {text}." * bool(text) + still_open


def _no_finding(found: Comparison, timezone: str, *, is_list: bool) -> str:
    if found.verdict == "no comparison":
        return (
            f"Too few cases like these {found.cases:,} went without it, so its effect cannot be told from their risk. "
            "A hold-out would provide them."
        )
    if not found.cases:
        return "The comparison starts with the list of the next run."
    if found.until is None:
        if not found.recent:
            return f"{count_of(found.cases)} so far, but for none is a forecast on record from while it was undecided."
        return f"{count_of(found.cases)} so far. Too few have had the time to show how they turn out."
    since = f"up to {write_date(found.until, timezone)}"
    if is_list:
        return (
            f"{count_of(found.cases)} listed so far. Those {since} have had the time to show how they turn out: "
            f"{found.compared:,} listed and {found.controls:,} held out. It takes {MIN_CASES} of each."
        )
    return (
        f"{count_of(found.cases)} so far. It takes {MIN_CASES} that have had the time to show how they turn out, which "
        f"only those {since} have."
    )
