"""A webhook receiver and a mail server on the loopback address, which can be taken down and brought back."""

import email
import email.policy
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from pipeline.services.alerts.destinations import Destination
from tests.servers import free_port


class Inbox:
    def __init__(self):
        self.port, self.messages, self.server = free_port(), [], None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        if self.server:
            self.stop()


class Webhook(Inbox):
    status, headers = 200, ()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def destination(self):
        return Destination(kind="webhook", address=f"{self.url}/hook/secret?team=a%20b&rto=900")

    def start(self):
        inbox, self.paths, self.posts = self, [], []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                inbox.paths.append(self.path)
                inbox.posts.append(sent)
                if inbox.status == 200 and "title" in sent:
                    inbox.messages.append((sent["title"], sent["message"]))
                self.send_response(inbox.status)
                for header in inbox.headers:
                    self.send_header(*header)
                self.end_headers()

            def log_message(self, *_):
                pass

        self.server = HTTPServer(("127.0.0.1", self.port), Handler)
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        self.server.shutdown()
        self.server.server_close()
        self.server = None


class Mailbox(Inbox):
    """With TLS it takes mail only after a login."""

    user, password = "casecast", "p&ss %41+/"

    def __init__(self, security="insecure", certificate=None):
        super().__init__()
        self.security, self.certificate, self.envelopes, self.unknown = security, certificate, [], set()

    @property
    def destination(self):
        login = {"user": self.user, "password": self.password} if self.certificate else {}
        address = f"127.0.0.1:{self.port}"
        return Destination(kind="email", address=address, to="team@example.com", security=self.security, **login)

    def of(self, recipient):
        return [message for message, to in zip(self.messages, self.envelopes, strict=True) if recipient in to]

    def start(self):
        options = {}
        if self.certificate:
            self.certificate.configure_cert(context := ssl.create_default_context(ssl.Purpose.CLIENT_AUTH))
            options = {"authenticator": self.check_login, "auth_require_tls": self.security == "starttls"}
            options["tls_context" if self.security == "starttls" else "ssl_context"] = context
        self.server = Controller(self, hostname="127.0.0.1", port=self.port, server_hostname="localhost", **options)
        self.server.start()

    def stop(self):
        self.server.stop()
        self.server = None

    def check_login(self, server, session, envelope, mechanism, given):
        return AuthResult(success=given == (self.user.encode(), self.password.encode()), handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self.certificate and not session.authenticated:
            return "530 Log in first"
        if address in self.unknown:
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.envelopes.append(envelope.rcpt_tos)
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.messages.append((message["Subject"], message.get_body(("plain",)).get_content()))
        return "250 OK"


@pytest.fixture
def webhook():
    with Webhook() as inbox:
        yield inbox


@pytest.fixture
def mailbox():
    with Mailbox() as inbox:
        yield inbox
