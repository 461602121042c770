"""The step that shows how the file is read, and asks what cannot be guessed."""

from dataclasses import replace
from functools import cache
from zoneinfo import available_timezones

from dash import html

from dashboard.frame.context import AppContext
from dashboard.frame.fields import Field, action, folded, leads_to, row, select, text
from dashboard.frame.messages import failure
from dashboard.frame.selection import Selection
from dashboard.pages.panels.log_report import ROLE_NAMES
from dashboard.pages.setup.draft import Draft
from dashboard.pages.setup.preview import FilePreview, preview_file
from dashboard.pages.setup.shape import ROLE_LABELS, column_labels, shape_card
from dashboard.pages.setup.step import Step, ask
from dashboard.ui.components import Children, badge, card, table
from dashboard.ui.wording import write_time
from pipeline.logs.columns.roles import REQUIRED
from pipeline.logs.columns.times import FORMATS, LABELS

SHOWN_ROWS, SHOWN_COLUMNS = 8, 60
SOME_PATTERN = "%d.%m.%Y %H:%M"
USUAL_ROLES = (*REQUIRED, "start", "resource")
ENCODINGS = {
    "utf-8": "Unicode (UTF-8)",
    "utf-16": "Unicode (UTF-16)",
    "cp1252": "Western European",
    "cp1250": "Central European",
    "cp1257": "Baltic",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp874": "Thai",
    "cp932": "Japanese",
    "cp949": "Korean",
    "gb18030": "Chinese, simplified",
    "big5": "Chinese, traditional",
}


def columns_step(app: AppContext, selection: Selection, draft: Draft) -> Step:
    seen, reading = preview_file(app, draft), Field(draft)["reading"]
    reset = action("Use the guesses", "quiet", **reading.becomes(None)) if draft.reading != Draft().reading else None
    if not seen.source:
        other = action("Choose another file", "primary", **leads_to("file"))
        encoding = select("Encoding", reading["encoding"], ENCODINGS) if seen.option == "encoding" else None
        return Step(draft, [failure(seen.problem, reset, other), encoding and card("Reading", row(encoding))], False)
    labels = ROLE_LABELS.get(seen.options.shape or "events", ROLE_NAMES)
    roles = {role: _role(reading[role], role, label, seen) for role, label in labels.items()}
    rarer = [roles[role] for role in roles if role not in USUAL_ROLES]
    more_is_set = any(getattr(draft.reading, role) is not None for role in ROLE_NAMES if role not in USUAL_ROLES)
    encoding = _encoding(reading, seen)
    shows_encoding = draft.reading.encoding or not seen.source.get("encoding", "").startswith("utf")
    form = card(
        "What the columns mean",
        row(*(roles.get(role) for role in USUAL_ROLES), select("Time zone", reading["timezone"], _zones())),
        row(*_sheets(reading, seen), encoding if shows_encoding else None),
        folded(
            "More about this file",
            row(*rarer, *_formats(reading), None if shows_encoding else encoding),
            is_open=more_is_set or bool(seen.problem and not seen.question),
        ),
        help="These are guesses from the start of the file. The time zone is that of times which name none.",
        controls=reset,
    )
    understood = card("How the first events are understood", _events(seen, draft.reading.timezone))
    halves = html.Div([form, understood], className="halves")
    body = [_trouble(draft, seen), shape_card(reading, seen), halves, _rows(seen, labels)]
    return Step(draft, body, not seen.problem)


def _trouble(draft: Draft, seen: FilePreview) -> Children:
    if not seen.problem:
        return None
    if len(seen.sheets) > 1 and draft.reading.sheet is None and not REQUIRED.keys() <= seen.roles.keys():
        doubt = f"The longest, {seen.source['sheet']!r}, does not look like a log."
        return ask(draft, {"text": doubt, "option": "sheet", "choices": {name: name for name in seen.sheets}})
    return ask(draft, seen.question) if seen.question and seen.question["choices"] else failure(seen.problem)


def _role(field: Field, role: str, label: str, seen: FilePreview) -> Children:
    return select(label, field.guessed(seen.roles.get(role)), seen.rows.columns, optional=role not in REQUIRED)


def _sheets(reading: Field, seen: FilePreview) -> list[Children]:
    if len(seen.sheets) < 2:
        return []
    sheet = replace(reading["sheet"], value=seen.source["sheet"])
    case_sheet, others = reading["case_sheet"].guessed(seen.options.case_sheet), seen.sheets[1:]
    return [
        select("Sheet", sheet, seen.sheets, description="Which one holds the events?"),
        select("Case sheet", case_sheet, others, optional=True, description="Does one have a row for each case?"),
    ]


def _encoding(reading: Field, seen: FilePreview) -> Children:
    if "encoding" not in seen.source:
        return None
    encoding = reading["encoding"].guessed(seen.source["encoding"])
    return select("Encoding", encoding, ENCODINGS, description="Do the letters below look right?")


def _formats(reading: Field) -> list[Children]:
    marks = {".": "Point: 1,234.5", ",": "Comma: 1.234,5"}
    decimal = select("Decimal mark", reading["decimal"], marks, placeholder="Guessed")
    field, orders = reading["time_format"], {FORMATS[order]: LABELS[order] for order in LABELS}
    if field.value is None or field.value in orders:
        return [decimal, select("Date format", field, orders | {SOME_PATTERN: "Another…"}, placeholder="Guessed")]
    pattern = text("Date format", field, description="%Y year, %m month, %d day, %H hour, %M minute, %S second")
    return [decimal, pattern, action("Apply", **leads_to("columns"))]


def _events(seen: FilePreview, timezone: str) -> Children:
    if seen.events is None:
        return html.P("They appear here once the file can be read.", className="note")
    times = {"start": "Started", "end": "Completed"} if (seen.events["start"] != seen.events["end"]).any() else {}
    times = times or {"end": "Time"}
    rows = [
        html.Tr(
            [html.Td(event[name], title=event[name], className="name") for name in ("case", "activity")]
            + [html.Td(write_time(event[name], timezone)) for name in times]
        )
        for event in seen.events.to_dict("records")
    ]
    return table(["Case", "Activity", *times.values()], rows, id="understood")


def _rows(seen: FilePreview, labels: dict[str, str]) -> html.Section:
    roles = {column: labels.get(role, ROLE_NAMES[role]) for role, column in seen.roles.items()}
    roles = {column: label for column, label in (roles | column_labels(seen)).items() if column in seen.rows}
    names = [*roles, *(name for name in seen.rows.columns if name not in roles)][:SHOWN_COLUMNS]
    head = [
        html.Th([name, badge(roles[name], "" if roles[name] == "Left out" else "better") if name in roles else None])
        for name in names
    ]
    rows = [
        html.Tr([html.Td(cell[:200]) for cell in cells])
        for cells in seen.rows[names].head(SHOWN_ROWS).itertuples(index=False, name=None)
    ]
    hidden = len(seen.rows.columns) - len(names)
    note = html.Span(f"{hidden} more columns are not shown", className="note") if hidden else None
    return card("The first rows of the file", table(head, rows, id="raw-rows"), controls=note)


@cache
def _zones() -> list[str]:
    return ["UTC", *sorted(zone for zone in available_timezones() if "/" in zone and not zone.startswith("Etc"))]
