"""Results as Markdown."""

import pandas as pd


def show(title: str, table: pd.DataFrame, digits: int = 3) -> None:
    def line(cells: list[object]) -> str:
        return (
            "| " + " | ".join(f"{cell:.{digits}g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |"
        )

    rows = [list(table), ["---"] * table.shape[1], *table.to_numpy(object).tolist()]
    print(f"### {title}\n", *map(line, rows), "", sep="\n", flush=True)
