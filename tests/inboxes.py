"""A webhook receiver and a mail server on the loopback address, which can be taken down and brought back."""

import email
import email.policy
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from aiosmtpd.controller import Controller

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
    def destination(self):
        return Destination(kind="webhook", address=f"http://127.0.0.1:{self.port}/hook/secret?team=a%20b&rto=900")

    def start(self):
        inbox, self.paths = self, []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                inbox.paths.append(self.path)
                if inbox.status == 200:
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
    @property
    def destination(self):
        return Destination(kind="email", address=f"127.0.0.1:{self.port}", to="team@example.com", security="insecure")

    def start(self):
        self.server = Controller(self, hostname="127.0.0.1", port=self.port, server_hostname="localhost")
        self.server.start()

    def stop(self):
        self.server.stop()
        self.server = None

    async def handle_DATA(self, server, session, envelope):
        assert envelope.rcpt_tos == ["team@example.com"]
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
