"""How good the forecasts are: the answer, then the evidence."""

from dash import html

from dashboard.frame.context import AppContext, PageContext
from dashboard.frame.page import Page
from dashboard.frame.selection import DATA, QUALITY, Selection
from dashboard.ui.components import Children, badge, button, card, figure_head, notice, opening, table, tile
from dashboard.ui.figures.quality import calibration, error_by_age
from dashboard.ui.figures.theme import graph
from dashboard.ui.kpi_words import words
from dashboard.ui.wording import MISSING, count_of, write_date, write_days, write_share
from pipeline.analysis.assessment import Assessment, assess
from pipeline.core.names import Names
from pipeline.features.leaks.names import Hint, hint_in
from pipeline.kpis import Kpi, Quantity, YesNo
from pipeline.quality.report import FEW_CASES, Flagging, Quality
from pipeline.quality.verdict import LOOK_UP_TABLE, flags_sentence, going_wrong, simple_guess, write_gain

NOTABLY_OPEN = 0.05
"""With fewer of the checked times still running, that hardly lowers the errors."""


def layout(app: AppContext, selection: Selection) -> Children:
    context = app.open(selection)
    found, kpi = assess(context.forecast_set, context.kpi), context.kpi
    cards = _flag_cards(context, found)
    if found.chances:
        chance_help = "Of the cases given a 70% chance, about 70% should come true: the line should follow the dots."
        cards.append(card("Do the chances hold?", graph(calibration(found)), help=chance_help, id="calibration"))
    if not isinstance(kpi, YesNo):
        age_help = "The error for young and for old cases, in the checks on past cases."
        cards.append(card("Error by case age", graph(error_by_age(found, kpi)), help=age_help, id="error-by-age"))
    if found.backtests:
        cards.append(_checks(context, found))
    tiles = _flag_tiles(kpi, found) if isinstance(kpi, YesNo) else _error_tiles(kpi, found)
    return [
        _heading(context, found),
        notice(found.weakness, id="weak-model") if found.weakness else None,
        _verdict(found),
        html.Div(tiles, className="tiles") if tiles else None,
        html.Div([*cards, _drift(context), _columns(found, context.names)], className="evidence-cards"),
    ]


def _heading(context: PageContext, found: Assessment) -> html.Header:
    if found.is_unproven:
        grade = badge("Unproven")
    else:
        grade = badge("Weak", "worse") if found.weakness else badge("Beats a simple guess", "better")
    retrain = button("Retrain", context.selection.link_to(DATA)) if context.may("editor") else None
    controls = html.Div(retrain if found.error_low is None else None, className="controls")
    return html.Header([html.H1(f"Quality: {context.kpi.title}"), grade, controls], className="heading")


def _verdict(found: Assessment) -> html.Div:
    answer, *more = found.verdict
    if found.model_weight < 1:
        more.append(f"That table makes up {write_share(1 - found.model_weight)} of the forecasts in use.")
    return opening(answer, " ".join(more))


def _error_tiles(kpi: Kpi, found: Assessment) -> list[Children]:
    noun = "Error" if isinstance(kpi, Quantity) else "Wrong answers"
    meaning = "How far a forecast is from what happens, up or down, on average."
    meaning = meaning if isinstance(kpi, Quantity) else "How often the likeliest answer is not the one that comes."
    replay, tiles = found.replay, []
    if replay and replay.error is not None:
        cases = f"on {replay.known:,} of {count_of(replay.cases, 'open case')}"
        tiles.append(tile(f"{noun} in this replay", kpi.write(replay.error), cases, help=meaning, id="real-error"))
    if found.error_low is None:
        error = kpi.write(max(found.error, found.full_error or 0))
        tiles.append(tile(f"{noun} on past cases", error, count_of(found.cases), help=meaning, id="error"))
    else:
        limits = f"likely {kpi.write(found.error_low)} to {kpi.write(found.error_high)}"
        meaning += " The range should hold the real figure 8 times in 10."
        tiles.append(tile(f"{noun} to expect", kpi.write(found.error), limits, help=meaning, id="error"))
    if found.baseline_error is not None:
        meaning = f"The same for {LOOK_UP_TABLE}, and for a simple guess: {simple_guess(kpi)}."
        guess = f"a simple guess: {kpi.write(found.naive_error)}"
        tiles.append(tile("Look-up table", kpi.write(found.baseline_error), guess, help=meaning, id="baseline"))
    meaning = "Every forecast comes with a range that should hold the truth 8 times in 10."
    if replay and replay.coverage is not None:
        tiles.append(_held(replay.coverage, "in this replay", meaning))
    elif found.coverage is not None:
        tiles.append(_held(found.coverage, "on past cases", meaning))
    return tiles


