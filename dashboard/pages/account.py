"""The visitor's own API tokens and password, and the way out."""

from typing import Any

from dash import Dash, Output, html, no_update, set_props
from flask import request

from dashboard.access.login import sign_in
from dashboard.frame.context import AppContext
from dashboard.frame.forms import Fields, Form, refusal, submitted
from dashboard.frame.page import Page
from dashboard.frame.selection import Selection
from dashboard.ui.components import Children, attributes, badge, card, empty_state, table
from dashboard.ui.wording import write_date
from pipeline.core.errors import InputError
from pipeline.workspace.accounts import SHORTEST_PASSWORD, Account

PATH, FORM = "/account", Form("account")
TOKENS, TOKEN_NEWS, PASSWORD_NEWS = "tokens", "token-news", "password-news"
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
        FORM.text("label", "New token", placeholder="What it is for", flex=1),
        FORM.select("days", "Expires", LIFETIMES, value="90", w=130),
        FORM.button("Create", "create", "primary"),
    ]
    description = html.A("the API", href="/api/v1/openapi.json", target="_blank")
    tokens = card(
        "API tokens",
        html.P(["A token lets a program use ", description, " with your roles."], className="note"),
        html.Div(_tokens(app, account), id=TOKENS),
        html.Div(editor, className="editor"),
        html.Div(id=TOKEN_NEWS, className="answer"),
    )
    return [html.Header(heading, className="heading"), html.Div([tokens, _password(account)], className="with-side")]


def register(dash: Dash, app: AppContext) -> None:
    @dash.callback(Output(TOKENS, "children"), *FORM.inputs, prevent_initial_call=True)
    def change_account(_clicks: list[int | None], _values: list[Any]) -> Children:
        account = app.visitor.account
        if not account or not (sent := submitted()):
            return no_update
        press, fields = sent
        try:
            news = _act(app, account, press, {name: value or "" for name, value in fields.items()})
        except InputError as error:
            news = refusal(error)
        set_props(PASSWORD_NEWS if press == "password" else TOKEN_NEWS, {"children": news})
        return _tokens(app, account)


def _act(app: AppContext, account: Account, press: str, fields: Fields) -> Children:
    accounts, tokens = app.workspace.accounts, app.workspace.tokens
    if press == "create":
        days = int(fields["days"]) if fields["days"] in LIFETIMES.keys() - {"never"} else None
        secret = html.Code(tokens.issue(account, "api", fields["label"], days), className="secret")
        return html.Div([html.P("Copy it now: it cannot be shown again."), secret], role="status")
    if press == "password":
        accounts.check_password(account.name, fields["old"], request.remote_addr or "")
        accounts.set_password(account, fields["new"])
        tokens.sign_out_everywhere(account)
        sign_in(app.workspace, account)
        return html.P("Changed. Your other browsers have been signed out.", role="status")
    tokens.revoke(account, press.removeprefix("revoke:"))
    return html.P("The token no longer works.", role="status")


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
                    FORM.button("Revoke", f"revoke:{token.id}", **attributes(aria_label=f"Revoke {token.name}")),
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
        FORM.password("old", "Current password", "current-password"),
        FORM.password("new", "New password"),
        html.P(f"At least {SHORTEST_PASSWORD} characters.", className="note"),
        html.Div(FORM.button("Change password", "password")),
        html.Div(id=PASSWORD_NEWS, className="answer"),
    )


PAGE = Page(PATH, "Account", layout, register, scope="workspace", icon="user", needs_login=True)
