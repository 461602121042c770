"""python -m benchmarks.speed [PART]...  Run it with nothing else on the machine."""

from enum import StrEnum
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from benchmarks.speed import features, pages, reading, scale, sharing, training


class Part(StrEnum):
    SCALE = "scale"
    HUGE = "huge"
    PAGES = "pages"
    LSTM = "lstm"
    TRAINING = "training"
    SHARING = "sharing"
    FEATURES = "features"
    SHAPES = "shapes"
    UNIQUE = "unique"


def main(
    parts: Annotated[list[Part] | None, typer.Argument(help="All of them unless given.")] = None,
    running: Annotated[int, typer.Option(help="In the largest log, which has a hundred events for each.")] = 100_000,
    patience: Annotated[
        float | None, typer.Option(help="Stop the recipe at this multiple of our time, for a quicker lower bound.")
    ] = None,
) -> None:
    with TemporaryDirectory() as scratch:
        project = cache(lambda divisor: scale.Project.of(running // divisor, Path(scratch)))
        for part in parts or Part:
            match part:
                case Part.TRAINING:
                    training.run(Path(scratch), patience)
                case Part.SHARING:
                    sharing.run(Path(scratch))
                case Part.FEATURES:
                    features.run(Path(scratch))
                case Part.SHAPES:
                    reading.run_shapes(Path(scratch))
                case Part.UNIQUE:
                    reading.run_unique_values(Path(scratch))
                case Part.SCALE:
                    scale.run(project(10), project(1), patience)
                case Part.HUGE:
                    scale.run_huge(project(1), Path(scratch))
                case Part.PAGES:
                    pages.run(project(1).workspace)
                case Part.LSTM:
                    scale.run_lstm(project(1))


if __name__ == "__main__":
    typer.run(main)