def _held(coverage: float, where: str, meaning: str) -> html.Div:
    return tile("Ranges that held", write_share(coverage), f"{where}; the aim is 80%", help=meaning, id="held")


def _flag_tiles(kpi: Kpi, found: Assessment) -> list[Children]:
    real = found.replay.flags if found.replay else None
    if not (flags := real or found.flags):
        return []
    where, wrong = "in this replay" if real else "on past days", going_wrong(kpi)

    def share(title: str, part: int, whole: int, meaning: str, name: str) -> html.Div:
        value = write_share(part / whole) if whole else MISSING
        return tile(title, value, f"{part:,} of {whole:,} {where}", help=meaning, id=name)

    return [
        share("Right flags", flags.right, flags.flagged, f"The flagged cases that {wrong}.", "right"),
        share("Flagging all", flags.went_wrong, flags.cases, f"Of all cases, those that {wrong}.", "all"),
        share("Cases missed", flags.missed, flags.went_wrong, f"Those that {wrong} without a flag.", "missed"),
    ]


def _flag_cards(context: PageContext, found: Assessment) -> list[Children]:
    kpi, cards = context.kpi, []
    rule = f"The {words(kpi).target} is {kpi.target_text}."
    if found.replay and found.replay.flags:
        about = f"The open cases that could still be saved, and whose outcome the log shows. {rule}"
        cards.append(_flags(kpi, found.replay.flags, "Were the flags right in this replay?", about, "real-flags"))
    if found.flags:
        about = f"The cases that were open on the days of the checks and could still be saved. {rule}"
        cards.append(_flags(kpi, found.flags, "Were the flags right on past days?", about, "flags"))
    if found.flagging and not (found.flags and found.flags.flagged >= FEW_CASES):
        about = "Past cases that could still be saved, each seen at one moment. The riskiest count as flagged."
        cards.append(_flags(kpi, found.flagging, "Does it point at the right cases?", about, "flagging"))
    return cards


def _flags(kpi: Kpi, flags: Flagging, title: str, about: str, name: str) -> html.Section:
    ways = {
        "These forecasts": (flags.flagged, flags.right),
        "As many, oldest first": (flags.flagged, flags.oldest_first_right),
        "Flagging all": (flags.cases, flags.went_wrong),
    }
    rows = [
        _row(way, f"{flagged:,}", f"{right:,}", f"{flags.went_wrong - right:,}")
        for way, (flagged, right) in ways.items()
    ]
    sentence = flags_sentence(kpi, flags)
    warning = f" Right flags came about {write_days(flags.warning_days)} ahead." if flags.warning_days else ""
    return card(
        title,
        html.P(f"{sentence[0].upper()}{sentence[1:]}.{warning}"),
        table(["", *map(figure_head, ("Flagged", "Right", "Missed"))], rows),
        html.P(about, className="note"),
        id=name,
    )


def _checks(context: PageContext, quality: Quality) -> html.Section:
    kpi, has_size = context.kpi, not isinstance(context.kpi, YesNo)
    rows = [
        _row(
            write_date(check.clock, context.timezone),
            f"{check.cases:,}",
            *[kpi.write(check.error)] * has_size,
            write_gain(check.error, check.baseline_error),
        )
        for check in quality.backtests
    ]
    head = ["Trained up to", *map(figure_head, ("Cases", *["Error"] * has_size, "Against the look-up table"))]
    method = "Each check trains a model on the log as it stood that day, and forecasts the cases that were open later."
    if quality.cut_off > NOTABLY_OPEN:
        method += " Times that were still running at training count only up to then, so these errors are low."
    return card("The checks on past cases", table(head, rows), html.P(method, className="note"), id="checks")


def _row(name: str, *figures: str) -> html.Tr:
    return html.Tr([html.Td(name), *(html.Td(figure, className="figure") for figure in figures)])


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
    doubts = [names.column(name) for name in quality.used if hint_in(name) is Hint.PLAIN]
    question = html.P(
        f"By its name, {' or '.join(doubts)} may be filled in as a case ends, but the data does not show that. "
        "If it is, import the log again without it.",
        id="doubts",
    )
    meaning = "Ids, and columns filled in after a case ended, would make a model look good in tests and fail in use."
    return card("Columns", left_out, question if doubts else None, used, help=meaning, id="columns")


PAGE = Page(QUALITY, "Quality", layout, scope="kpi", icon="quality", shows_forecasts=False)
