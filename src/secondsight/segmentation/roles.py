"""Draw each seed's labelled frames and pool from those that may be trained on."""

from pathlib import Path
from typing import Any

from secondsight.data.store import open_parts
from secondsight.runtime.errors import UserError
from secondsight.runtime.files import digest, read_json, write_json


def draw_labelled(
    stores: list[Path], roles: Path, labelled_fraction: float, seed: int, split: Path
) -> None:
    """A seeded part of `train` keeps its labels. The rest joins the unlabelled pool."""
    parts, allowed = open_parts(stores), read_json(roles)

    def rank(place: list[Any]) -> str:
        """By the pixels, so that renaming files changes nothing."""
        return digest(seed, parts[place[0]].items[place[1]]["pixels"])

    candidates = sorted(allowed["labelled"], key=rank)
    labelled = candidates[: max(1, round(labelled_fraction * len(candidates)))]
    taken = {tuple(place) for place in labelled}
    pool = sorted((place for place in allowed["pool"] if tuple(place) not in taken), key=rank)
    if not labelled or (not pool and (labelled_fraction < 1 or "unlabelled" in parts)):
        raise UserError(
            f"No frame is left for the {'pool' if labelled else 'labelled set'}. See "
            f"duplicates.csv in {roles.parent}, labelled_fraction and duplicates.similarity."
        )
    write_json(split, {"labelled": labelled, "pool": pool})
