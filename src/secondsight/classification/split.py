"""A seeded, stratified split in which near-duplicates stay on one side."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from secondsight.data.store import Store
from secondsight.runtime.errors import UserError
from secondsight.runtime.files import digest, read_json, write_json


def split(
    prepared: Path, groups: Path, train_fraction: float, validation: float, seed: int, rows: Path
) -> None:
    """Write the rows to train on and to score: the test images, or a held-out part of the rest."""
    items, found = Store(prepared).items, read_json(groups)
    labels = [item["label"] for item in items]
    # Ordered by their pixels, so that renaming files changes nothing.
    order = sorted(
        range(len(items)), key=lambda at: (digest(seed, items[at]["pixels"]), labels[at])
    )
    if all("part" in item for item in items):
        scored = [row for row in order if items[row]["part"] == "test"]
        shown = {found["copies"][row] for row in scored}
        train = [row for row in order if found["copies"][row] not in shown]
        if names := sorted(items[row]["name"] for row in set(order) - {*train, *scored}):
            print(f"Not trained on, each a near-duplicate of a test image: {', '.join(names)}.")
    else:
        train, scored = divide(labels, found["groups"], order, 1 - train_fraction)
    if validation:
        train, scored = divide(labels, found["groups"], train, validation)
    if len(train) < 2 or not scored:
        raise UserError(
            f"{prepared.stem} has too few different images to train on some and score others."
        )
    if unscored := sorted(set(labels) - {labels[row] for row in scored}):
        print(f"No scored image is of these classes: {', '.join(unscored)}.")
    trained = set(train)
    write_json(
        rows,
        {
            "classes": sorted(set(labels)),
            "train": train,
            "scored": scored,
            "groups": found["groups"],
            "pool": [row for row, copied in enumerate(found["pool"]) if trained.issuperset(copied)],
        },
    )


def divide(
    labels: Sequence[str], groups: Sequence[int], rows: list[int], share: float
) -> tuple[list[int], list[int]]:
    """Hold out the first `share` of each class in whole groups: at least one, and never all."""
    members: dict[int, list[int]] = defaultdict(list)
    for row in rows:
        members[groups[row]].append(row)
    sizes = Counter(labels[row] for row in rows)
    wanted = {label: max(1, round(share * size)) for label, size in sizes.items()}
    taken, held = Counter[str](), set[int]()

    def take(group: list[int], must: bool) -> None:
        counts = Counter(labels[row] for row in group)
        spares = all(taken[label] + count < sizes[label] for label, count in counts.items())
        excess = sum(2 * (taken[label] - wanted[label]) + count for label, count in counts.items())
        if spares and (must or excess < 0):
            taken.update(counts)
            held.update(group)

    for group in members.values():
        take(group, must=False)
    for group in sorted(members.values(), key=len):
        if not any(taken[labels[row]] for row in group):
            take(group, must=True)
    return [row for row in rows if row not in held], [row for row in rows if row in held]
