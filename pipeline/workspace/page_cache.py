"""Answers that pages have asked for, in Redis or in a folder."""

import hashlib
import logging
import os
import pickle
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from cachelib.serializers import BaseSerializer
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from flask_caching.backends import FileSystemCache, RedisCache

from pipeline.workspace.faults import is_outage

logger = logging.getLogger(__name__)

KEPT_SECONDS, MAX_FILES = 24 * 3600, 2000
TIMEOUT_SECONDS, RETRY_SECONDS = 1, 5
MAX_REDIS_BYTES, MAX_REDIS_SHARE = 256 * 2**20, 0.25
"""The job queue lives in the same Redis, which by default refuses writes when it is full."""
NONCE_BYTES = 12


class PageCache:
    """Holds only what can be computed again, so while Redis is down it acts as an empty cache."""

    def __init__(self, redis_url: str | None, folder: Path, secret: str) -> None:
        self._cache = _Redis(redis_url, _Sealed(secret)) if redis_url else _Folder(folder, _Sealed(secret))
        self._retry_at = 0.0

    def get(self, key: str) -> Any:
        # An entry names its key, so that it cannot be passed off as another project's.
        own_key, value = self._unless_down(self._cache.get, key) or (None, None)
        return value if own_key == key else None

    def set(self, key: str, value: object) -> None:
        self._unless_down(self._cache.set, key, (key, value))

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


class _Sealed(BaseSerializer):
    """AES-GCM, with a key that only the database holds. Whoever can reach the cache can neither read an entry nor
    forge one: bytes that Casecast did not write are a miss, and are never unpickled."""

    def __init__(self, secret: str) -> None:
        self._cipher = AESGCM(hashlib.sha256(f"page cache {secret}".encode()).digest())

    def dumps(self, value: Any, *_: Any, **__: Any) -> bytes:
        nonce = os.urandom(NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, pickle.dumps(value, pickle.HIGHEST_PROTOCOL), None)

    def loads(self, bvalue: Any, *_: Any, **__: Any) -> Any:
        try:
            opened = self._cipher.decrypt(bvalue[:NONCE_BYTES], bvalue[NONCE_BYTES:], None) if bvalue else None
        except (InvalidTag, ValueError):
            return None
        return opened and pickle.loads(opened)

    def dump(self, value: Any, f: IO[bytes], *_: Any, **__: Any) -> None:
        f.write(self.dumps(value))

    def load(self, f: IO[bytes], *_: Any, **__: Any) -> Any:
        return self.loads(f.read())


class _Folder(FileSystemCache):
    def __init__(self, folder: Path, serializer: Any) -> None:
        self.serializer = serializer  # The constructor already stores its count of files.
        super().__init__(str(folder), MAX_FILES, KEPT_SECONDS)


class _Redis(RedisCache):
    """Counts the bytes that it writes, and starts afresh when they pass its budget."""

    PREFIX = "casecast-cache-"

    def __init__(self, url: str, serializer: Any) -> None:
        from redis import from_url

        self._client = from_url(url, socket_timeout=TIMEOUT_SECONDS, socket_connect_timeout=TIMEOUT_SECONDS)
        super().__init__(self._client, key_prefix=self.PREFIX)
        self.serializer = serializer

    def set(self, key: str, value: Any, timeout: Any = None) -> None:
        data, counter = self.serializer.dumps(value) or b"", f"{self.PREFIX}bytes"
        size = len(data) + len(key) + 100  # Redis's own records take about 100 bytes an entry.
        limit = self._client.info("memory").get("maxmemory")
        budget = min(MAX_REDIS_BYTES, MAX_REDIS_SHARE * limit) if limit else MAX_REDIS_BYTES
        if size > budget:
            return
        if self._client.incrby(counter, size) > budget:
            self.clear()
            self._client.incrby(counter, size)
        self._client.set(self.PREFIX + key, data, ex=KEPT_SECONDS)
