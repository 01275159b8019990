"""Keep look-alikes of the scored frames out of training, and list what went and why."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from secondsight import hardware
from secondsight.csvfile import write_csv
from secondsight.datasets.store import open_parts
from secondsight.files import write_json
from secondsight.networks.backbones import Backbone, Taps
from secondsight.progress import track
from secondsight.segmentation.frames import Library, Place
from secondsight.segmentation.roles import hold_out
from secondsight.settings import Duplicates

_SIZE = (126, 168)
_COPY = 0.97
"""Labels are dear, so a labelled frame goes only if it is this close: a copy, not a look-alike."""


def assign_roles(
    stores: list[Path],
    duplicates: Duplicates,
    validation: float,
    pool_from_train: bool,
    roles: Path,
    removed: Path,
) -> None:
    parts = open_parts(stores)
    places = {part: [(part, row) for row in range(len(store))] for part, store in parts.items()}
    held = [("train", row) for row in hold_out(parts["train"], validation)]
    guarded = held + places.get("test", [])
    train = sorted(set(places["train"]) - set(held))
    candidates = train + places.get("unlabelled", [])

    def fact(place: Place, key: str) -> str | None:
        return parts[place[0]].items[place[1]].get(key)

    held_scenes = {fact(place, "scene"): place for place in held if fact(place, "scene")}
    gone: dict[Place, tuple[Place, float, str]] = {}
    if guarded:
        images = Library(stores).rows("rgb", candidates + guarded)
        vectors = describe(images, duplicates.backbone)
        found = nearest(vectors[: len(candidates)], vectors[len(candidates) :])
        for place, similarity, match in zip(candidates, *found, strict=True):
            if similarity >= _COPY:
                gone[place] = guarded[match], similarity, "copy"
            elif similarity >= duplicates.similarity and (pool_from_train or place[0] != "train"):
                gone[place] = guarded[match], similarity, "near-duplicate"
            elif (scene := fact(place, "scene")) in held_scenes:
                gone[place] = guarded[match], similarity, f"validation scene {scene}"
    write_json(
        roles,
        {
            "scored": held or guarded,
            "labelled": [place for place in train if place not in gone or gone[place][2] != "copy"],
            "pool": [place for place in candidates if place not in gone],
            "removed": [[place, *why] for place, why in gone.items()],
        },
    )
    rows = [
        [place[0], fact(place, "name"), match[0], fact(match, "name"), round(similarity, 3), reason]
        for place, (match, similarity, reason) in gone.items()
    ]
    write_csv(removed, [["part", "frame", "match_part", "match", "similarity", "reason"], *rows])
    print(f"{len(gone)} of {len(candidates)} frames are kept out of the pool.")


@torch.no_grad()
def describe(images: list[Tensor], backbone: str) -> Tensor:
    """Unit vectors, less their mean: what all of a data set's images share counts for nothing."""
    network = Backbone(Taps(backbone, _SIZE, (-1,))).freeze()
    vectors = []
    for start in track(range(0, len(images), 8), "look for duplicates", unit="batch"):
        batch = torch.stack(images[start : start + 8]).permute(0, 3, 1, 2)
        batch = functional.interpolate(batch, _SIZE, mode="bilinear", antialias=True)
        vectors.append(network(batch.to(hardware.device()))[0].float().mean((2, 3)).cpu())
    joined = torch.cat(vectors)
    return functional.normalize(joined - joined.mean(0))


def nearest(queries: Tensor, keys: Tensor) -> tuple[list[float], list[int]]:
    """Each query's best cosine and its key, a block of queries at a time."""
    best = [(block @ keys.T).max(1) for block in queries.split(1024)]
    return torch.cat([each.values for each in best]).tolist(), torch.cat(
        [each.indices for each in best]
    ).tolist()
