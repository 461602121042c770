"""What each kind of action changed, and what the list as a whole did against the hold-out."""

from dash import html

from dashboard.frame.context import PageContext
from dashboard.frame.fields import number
from dashboard.frame.forms import Form, Submission
from dashboard.ui.components import Children, badge, card
from dashboard.ui.result_words import VERDICTS, finding, left_out
from pipeline.core.errors import InputError
from pipeline.history.comparison import CONFIDENCE, Comparison
from pipeline.services.results import UNNAMED, Results

FORM = Form("hold-out", "owner")
MAX_KINDS = 12
MATCHED = (
    "Similar cases were at the same step, with about the same forecast, on the day of the action. If the team chose "
    "by something that the log does not show, that is mixed into the result; a hold-out is free of it."
)
RANGE = f"The range should hold the true figure {CONFIDENCE:.0%} of the time."


def summary(context: PageContext, results: Results) -> str:
    """Return the clear findings in a sentence, or that there are none."""
    if context.kpi.classes:
        return "No outcome of this KPI is better than another, so choose another KPI to see what actions changed."
    named = [(f"“{_name(context, name)}”", found) for name, found in results.actions.items()]
    named = [("the day's list", results.the_list), *named] if results.the_list else named
    told = [(name, found) for name, found in named if found.without is not None]
    clear = [
        f"with {name}, about {abs(round(found.without or 0) - (found.happened or 0)):,} "
        f"{'fewer' if found.verdict == 'helped' else 'more'} of {found.compared:,} cases went wrong"
        for name, found in told
        if found.verdict != "unclear"
    ]
    if clear:
        return f"Against comparable cases: {'; '.join(clear[:3])}."
    if told:
        return "No action shows a clear effect so far."
    if named and all(found.verdict == "no comparison" for _, found in named):
        return "Whether actions help cannot be told, since too few similar cases went without."
    return "It is too early to tell whether actions help." if named else "No action has been recorded yet."


def actions_card(context: PageContext, results: Results) -> html.Section:
    shown = list(results.actions.items())[:MAX_KINDS]
    blocks: list[Children] = [_block(context, _name(context, name), found) for name, found in shown]
    if not blocks:
        how = "Tick cases on Today, say what was done, such as “Called”, and mark them as handled. Each kind of action"
        blocks = [html.P(f"{how} is then compared here with similar cases that went without.")]
    more = f" {len(results.actions) - len(shown):,} rarer kinds are not shown." * (len(results.actions) > len(shown))
    return card("Did our actions help?", *blocks, html.P(MATCHED + more, className="note"), help=RANGE, id="by-action")


def list_card(context: PageContext, results: Results) -> html.Section:
    share = results.hold_out.share
    if share:
        state = f"{share * 100:g}% of the cases, drawn at random, are kept off Today and raise no alerts."
    else:
        state = "No case is held out. Keeping a random share off Today and the alerts measures what the list achieves."
    parts: list[Children] = [html.P(state)]
    if results.the_list:
        fair = "Every case that was or would have been listed counts, whether or not anyone acted on it."
        parts += [_block(context, "On the list", results.the_list, is_list=True), html.P(fair, className="note")]
    if context.may("owner"):
        asks = "Change the hold-out? Nobody is told about a held-out case, however risky it is."
        percent = number("Percent to hold out", FORM.field("percent", round(share * 100, 6)))
        parts.append(
            html.Div([percent, FORM.button("Save", "save", "primary", asks=asks), FORM.answer()], className="form")
        )
    return card("Does the list help?", *parts, help=RANGE, id="by-hold-out")


def set_hold_out(sent: Submission) -> None:
    project = sent.context.project
    if (percent := sent.number("percent", "The percent to hold out")) is None:
        raise InputError("Give the percent to hold out, or 0 for none.")
    sent.app.workspace.work_store.set_hold_out(project, percent / 100, who=sent.app.visitor.name)


def _name(context: PageContext, name: str) -> str:
    return context.names.within(name) or UNNAMED


def _block(context: PageContext, name: str, found: Comparison, *, is_list: bool = False) -> html.Div:
    parts = [
        html.H3([html.Span(name), badge(*VERDICTS[found.verdict])]),
        html.P(finding(found, context.kpi, context.timezone, is_list=is_list)),
    ]
    if found.without is not None:
        parts += [_bars(found), html.P(left_out(found, context.timezone), className="note")]
    return html.Div(parts, className="finding")


def _bars(found: Comparison) -> html.Div:
    expected, happened, without, low, high = (
        figure or 0 for figure in (found.expected, found.happened, found.without, found.low, found.high)
    )
    scale = 100 / max(expected, happened, high, 1)
    whisker = html.I(style={"left": f"{low * scale:.1f}%", "width": f"{(high - low) * scale:.1f}%"})
    rows = [("Expected", expected, None), ("Happened", happened, None), ("Without it", without, whisker)]
    return html.Div(
        [
            html.Div(
                [
                    html.Span(label),
                    html.Div([html.Span(style={"width": f"{count * scale:.1f}%"}), extra]),
                    html.B(f"{count:,.0f}"),
                ],
                className=label.split()[0].lower(),
            )
            for label, count, extra in rows
        ],
        className="counts",
    )
