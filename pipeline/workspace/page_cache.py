"""Answers that pages have asked for, in Redis or in a folder."""

import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from flask_caching.backends import FileSystemCache, RedisCache

from pipeline.workspace.outages import is_outage

logger = logging.getLogger(__name__)

KEPT_SECONDS, MAX_FILES = 24 * 3600, 2000
TIMEOUT_SECONDS, RETRY_SECONDS = 1, 5


class PageCache:
    """Holds only what can be computed again, so while Redis is down it acts as an empty cache."""

    def __init__(self, redis_url: str | None, folder: Path) -> None:
        if redis_url:
            from redis import from_url

            client = from_url(redis_url, socket_timeout=TIMEOUT_SECONDS, socket_connect_timeout=TIMEOUT_SECONDS)
            self._cache: Any = RedisCache(client, default_timeout=KEPT_SECONDS, key_prefix="casecast-cache-")
        else:
            self._cache = FileSystemCache(str(folder), MAX_FILES, KEPT_SECONDS)
        self._retry_at = 0.0

    def get(self, key: str) -> Any:
        return self._unless_down(self._cache.get, key)

    def set(self, key: str, value: object) -> None:
        self._unless_down(self._cache.set, key, value)

    def delete(self, key: str) -> None:
        self._unless_down(self._cache.delete, key)

    def clear(self) -> None:
        self._unless_down(self._cache.clear)

    def _unless_down(self, operation: Callable[..., Any], *arguments: object) -> Any:
        # A page asks a dozen times, and a silent server would keep it waiting for each.
        if time.monotonic() < self._retry_at:
            return None
        try:
            return operation(*arguments)
        except Exception as error:
            if not is_outage(error):
                raise
            logger.warning("The page cache is down (%s)", type(error).__name__)
            self._retry_at = time.monotonic() + RETRY_SECONDS
            return None
