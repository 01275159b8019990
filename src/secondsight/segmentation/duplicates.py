"""Decide which frames are scored, keep their near-duplicates out of training, and list those."""

from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from secondsight.data.duplicates.matching import Kind, find_matches
from secondsight.data.duplicates.thumbnails import shrink
from secondsight.data.groups import independent_units
from secondsight.data.store import open_parts
from secondsight.io.csvfile import write_csv
from secondsight.runtime.errors import UserError
from secondsight.runtime.files import write_json
from secondsight.segmentation.holdout import hold_out
from secondsight.settings.duplicates import Duplicates


class Removal(NamedTuple):
    match: int
    similarity: float
    reason: str


def assign_roles(
    stores: list[Path],
    duplicates: Duplicates,
    validation: float,
    holdout: float,
    pool_from_train: bool,
    roles: Path,
    removed: Path,
) -> None:
    """Score `validation` of the training frames, or else the test part, or else `holdout` of them.

    What may be trained on depends on a test frame only if it has a near-duplicate there.
    """
    parts = open_parts(stores)
    places = [(part, row) for part, store in parts.items() for row in range(len(store))]
    items = [parts[part].items[row] for part, row in places]
    thumbnails = shrink(chain.from_iterable(store.array("rgb") for store in parts.values()))
    given = np.array([item.get("group") for item in items], object)
    train, unlabelled, test = (
        np.flatnonzero([part == name for part, _ in places])
        for name in ("train", "unlabelled", "test")
    )

    held = train[:0]
    if validation or (holdout and not len(test)):
        pooled = set(given[unlabelled])
        held = train[hold_out(thumbnails[train], given[train], pooled, validation or holdout)]
        if not len(held):
            raise UserError(
                "The labelled frames are copies of one, so none can be held out. Add others, "
                f"or set {'validation' if validation else 'segmentation.holdout'} to 0."
            )
        print(f"{len(held)} of {len(train)} labelled frames are held out to be scored.")
    scored, train = held if len(held) else test, np.setdiff1d(train, held)
    candidates = np.concatenate([train, unlabelled])

    gone = _near_duplicates(thumbnails, items, candidates, np.concatenate([held, test]), duplicates)
    kept_groups = set(given[train])
    held_groups = {given[at]: at for at in held if given[at] not in {None, *kept_groups}}
    for at in unlabelled.tolist():
        if given[at] in held_groups:
            gone.setdefault(at, Removal(held_groups[given[at]], 0, "held-out group"))
    _tell_of_labelled(items, {at: gone[at] for at in train.tolist() if at in gone})
    labelled = [at for at in train.tolist() if at not in gone or gone[at].reason != "copy"]
    if not pool_from_train:
        gone = {at: gone[at] for at in sorted(gone.keys() - set(labelled))}

    write_json(
        roles,
        {
            "scored": [places[at] for at in scored],
            "groups": independent_units(
                thumbnails[scored].permute(0, 2, 3, 1).numpy(), given[scored].tolist()
            ),
            "labelled": [places[at] for at in labelled],
            "pool": [places[at] for at in candidates if at not in gone],
            "removed": [[places[at], places[match], *why] for at, (match, *why) in gone.items()],
        },
    )
    rows = [
        [places[at][0], items[at]["name"], places[match][0], items[match]["name"], *why]
        for at, (match, *why) in gone.items()
    ]
    write_csv(removed, [["part", "frame", "match_part", "match", "similarity", "reason"], *rows])
    if gone:
        print(f"{len(gone)} of {len(candidates)} frames are near scored ones: see duplicates.csv.")


def _near_duplicates(
    thumbnails: Tensor,
    items: list[dict[str, Any]],
    candidates: np.ndarray,
    guarded: np.ndarray,
    duplicates: Duplicates,
) -> dict[int, Removal]:
    matches = find_matches(thumbnails, candidates, guarded, similarity=duplicates.similarity)
    closest = matches[matches.kind >= Kind.NEAR_DUPLICATE].drop_duplicates("query")
    found = {
        at: Removal(match, round(similarity, 3), "copy" if kind == Kind.COPY else "near-duplicate")
        for at, match, kind, similarity in closest.itertuples(index=False)
    }
    # A blank frame has nothing to align, but is still its own copy.
    guarded_pixels = {items[at]["pixels"]: at for at in guarded.tolist()}
    for at in candidates.tolist():
        if items[at]["pixels"] in guarded_pixels:
            found[at] = Removal(guarded_pixels[items[at]["pixels"]], 1, "copy")
    return dict(sorted(found.items()))


def _tell_of_labelled(items: list[dict[str, Any]], found: dict[int, Removal]) -> None:
    for reason, fate in ("copy", "Not trained on"), ("near-duplicate", "Still trained on"):
        names = [
            f"{items[at]['name']} (of {items[removal.match]['name']})"
            for at, removal in found.items()
            if removal.reason == reason
        ]
        if names:
            print(f"{fate}, each a labelled {reason} of a scored frame: {', '.join(names)}.")
