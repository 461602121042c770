"""How far the forecasts can be trusted: a verdict, then the evidence."""

from dash import html

from dashboard.frame.context import AppContext, PageContext
from dashboard.frame.page import Page
from dashboard.frame.selection import DATA, QUALITY, Selection
from dashboard.ui.components import Children, badge, button, card, table, tile
from dashboard.ui.figures.quality import calibration, error_by_age
from dashboard.ui.figures.theme import graph
from dashboard.ui.wording import count_of, write_date, write_days, write_share
from pipeline.core.names import Names
from pipeline.kpis import Kpi
from pipeline.kpis.times import Timed
from pipeline.quality.report import Flagging, Quality

ERROR_TITLES = {"MAE": "Average error", "Brier score": "Error of the chances", "Error rate": "Wrong answers"}
ERROR_HELP = {
    "MAE": "How far the forecast was from what happened, up or down. A time still running counts up to today.",
    "Brier score": "The Brier score: the squared distance between the chance given and what happened: 0 is perfect.",
    "Error rate": "How often the likeliest answer was not the one that came.",
}


def layout(app: AppContext, selection: Selection) -> Children:
    context = app.open(selection)
    quality, kpi = context.quality, context.kpi
    age_help = "The error for young and for old cases, beside a guess that knows nothing about the case."
    cards = [card("Error by case age", graph(error_by_age(quality, kpi)), help=age_help, id="error-by-age")]
    if quality.chances:
        chance_help = "Of the cases given a 70% chance, about 70% should come true: the line should follow the dots."
        cards.append(card("Do the chances hold?", graph(calibration(quality)), help=chance_help, id="calibration"))
    if quality.flagging:
        cards.append(_flagging(quality.flagging, kpi))
    return [
        html.Header(html.H1(f"Quality: {kpi.title}"), className="heading"),
        _verdict(context),
        html.Div(_tiles(quality, kpi), className="tiles"),
        html.Div([*cards, _drift(context), _columns(quality, context.names)], className="evidence-cards"),
    ]


def _verdict(context: PageContext) -> html.Section:
    quality, info = context.quality, context.info
    if quality.is_unproven:
        grade = badge("Unproven")
    else:
        grade = badge("Beats a simple guess", "better") if quality.beats_naive else badge("No gain", "worse")
    method = (
        f"A model that knew the log only up to {write_date(quality.held_out_from, info.timezone)} forecast the cases "
        f"that were open after that. The model in use has also learned from those, up to "
        f"{write_date(info.trained_at, info.timezone)}."
    )
    sentence = html.P(quality.verdict(context.kpi), className="verdict", id="verdict")
    return card("Verdict", sentence, html.P(method, className="note"), controls=grade)


def _tiles(quality: Quality, kpi: Kpi) -> list[Children]:
    ours, naive = (quality.write_error(error, kpi) for error in (quality.error, quality.naive_error))
    title, meaning = ERROR_TITLES[quality.metric], ERROR_HELP[quality.metric]
    tiles = [tile(title, ours, f"a simple guess: {naive}", help=meaning, id="error")]
    if quality.coverage is not None:
        meaning = "Every forecast comes with a range that should hold the truth four times out of five."
        tiles.append(tile("Ranges that held", write_share(quality.coverage), "the aim is 80%", help=meaning, id="held"))
    if quality.f1 is not None:
        meaning = "The F1 score, from 0 to 1: high when the cases marked at risk go wrong, and few others do."
        tiles.append(tile("Score of the warnings", f"{quality.f1:.2f}", "1 is perfect", help=meaning))
    meaning = "Cases whose outcome the checked model had not seen, each forecast at several moments."
    return [*tiles, tile("Held-out cases", f"{quality.cases:,}", count_of(quality.moments, "forecast"), help=meaning)]


def _flagging(flagging: Flagging, kpi: Kpi) -> html.Section:
    outcome = "ran late" if isinstance(kpi, Timed) and not kpi.higher_is_better else "went wrong"
    warning = f", with {write_days(flagging.warning_days)} of warning" if flagging.warning_days else ""
    sentence = f"Of the {count_of(flagging.flagged)} flagged first, {flagging.right:,} {outcome}{warning}."
    hits = {
        "Riskiest first": flagging.right,
        "Oldest first": flagging.oldest_first_right,
        "At random": round(flagging.flagged * flagging.went_wrong / flagging.cases),
    }
    rows = [
        html.Div(
            [
                html.Span(name),
                html.Progress(value=str(hit), max=flagging.flagged),
                html.B(f"{hit} of {flagging.flagged}"),
            ]
        )
        for name, hit in hits.items()
    ]
    meaning = f"Among {count_of(flagging.cases)} held out that could still be saved, each seen at one moment."
    return card(
        "Does it point at the right cases?",
        html.P(sentence),
        html.Div(rows, className="hits"),
        help=meaning,
        id="flagging",
    )


def _drift(context: PageContext) -> html.Section:
    info, title = context.info, "Has the process changed?"
    meaning = "Each time events are added, the running cases and the latest errors are compared with those at training."
    if info.drift:
        retrain = button("Retrain", context.selection.link_to(DATA), primary=True) if context.may("editor") else None
        return card(
            title,
            html.Ul([html.Li(context.names.within(line)) for line in info.drift]),
            help=meaning,
            controls=retrain,
            id="changes",
        )
    if info.clock > info.trained_at:
        checked = f", and neither have the errors on {count_of(info.latest_errors.cases)} finished since"
        text = f"The running cases have not clearly changed since training{checked * bool(info.latest_errors.cases)}."
    else:
        text = "The model has learned from all the events so far. This is checked again whenever events are added."
    return card(title, html.P(text), help=meaning, id="changes")


def _columns(quality: Quality, names: Names) -> html.Section:
    rows = [html.Tr([html.Td(names.column(name)), html.Td(reason)]) for name, reason in quality.left_out.items()]
    left_out = table(["Left out", "Why"], rows) if rows else html.P("No column had to be left out.")
    columns = map(names.column, quality.used)
    used = html.P(
        f"Learned from: {', '.join([f'the activities and their times ({quality.encoding})', *columns])}.",
        className="note",
    )
    meaning = "Ids, and columns filled in after a case ended, would make a model look good in tests and fail in use."
    return card("Columns", left_out, used, help=meaning, id="columns")


PAGE = Page(QUALITY, "Quality", layout, scope="kpi", icon="quality")
