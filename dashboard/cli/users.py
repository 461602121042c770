"""Commands that manage accounts, roles and API tokens: casecast user ..."""

import sys
from typing import Annotated, Literal

import typer

from dashboard.cli.options import Location, ProjectArgument
from dashboard.cli.terminal import note, say, say_table

NameArgument = Annotated[str, typer.Argument(metavar="NAME", help="The account.")]


def add(
    name: NameArgument,
    location: Location,
    admin: Annotated[bool, typer.Option("--admin", help="Let it own every project, as the first one does.")] = False,
) -> None:
    """Create an account. Its password is asked for, or read from standard input."""
    accounts = location.open().accounts
    is_first = not accounts.exist()
    account = accounts.add(name, _read_password(), is_admin=admin or is_first)
    say(f"Created {account.name!r}{', an administrator' * account.is_admin}.")
    if is_first:
        note("From now on the dashboard asks for a login.")


def list_accounts(location: Location) -> None:
    """List the accounts with their roles."""
    workspace, rows = location.open(), []
    projects = workspace.projects()
    for account in workspace.accounts.everyone():
        roles = workspace.members.roles(account)
        held = [f"{roles[project.id]} of {project.name}" for project in projects if project.id in roles]
        way_in = "single sign-on" if account.identity else "password"
        states = ["waiting to be admitted"] * (not account.is_admitted) + ["administrator"] * account.is_admin
        rows.append((account.name, way_in, "; ".join(states + held)))
    if rows:
        say_table(rows, ("Account", "Signs in with", "Roles"))
    else:
        say("There are no accounts. Create one with `casecast user add NAME`.")


def admit(name: NameArgument, location: Location) -> None:
    """Let in someone who has come through single sign-on. Making them an administrator or a member does so too."""
    accounts = location.open().accounts
    accounts.admit(account := accounts.named(name))
    say(f"{account.name!r} can sign in.")


def password(name: NameArgument, location: Location) -> None:
    """Set a password, which ends the account's logins and lifts a lock-out."""
    workspace = location.open()
    account = workspace.accounts.named(name)
    workspace.accounts.set_password(account, _read_password())
    workspace.tokens.sign_out_everywhere(account)
    say(f"Changed the password of {account.name!r}.")


def admin(
    name: NameArgument,
    location: Location,
    off: Annotated[bool, typer.Option("--off", help="Make it an ordinary account again.")] = False,
) -> None:
    """Make an account an administrator, who owns every project."""
    accounts = location.open().accounts
    accounts.set_admin(account := accounts.named(name), not off)
    if not off:
        accounts.admit(account)
    say(f"{account.name!r} is {'not ' * off}an administrator.")


def role(
    name: NameArgument,
    project: ProjectArgument,
    role: Annotated[Literal["viewer", "editor", "owner", "none"], typer.Argument()],
    location: Location,
) -> None:
    """Give an account a role in a project, or none."""
    workspace = location.open()
    account, found = workspace.accounts.named(name), workspace.project(project)
    workspace.members.set_role(found, account, None if role == "none" else role)
    if role != "none":
        workspace.accounts.admit(account)
    say(f"The role of {account.name!r} in {found.name!r} is now {role}.")


def remove(
    name: NameArgument,
    location: Location,
    allow_last: Annotated[bool, typer.Option("--allow-last", help="Even if that turns the login off.")] = False,
) -> None:
    """Delete an account with its logins, tokens and roles. Its projects stay."""
    accounts = location.open().accounts
    accounts.remove(account := accounts.named(name), allow_last=allow_last)
    say(f"Removed {account.name!r}.")


def token(
    name: NameArgument,
    location: Location,
    label: Annotated[str, typer.Option(metavar="TEXT", help="What it is for.")] = "Command line",
    days: Annotated[int | None, typer.Option(min=1, max=3650, metavar="N", help="Else until it is revoked.")] = None,
) -> None:
    """Print a new API token. It cannot be shown again."""
    workspace = location.open()
    say(workspace.tokens.issue(workspace.accounts.named(name), "api", label, days))


def tokens(name: NameArgument, location: Location) -> None:
    """List an account's API tokens."""
    workspace = location.open()
    rows = [
        (one.id, one.name, *(f"{time:%Y-%m-%d}" if time else "never" for time in (one.used_at, one.expires_at)))
        for one in workspace.tokens.of(workspace.accounts.named(name))
    ]
    say_table(rows, ("Id", "Label", "Last used", "Expires"))


def revoke(name: NameArgument, token_id: Annotated[str, typer.Argument(metavar="ID")], location: Location) -> None:
    """Revoke an API token, by the id that `tokens` shows."""
    workspace = location.open()
    workspace.tokens.revoke(workspace.accounts.named(name), token_id)
    say("Revoked.")


def _read_password() -> str:
    """It is no option, because other users of a machine can see a command's arguments."""
    if sys.stdin.isatty():
        return typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    return sys.stdin.readline().rstrip("\r\n")


COMMANDS = {"list": list_accounts} | {
    command.__name__: command for command in (add, admit, password, admin, role, remove, token, tokens, revoke)
}
