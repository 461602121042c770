"""Encryption of the secrets that Casecast must be able to read again, such as a mail server's password.

They are Fernet tokens (AES-128-CBC with HMAC-SHA256), and their key is never in the database. It is the operator's
CASECAST_SECRET_KEY, or else one that is generated into the storage, which every machine of a team already shares.
"""

import base64
import hashlib
import json
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet

from pipeline.core.errors import InputError
from pipeline.workspace.integrity import MANIFEST
from pipeline.workspace.settings import Settings
from pipeline.workspace.storage import Storage

KEYS, KEY_FILE = "keys", "key"
"""The generated keys' owner in the storage. Two machines may each generate one at once, so all are tried."""


class Cipher:
    def __init__(self, settings: Settings, storage: Storage) -> None:
        keys = filter(None, (settings.secret_key, settings.former_secret_key))
        digests = [hashlib.sha256(key.encode()).digest() for key in keys]
        self._configured = [Fernet(base64.urlsafe_b64encode(digest)) for digest in digests]
        self._storage = storage

    def encrypt(self, secrets: dict[str, Any]) -> str:
        key, *_ = self._configured or self._generated() or [self._generate()]
        return key.encrypt(json.dumps(secrets).encode()).decode()

    def decrypt(self, token: str) -> dict[str, Any]:
        plain = _decrypted(token, self._configured) or _decrypted(token, self._generated())
        if plain is None:
            raise InputError(
                "The stored secret was encrypted with a key that this server does not have. "
                "Set CASECAST_SECRET_KEY as it was then, or enter the secret again."
            )
        return json.loads(plain)

    def renewed(self, token: str) -> str:
        """Return the token under the operator's present key; unchanged if it is already, or cannot be read."""
        if not self._configured or _decrypted(token, self._configured[:1]):
            return token
        plain = _decrypted(token, self._configured + self._generated())
        return self._configured[0].encrypt(plain).decode() if plain else token

    def _generated(self) -> list[Fernet]:
        keys = []
        for folder in key_folders(self._storage):
            with self._storage.open(KEYS, folder, KEY_FILE) as file:
                keys.append(Fernet(file.read()))
        return keys

    def _generate(self) -> Fernet:
        self._storage.put_stream(KEYS, KEY_FILE, [key := Fernet.generate_key()])
        return Fernet(key)


def key_folders(storage: Storage) -> list[str]:
    """Return those of the generated keys, oldest first. One without its manifest is not finished, and not in use."""
    return [folder for folder in sorted(storage.folders(KEYS)) if MANIFEST in storage.files(KEYS, folder)]


def _decrypted(token: str, keys: list[Fernet]) -> bytes | None:
    try:
        return MultiFernet(keys).decrypt(token) if keys else None
    except InvalidToken:
        return None
