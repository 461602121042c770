"""The log of the commands that keep running. It goes to standard error."""

import logging
import traceback
from typing import Any


class WithoutMessages(logging.Formatter):
    """An error's message may quote the user's data, so only its type and its place are written."""

    def format(self, record: logging.LogRecord) -> str:
        record.exc_text = None  # Another handler may have left its own version.
        return super().format(record)

    def formatException(self, ei: Any) -> str:
        return "".join([*traceback.format_tb(ei[2]), ei[0].__name__])


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(WithoutMessages("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(handlers=[handler])
    for package in ("pipeline", "dashboard"):
        logging.getLogger(package).setLevel(logging.INFO)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    # While Redis is down it would write ten tracebacks a second, and the worker says so itself.
    logging.getLogger("huey.consumer").setLevel(logging.CRITICAL)
