"""A table's rows in batches that can be gone through again, though only one is in memory at a time."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import pandas as pd


class Batches:
    """A file's start depends on all its rows: whether it needs a byte order mark, say. So they wait on disk."""

    def __init__(self, frames: Iterable[pd.DataFrame]) -> None:
        self._frames, self.rows = frames, 0
        self._files: list[Path] = []

    def __enter__(self) -> Self:
        frames = iter(self._frames)
        self._first = next(frames)
        self.rows = len(self._first)
        with ExitStack() as stack:
            for frame in frames:
                folder = (
                    self._files[0].parent
                    if self._files
                    else stack.enter_context(TemporaryDirectory(prefix="casecast-"))
                )
                self._files.append(Path(folder, str(len(self._files))))
                frame.set_axis(map(str, range(frame.shape[1])), axis=1).to_feather(self._files[-1])
                self.rows += len(frame)
            self._clean_up = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._clean_up.close()

    def __len__(self) -> int:
        return 1 + len(self._files)

    def __iter__(self) -> Iterator[pd.DataFrame]:
        yield self._first
        for file in self._files:
            yield pd.read_feather(file).set_axis(self._first.columns, axis=1)
