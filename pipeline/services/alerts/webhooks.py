"""Posting a digest to Teams, Slack or any webhook. Users' text is never read as markup or as a mention."""

from html import escape
from typing import Any
from urllib.parse import urljoin

from pipeline.core.errors import InputError
from pipeline.services.alerts.destinations import Destination


def post(destination: Destination, title: str, body: str, seconds: float) -> None:
    """The address is used as it was given. No redirect is followed."""
    import requests

    if destination.kind == "teams":
        payload = _adaptive_card(title, body, destination.link)
    elif destination.kind == "slack":
        payload = {"text": escape(f"{title}\n{body}", quote=False), "mrkdwn": False, "unfurl_links": False}
    else:
        payload = {"title": title, "message": body}
    with requests.post(destination.url, json=payload, timeout=seconds, allow_redirects=False, stream=True) as answer:
        if not 200 <= answer.status_code < 300:
            raise InputError(f"It answered with the status {answer.status_code}.")


def _adaptive_card(title: str, body: str, link: str) -> dict[str, Any]:
    """Each line is a block, because Teams joins the lines within one. Unlike a TextBlock, a TextRun is no Markdown."""
    runs: list[dict[str, Any]] = [{"text": title, "weight": "Bolder", "size": "Large"}]
    for line in filter(None, body.splitlines()):
        opens = (
            {"selectAction": {"type": "Action.OpenUrl", "url": line}}
            if link and line.startswith(urljoin(link, "."))
            else {}
        )
        runs.append({"text": line} | opens)
    blocks = [{"type": "RichTextBlock", "inlines": [{"type": "TextRun"} | run]} for run in runs]
    card = {"type": "AdaptiveCard", "version": "1.4", "body": blocks, "msteams": {"width": "Full"}}
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
    return {"type": "message", "attachments": [attachment]}
