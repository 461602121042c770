"""The visitor's own API tokens and password, and the way out."""

from dash import html, set_props
from flask import request

from dashboard.access.login import sign_in
from dashboard.access.visitor import Forbidden
from dashboard.frame.context import AppContext
from dashboard.frame.fields import password, select, text
from dashboard.frame.forms import Form, Say, Submission, handling
from dashboard.frame.page import Page
from dashboard.frame.selection import Selection
from dashboard.ui.components import Children, attributes, badge, card, empty_state, table
from dashboard.ui.wording import write_date
from pipeline.core.errors import InputError
from pipeline.workspace.accounts import SHORTEST_PASSWORD, Account

PATH, TOKENS = "/account", "tokens"
FORM, PASSWORD, NEWCOMERS = (Form(name, "viewer") for name in ("account", "password", "newcomers"))
LIFETIMES = {"30": "In 30 days", "90": "In 90 days", "365": "In a year", "never": "Never"}


def layout(app: AppContext, selection: Selection) -> Children:
    account = app.visitor.account
    if not account:
        return empty_state("There is no login here", "The API at /api/v1 needs no token either.")
    leave = html.Form(
        html.Button("Sign out", className="button"), action="/logout", method="post", className="controls"
    )
    heading = [html.H1(account.name, className="clipped"), badge("Administrator") if account.is_admin else None, leave]
    editor = [
        text("New token", FORM.field("label"), placeholder="What it is for", flex=1),
        select("Expires", FORM.field("days", "90"), LIFETIMES, w=130),
        FORM.button("Create", "create", "primary"),
    ]
    description = html.A("the API", href="/api/v1/openapi.json", target="_blank")
    tokens = card(
        "API tokens",
        html.P(["A token lets a program use ", description, " with your roles."], className="note"),
        html.Div(_tokens(app, account), id=TOKENS),
        html.Div(editor, className="editor"),
        FORM.answer(),
    )
    cards = html.Div([tokens, _password(account)], className="with-side")
    return [html.Header(heading, className="heading"), _newcomers(app) if account.is_admin else None, cards]


def change_tokens(sent: Submission) -> Say:
    account, tokens = _account(sent), sent.app.workspace.tokens
    if sent.press != "create":
        tokens.revoke(account, sent.press)
        news: Children = "The token no longer works."
    elif any(token.name == " ".join(sent["label"].split()) for token in tokens.of(account)):
        raise InputError(f"You already have a token for {sent['label']!r}. Choose another name, or revoke that one.")
    else:
        days = int(sent["days"]) if sent["days"] in LIFETIMES.keys() - {"never"} else None
        secret = html.Code(tokens.issue(account, "api", sent["label"], days), className="secret")
        news = [html.P("Copy it now: it cannot be shown again."), secret]
    set_props(TOKENS, {"children": _tokens(sent.app, account)})
    return Say(news)


def change_password(sent: Submission) -> Say:
    account, workspace = _account(sent), sent.app.workspace
    workspace.accounts.check_password(account.name, sent["old"], request.remote_addr or "")
    workspace.accounts.set_password(account, sent["new"])
    workspace.tokens.sign_out_everywhere(account)
    sign_in(workspace, account)
    for name in ("old", "new"):
        set_props(PASSWORD.field(name).control()["id"], {"value": ""})
    return Say("Changed. Your other browsers have been signed out.")


def answer_newcomer(sent: Submission) -> None:
    if not _account(sent).is_admin:
        raise Forbidden("Only an administrator can admit people.")
    verb, _, account_id = sent.press.partition(":")
    accounts = sent.app.workspace.accounts
    newcomer = next((one for one in accounts.waiting() if one.id == account_id), None)
    if newcomer is None:
        raise InputError("This person has already been admitted or turned away. Reload the page.")
    if verb == "admit":
        accounts.admit(newcomer)
    else:
        accounts.remove(newcomer)


def _newcomers(app: AppContext) -> html.Section | None:
    def item(one: Account) -> html.Li:
        asks, name = f"Admit {one.name}? They can then create projects.", attributes(aria_label=f"Admit {one.name}")
        admit = NEWCOMERS.button("Admit", f"admit:{one.id}", asks=asks, **name)
        refuse = NEWCOMERS.remover(f"Turn away {one.name}", f"remove:{one.id}", f"Remove the account of {one.name}?")
        return html.Li([html.Span(one.name, className="what"), admit, refuse])

    items = list(map(item, app.workspace.accounts.waiting()))
    meaning = "They came through single sign-on, and can do nothing until an administrator admits them."
    listing = html.Ul(items, className="items")
    return card("Waiting to be admitted", listing, NEWCOMERS.answer(), help=meaning) if items else None


def _account(sent: Submission) -> Account:
    if not sent.app.visitor.account:
        raise InputError("There is no login here.")
    return sent.app.visitor.account


def _tokens(app: AppContext, account: Account) -> Children:
    rows = [
        html.Tr(
            [
                html.Td(token.name, className="strong"),
                *(
                    html.Td(write_date(time, "UTC") if time else "Never")
                    for time in (token.created_at, token.used_at, token.expires_at)
                ),
                html.Td(
                    FORM.button(
                        "Revoke",
                        token.id,
                        asks=f"Revoke the token “{token.name}”? Programs that use it will be refused.",
                        **attributes(aria_label=f"Revoke {token.name}"),
                    ),
                    className="figure",
                ),
            ]
        )
        for token in app.workspace.tokens.of(account)
    ]
    return table(["For", "Created", "Last used", "Expires", ""], rows) if rows else None


def _password(account: Account) -> html.Section:
    if not account.password_hash:
        return card(
            "Password", html.P("You use single sign-on, so Casecast has no password for you.", className="note")
        )
    return card(
        "Password",
        password("Current password", PASSWORD.field("old"), "current-password"),
        password("New password", PASSWORD.field("new")),
        html.P(f"At least {SHORTEST_PASSWORD} characters.", className="note"),
        html.Div(PASSWORD.button("Change password")),
        PASSWORD.answer(),
    )


PAGE = Page(
    PATH,
    "Account",
    layout,
    handling({FORM: change_tokens, PASSWORD: change_password, NEWCOMERS: answer_newcomer}),
    scope="workspace",
    icon="user",
    needs_login=True,
)
