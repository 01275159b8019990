"""A seeded, stratified split in which identical images stay on one side."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from secondsight.data.store import Store
from secondsight.runtime.errors import UserError
from secondsight.runtime.files import digest, write_json


def split(prepared: Path, train_fraction: float, validation: float, seed: int, rows: Path) -> None:
    """Write the rows to train on and to score: the test images, or a held-out part of the rest."""
    items = Store(prepared).items
    # Ordered by their pixels, so that renaming files changes nothing.
    order = sorted(
        range(len(items)), key=lambda row: (digest(seed, items[row]["pixels"]), items[row]["label"])
    )
    if all("part" in item for item in items):
        scored = [row for row in order if items[row]["part"] == "test"]
        shown = {items[row]["pixels"] for row in scored}
        train = [row for row in order if items[row]["pixels"] not in shown]
    else:
        train, scored = divide(items, order, 1 - train_fraction)
    if validation:
        train, scored = divide(items, train, validation)
    if len(train) < 2 or not scored:
        raise UserError(
            f"{prepared.stem} has too few different images to train on some and score others."
        )
    classes = sorted({item["label"] for item in items})
    write_json(rows, {"classes": classes, "train": train, "scored": scored})


def divide(
    items: list[dict[str, Any]], rows: list[int], share: float
) -> tuple[list[int], list[int]]:
    """Hold out the first `share` of each class: at least one image, and never all of them."""
    copies: dict[str, list[int]] = defaultdict(list)
    for row in rows:
        copies[items[row]["pixels"]].append(row)
    by_class: dict[str, list[list[int]]] = defaultdict(list)
    for group in copies.values():
        by_class[items[group[0]]["label"]].append(group)
    held: set[int] = set()
    for groups in by_class.values():
        room = max(1, round(share * sum(map(len, groups))))
        for group in groups[:-1]:
            if len(group) <= room:
                held.update(group)
                room -= len(group)
    return [row for row in rows if row not in held], [row for row in rows if row in held]
