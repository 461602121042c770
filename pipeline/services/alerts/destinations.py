"""The places that a digest can go. Their apprise addresses are built here, so none of its options is the user's."""

import re
from typing import Literal
from urllib.parse import SplitResult, parse_qsl, quote, urlencode, urlsplit

from pydantic import BaseModel, Field

from pipeline.core.errors import InputError

Kind = Literal["email", "teams", "slack", "webhook"]
Security = Literal["starttls", "ssl", "insecure"]

KINDS = {"email": "Email", "teams": "Teams", "slack": "Slack", "webhook": "Webhook"}
SERVICES = {"email": "NotifyEmail", "teams": "NotifyWorkflows", "slack": "NotifySlack", "webhook": "NotifyJSON"}
"""The class that apprise must answer with."""
EXAMPLES = {
    "email": "smtp.example.com:587",
    "teams": "https://….logic.azure.com/workflows/…",
    "slack": "https://hooks.slack.com/services/…",
    "webhook": "https://example.com/hook",
}
TEAMS_PARAMETERS = ("api-version", "sp", "sv", "sig")
MAILBOX = re.compile(r"[^@\s<>,;]+@[^@\s<>,;]+")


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
    def title(self) -> str:
        """What a page may show: a webhook's path is its password."""
        return self.to if self.kind == "email" else self.host

    @property
    def most_lines(self) -> int:
        return 15 if self.kind in ("teams", "slack") else 1000

    def link_for(self, project_name: str) -> str:
        """Addresses name a project, and its name may have changed since the destination was added."""
        return self.link and urlsplit(self.link)._replace(query=urlencode({"project": project_name})).geturl()

    @property
    def apprise_url(self) -> str:
        parts = self._parts
        query = parse_qsl(parts.query, keep_blank_values=True)
        match self.kind:
            case "email":
                return self._mail_url()
            case "webhook":
                passed_on = urlencode([(f"-{name}", value) for name, value in query], quote_via=quote)
                return parts._replace(scheme=parts.scheme.replace("http", "json"), query=passed_on).geturl()
            case "teams":
                return parts._replace(query=urlencode([pair for pair in query if pair[0] in TEAMS_PARAMETERS])).geturl()
        return parts._replace(query="").geturl()

    @property
    def misread(self) -> InputError:
        what = "mail server" if self.kind == "email" else f"{KINDS[self.kind]} address"
        return InputError(f"Cannot read this {what}. It should look like {EXAMPLES[self.kind]}")

    @property
    def _parts(self) -> SplitResult:
        try:
            parts = urlsplit(("https://" if self.kind == "email" else "") + self.address.strip())
            is_whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            raise self.misread from None
        if not is_whole or (self.kind == "email" and (parts.path or parts.username)):
            raise self.misread
        return parts._replace(fragment="")

    def _mail_url(self) -> str:
        recipients = re.split(r"[\s,;]+", self.to.strip(" ,;"))
        sender = self.sender.strip() or (self.user if MAILBOX.fullmatch(self.user) else recipients[0])
        for mailbox in (*recipients, sender):
            if not MAILBOX.fullmatch(mailbox):
                raise InputError(f"{mailbox!r} is not an email address. Write it like name@example.com.")
        options = {"smtp": self.host, "mode": self.security, "from": sender, "to": ",".join(recipients)}
        options |= {"format": "text"} | ({"user": self.user, "pass": self.password} if self.user else {})
        scheme = "mailto" if self.security == "insecure" else "mailtos"
        return f"{scheme}://{self._parts.netloc}?{urlencode(options, quote_via=quote)}"
