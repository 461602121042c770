"""Business names for the log's activities, columns and values, and the link to a case in its source system."""

import json

from dash import html

from dashboard.frame.context import AppContext, PageContext
from dashboard.frame.fields import DRAFT, row, text
from dashboard.frame.forms import Form, Say, Submission, handling
from dashboard.frame.page import Page
from dashboard.frame.selection import DATA, Selection
from dashboard.pages.setup.draft import Draft
from dashboard.pages.setup.preview import profile_stored
from dashboard.pages.setup.step import instead_of_result
from dashboard.ui.components import Children, button, card, menu, page_bounds, pager, switch
from dashboard.ui.wording import count_of
from pipeline.analysis.log_profile import MAX_VALUES, LogProfile
from pipeline.core.errors import InputError
from pipeline.services import naming

PATH = "/names"
NAMES, LINK = Form("names", "editor"), Form("case-link", "owner")
ACTIVITIES, COLUMNS, VALUES = "activities", "columns", "values"
PAGE_SIZE = 100


class NamesAddress(Selection, frozen=True):
    values_of: str = ""
    """The column whose values are named, if `tab` says values."""
    saved: bool = False


def names_card(context: PageContext) -> html.Section | None:
    if not context.may("editor"):
        return None
    names = context.names
    tables = (names.activities, names.columns, *names.values.values())
    given = sum(name != named for table in tables for name, named in table.items())
    state = f"{count_of(given, 'name')} given." if given else "Show the log's codes in your own words."
    parts: list[Children] = [html.P(state, className="note")]
    if context.may("owner"):
        example = f"https://erp.example.com/orders/{naming.CASE}"
        link = LINK.field("link", context.case_link)
        field = text("A case's address in the source system", link, placeholder=example, flex="1 1 280px")
        parts += [html.Div([field, LINK.button("Save link")], className="editor"), LINK.answer()]
    edit = button("Edit the names", context.selection.link_to(PATH))
    return card("Business names", *parts, controls=edit, id="business-names")


def layout(app: AppContext, selection: Selection) -> Children:
    context, way_back = app.open(selection, "editor"), selection.link_to(DATA)
    heading = html.Header([html.H1("Business names"), button("Back to Data", way_back)], className="heading")
    if waiting := instead_of_result(job := profile_stored(context), Draft(), way_back):
        return [heading, waiting]
    profile, address = LogProfile.model_validate(job.result["profile"]), NamesAddress.of(context.selection)
    is_saved, address = address.saved, address.model_copy(update={"saved": False})
    with_values = [name for name, column in profile.columns.items() if column.values]
    kinds = {ACTIVITIES: "Activities", COLUMNS: "Columns"} | ({VALUES: "Values"} if with_values else {})
    kind = address.tab if address.tab in kinds else ACTIVITIES
    controls: list[Children] = [switch("Kind", kinds, kind, lambda tab: address.link(tab=tab, page=1))]
    column, stored, known = "", context.names.activities, sorted(profile.activities)
    if kind == COLUMNS:
        stored, known = context.names.columns, list(profile.columns)
    elif kind == VALUES:
        column = address.values_of if address.values_of in with_values else with_values[0]
        stored, known = context.names.values.get(column, {}), sorted(profile.values_of(column))
        links = [(name, address.link(values_of=name, page=1)) for name in with_values]
        controls.append(menu(f"Of {column}", links, name="values-of", chosen=column))
    # A name that is no longer in the log stays listed, so that it can be taken back.
    listed = list(dict.fromkeys([*known, *(name for name, named in stored.items() if name != named)]))

    def field(name: str) -> Children:
        shown = stored[name] if stored.get(name, name) != name else ""
        # The id carries what was shown, so that only what the user changed is saved.
        return text(name, NAMES.field(json.dumps([kind, column, name, shown]), shown), placeholder=name)

    fields = [field(name) for name in listed[slice(*page_bounds(address.page, PAGE_SIZE, len(listed)))]]
    meaning = (
        "Pages, reports and digests use these names at once. Files, the API and the forms that set up a training keep "
        f"the log's own. Of each column, the {MAX_VALUES} commonest values are listed."
    )
    pages = pager(address.page, PAGE_SIZE, len(listed), lambda page: address.link(page=page))
    advice = html.P(
        "Leave a field empty to keep the log's name. Save before you turn to another list.", className="note"
    )
    return [
        heading,
        card("What should they be called?", row(*fields), pages, help=meaning, controls=controls, id="names"),
        html.Footer(
            [
                NAMES.answer(html.P("Saved. Save any further change too.", role="status") if is_saved else advice),
                NAMES.button("Save names", look="primary"),
            ],
            className="onward",
        ),
    ]


def save_names(sent: Submission) -> str:
    job, renaming = profile_stored(sent.context), naming.Renaming({}, {}, {})
    if "profile" not in job.result:
        raise InputError("The log has changed, and is being looked through. Save again in a moment.")
    for field in sent.fields.keys() - {DRAFT}:
        kind, column, name, shown = json.loads(field)
        if sent[field] != shown:
            table = renaming.values.setdefault(column, {}) if kind == VALUES else getattr(renaming, kind)
            table[name] = sent[field]
    naming.rename(sent.app.workspace, sent.context.run, renaming, LogProfile.model_validate(job.result["profile"]))
    return sent.context.selection.link(saved=True, page=sent.context.selection.page)


def save_link(sent: Submission) -> Say:
    naming.set_case_link(sent.app.workspace, sent.context.project, sent["link"])
    return Say("Cases now link to the source system." if sent["link"].strip() else "Cases have no link.")


PAGE = Page(PATH, "Business names", layout, handling({NAMES: save_names, LINK: save_link}), scope="project", under=DATA)
