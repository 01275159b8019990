"""List each rule's time and memory, from the benchmarks that a run left in `logs/<preset>`.

Run it in the project's folder: `python -m benchmarks.rules PRESET`.
"""

import sys
from pathlib import Path

import pandas as pd


def main(preset: str) -> None:
    logs = Path("logs", preset)
    jobs = pd.concat(
        pd.read_table(path, na_values="-").assign(rule=Path(path.relative_to(logs).parts[0]).stem)
        for path in logs.rglob("*.tsv")
    )
    rules = jobs.groupby("rule").agg(
        jobs=("s", "size"), seconds=("s", "sum"), most_mb=("max_rss", "max")
    )
    print(rules.sort_values("seconds", ascending=False).round().to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
