"""Sending a digest by SMTP."""

import smtplib
import ssl
from contextlib import suppress
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formataddr, formatdate, make_msgid

from pipeline.core.errors import InputError
from pipeline.services.alerts.destinations import Destination, ascii_address

USUAL_PORTS = {"starttls": 587, "ssl": 465, "insecure": 25}
LONGEST_REPLY = 200
CLOSING = 421
"""After this reply the message goes to nobody, not even to the recipients who were accepted before it."""


def send_mail(destination: Destination, recipients: list[str], title: str, body: str, seconds: float) -> dict[str, str]:
    """Send one message, and return why each recipient who does not have it was refused."""
    addresses, refused = {}, {}
    for recipient in recipients:
        try:
            addresses[recipient] = ascii_address(recipient)
        except InputError as error:  # Version 0.1.0 stored such addresses.
            refused[recipient] = str(error)
    if not addresses:
        return refused
    try:
        replies = _submit(destination, _message(destination, list(addresses.values()), title, body), seconds)
    except smtplib.SMTPRecipientsRefused as error:
        replies = error.recipients
        if any(code == CLOSING for code, _ in replies.values()):
            raise InputError("It closed the connection.") from error
    except smtplib.SMTPAuthenticationError as error:
        raise InputError("It refused the user name or the password.") from error
    except smtplib.SMTPResponseException as error:
        raise InputError(f"It answered {_reply(error.smtp_code, error.smtp_error)}") from error
    except smtplib.SMTPNotSupportedError as error:
        raise InputError(f"{error} Check its port, encryption and login.") from error
    except UnicodeEncodeError as error:
        raise InputError("The user name and the password can only have ASCII characters.") from error
    return refused | {
        recipient: f"It refused {recipient}: {_reply(*replies[address])}"
        for recipient, address in addresses.items()
        if address in replies
    }


def _message(destination: Destination, addresses: list[str], title: str, body: str) -> EmailMessage:
    message, sender = EmailMessage(SMTP.clone(cte_type="7bit")), destination.from_address
    message["From"], message["To"] = formataddr(("Casecast", sender)), ", ".join(addresses)
    message["Subject"], message["Date"] = " ".join(title.split()), formatdate()
    message["Message-ID"], message["Auto-Submitted"] = make_msgid(domain=sender.rpartition("@")[2]), "auto-generated"
    message.set_content(body)
    return message


def _submit(destination: Destination, message: EmailMessage, seconds: float) -> dict[str, tuple[int, bytes]]:
    host, port = destination.host, destination.port or USUAL_PORTS[destination.security]
    if destination.security == "ssl":
        server: smtplib.SMTP = smtplib.SMTP_SSL(host, port, timeout=seconds, context=ssl.create_default_context())
    else:
        server = smtplib.SMTP(host, port, timeout=seconds)
    try:
        if destination.security == "starttls":
            server.starttls(context=ssl.create_default_context())
        if destination.user and destination.password:
            server.login(destination.user, destination.password)
        return server.send_message(message)
    finally:
        with suppress(OSError):  # A message that the server took counts as sent, however it says goodbye.
            server.quit()
        server.close()


def _reply(code: int, text: bytes | str) -> str:
    words = (text.decode(errors="replace") if isinstance(text, bytes) else text).replace("\0", " ").split()
    return f"{code} {' '.join(words)[:LONGEST_REPLY].rstrip('.')}."
