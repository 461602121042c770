"""The huey queues that tell workers which job to look at."""

import json
from pathlib import Path

from huey import Huey, RedisHuey, SqliteHuey
from huey.registry import Message
from huey.serializer import Serializer


class JsonSerializer(Serializer):
    """Unlike huey's pickles, this lets nobody who can write to the queue run code."""

    def _serialize(self, data: Message) -> bytes:
        return json.dumps(data).encode()

    def _deserialize(self, data: bytes) -> Message:
        return Message(*json.loads(data))


def open_queue(name: str, redis_url: str | None, folder: Path) -> Huey:
    if redis_url:
        return RedisHuey(name, url=redis_url, results=False, serializer=JsonSerializer())
    return SqliteHuey(name, filename=str(folder / "queue.db"), timeout=30, results=False, serializer=JsonSerializer())
