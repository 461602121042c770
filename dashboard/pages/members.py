"""Who may see and change a project."""

from typing import Any

from dash import html

from dashboard.frame.context import AppContext, PageContext
from dashboard.frame.fields import select
from dashboard.frame.forms import Form, Submission, handling
from dashboard.frame.page import Page
from dashboard.frame.selection import PROJECTS, Selection
from dashboard.ui.components import Children, attributes, badge, card, empty_state, icon, opening
from dashboard.ui.wording import count_of
from pipeline.core.errors import InputError
from pipeline.workspace.members import ROLES, Member

PATH, FORM = "/members", Form("members", "owner")
ADD = "add"
MEANINGS = {
    "viewer": "Sees every forecast and explanation, tries what-ifs, and downloads.",
    "editor": "Also adds events, retrains, handles cases, and saves views and alert rules.",
    "owner": "Also manages members and where digests go, and renames or deletes the project.",
}


def layout(app: AppContext, selection: Selection) -> Children:
    context = app.open(selection)
    if not app.visitor.account:
        return empty_state("There is no login here", "To share projects, create accounts with casecast user add.")
    members, is_owner = app.workspace.members.of(context.project), context.may("owner")
    nobody = html.P("Only administrators can open this project so far.", className="note")
    people = card(
        "People",
        html.Ul([_member(context, member) for member in members], className="items") if members else nobody,
        _editor(context, members)
        if is_owner
        else html.P("An owner can add people and change roles.", className="note"),
        FORM.answer(),
        id="members",
    )
    meanings = [
        html.Div([html.Strong(role.title()), html.P(text, className="note")]) for role, text in MEANINGS.items()
    ]
    roles = card("Roles", *meanings, html.P("The server's administrators own every project.", className="note"))
    changers = sum(member.role != "viewer" for member in members)
    answer = f"This project has {count_of(len(members), 'member')}, of whom {changers or 'none'} can change it."
    return [
        html.Header(html.H1("Members"), className="heading"),
        opening(answer if members else "This project has no members yet."),
        html.Div([people, roles], className="with-side"),
    ]


def change_members(sent: Submission) -> str | None:
    project, workspace = sent.context.project, sent.app.workspace
    role: Any
    seen: Any
    account_id, seen, role = (sent["account"], "", sent["role"]) if sent.press == ADD else sent.press.split(":")
    account = next((one for one in workspace.accounts.everyone() if one.id == account_id), None)
    if account is None:
        raise InputError("This account has been removed." if account_id else "Choose someone to add.")
    workspace.members.set_role(project, account, role or None, seen=[seen or None])
    return PROJECTS if not role and account.id == sent.app.visitor.id else None


def _member(context: PageContext, member: Member) -> html.Li:
    name, is_me = member.account.name, member.account_id == context.app.visitor.id
    who = html.Span([name, html.Span(" (you)", className="note") if is_me else None], className="what")
    if not context.may("owner"):
        return html.Li([icon("user"), who, badge(member.role.title())])
    # A press names the role that was shown, so that a page from before another change cannot undo it.
    shown, project = f"{member.account_id}:{member.role}", context.project.name
    step_down = f"Change your own role in {project}? Only an owner or an administrator can give it back."
    choices = [
        FORM.button(
            role.title(),
            f"{shown}:{role}",
            asks=step_down if is_me and role != member.role else "",
            **attributes(aria_pressed=str(role == member.role).lower()),
        )
        for role in ROLES
    ]
    roles = html.Div(choices, className="switch", role="group", **attributes(aria_label=f"Role of {name}"))
    remove = FORM.remover(f"Remove {name}", f"{shown}:", f"Remove {'yourself' if is_me else name} from {project}?")
    return html.Li([icon("user"), who, roles, remove])


def _editor(context: PageContext, members: list[Member]) -> Children:
    inside = {member.account_id for member in members}
    others = {
        one.id: one.name
        for one in context.app.workspace.accounts.everyone()
        if one.is_admitted and one.id not in inside
    }
    advice = "People are listed once they have an account: from an administrator, or from their first single sign-on."
    parts = [
        select("Add someone", FORM.field("account"), others, searchable=True, placeholder="Name", flex=1),
        select("Role", FORM.field("role", "viewer"), {role: role.title() for role in ROLES}, w=110),
        FORM.button("Add", ADD, "primary", disabled=not others),
    ]
    return html.Div([*parts, html.P(advice, className="note advice")], className="editor")


PAGE = Page(
    PATH, "Members", layout, handling({FORM: change_members}), scope="project", icon="members", needs_login=True
)
