"""The places that a digest can go."""

import re
from typing import Literal, Self
from urllib.parse import SplitResult, urlencode, urljoin, urlsplit

import idna
from pydantic import BaseModel, Field

from pipeline.core.errors import InputError

Kind = Literal["email", "teams", "slack", "webhook"]
Security = Literal["starttls", "ssl", "insecure"]

KINDS = {"email": "Email", "teams": "Teams", "slack": "Slack", "webhook": "Webhook"}
EXAMPLES = {
    "email": "smtp.example.com:587",
    "teams": "https://….environment.api.powerplatform.com/…/workflows/…&sig=…",
    "slack": "https://hooks.slack.com/services/…",
    "webhook": "https://example.com/hook",
}
PATH_PATTERNS = {"email": r"/\?", "teams": r".*/workflows/.*[?&]sig=.+", "slack": r"/(services|triggers|workflows)/.+"}
"""With the query. A link to a Teams or Slack channel would answer with a web page, and so seem to take each digest."""
MAILBOX = re.compile(r"[\w!#$%&'*+/=?^`{|}~-]+(\.[\w!#$%&'*+/=?^`{|}~-]+)*", re.ASCII)
"""What may stand before the @: the dot-atom of RFC 5322."""


class Destination(BaseModel, frozen=True):
    kind: Kind
    address: str = Field(repr=False)
    """The webhook's address, or the mail server with its port."""
    to: str = ""
    """Email addresses, separated by commas."""
    sender: str = ""
    user: str = ""
    password: str = Field(default="", repr=False)
    security: Security = "starttls"
    link: str = ""
    """The Alerts page, for the end of each digest."""

    @property
    def host(self) -> str:
        """The only host that is contacted."""
        return self._parts.hostname or ""

    @property
    def port(self) -> int | None:
        return self._parts.port

    @property
    def url(self) -> str:
        return self._parts.geturl()

    @property
    def recipients(self) -> list[str]:
        """Each can take or refuse a digest by itself. A webhook is one recipient, named by its host."""
        if self.kind != "email":
            return [self.host]
        return list({name.lower(): name for name in re.split(r"[\s,;]+", self.to.strip(" ,;\n"))}.values())

    @property
    def from_address(self) -> str:
        return ascii_address(self.sender.strip() or (self.user if "@" in self.user else self.recipients[0]))

    @property
    def title(self) -> str:
        """What a page may show: a webhook's path is its password."""
        return self.to if self.kind == "email" else self.host

    @property
    def most_lines(self) -> int:
        return 15 if self.kind in ("teams", "slack") else 1000

    def addressed_to(self, to: str) -> Self:
        """Return an email destination with other recipients, if any are given, and the same sender."""
        return self.model_copy(update={"to": to, "sender": self.from_address}) if to and self.kind == "email" else self

    def link_for(self, project_name: str, page: str = "", **query: str) -> str:
        """Addresses name a project, and its name may have changed since the destination was added."""
        return self.link and urljoin(self.link, f"{page}?{urlencode({'project': project_name} | query)}")

    def require_valid(self) -> None:
        parts = self._parts
        if not re.fullmatch(PATH_PATTERNS.get(self.kind, ".*"), f"{parts.path}?{parts.query}"):
            raise self._unreadable
        if self.kind == "email":
            for address in (*self.recipients, self.from_address):
                ascii_address(address)

    @property
    def _unreadable(self) -> InputError:
        what = "mail server" if self.kind == "email" else f"{KINDS[self.kind]} address"
        return InputError(f"Cannot read this {what}. It should look like {EXAMPLES[self.kind]}")

    @property
    def _parts(self) -> SplitResult:
        """Read by the library that sends, because two parsers can find two hosts in one address."""
        from requests import Request

        try:
            prepared = Request(url=("https://" if self.kind == "email" else "") + self.address.strip()).prepare()
            parts = urlsplit(prepared.url or "")
            is_whole = parts.scheme in ("http", "https") and re.fullmatch(r"[\w.:-]+", parts.hostname or "")
        except ValueError:
            raise self._unreadable from None
        if not is_whole or (self.kind == "email" and parts.username):
            raise self._unreadable
        return parts._replace(fragment="")


def ascii_address(address: str) -> str:
    """Return an email address as every mail server takes it: ops@müller.de is ops@xn--mller-kva.de."""
    mailbox, _, domain = address.rpartition("@")
    try:
        if MAILBOX.fullmatch(mailbox):
            return f"{mailbox}@{idna.encode(domain, uts46=True).decode()}"
    except idna.IDNAError:
        pass
    raise InputError(f"Cannot send to {address!r}. Write it like name@example.com, with no accents before the @.")
