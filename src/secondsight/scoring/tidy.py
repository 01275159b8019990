"""The tidy table of results on disk: a CSV file that `pandas.read_csv` opens."""

from itertools import chain
from pathlib import Path

import pandas as pd

from secondsight.io.csvfile import write_csv

_COLUMNS = ["run", "seed", "image", "group", "class", "predicted", "count"]
_NAMES = ["run", "image", "group", "class", "predicted"]


def write_scores(path: Path, tables: list[pd.DataFrame]) -> None:
    table = pd.concat(tables) if tables else pd.DataFrame(columns=_COLUMNS)
    cells = table.astype(object).where(table.notna(), None)
    write_csv(path, chain([table.columns], cells.itertuples(index=False)))


def read_scores(path: Path | str) -> pd.DataFrame:
    """Unlike a bare `read_csv`, this keeps names such as `007`, `NA` and `-20` as they are."""
    table = pd.read_csv(path, dtype=dict.fromkeys(_NAMES, str), keep_default_na=False, na_values="")
    table = table.astype(dict.fromkeys(_NAMES, "category"))
    return table.assign(**{key: table[key].cat.rename_categories(_as_written) for key in _NAMES})


def _as_written(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running it."""
    return cell[1:] if cell.startswith(("'=", "'+", "'-", "'@", "'\t", "'\r")) else cell
