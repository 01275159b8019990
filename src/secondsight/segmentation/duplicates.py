"""Keep look-alikes of the scored frames out of training, and list what went and why."""

from pathlib import Path

from secondsight.io.csvfile import write_csv
from secondsight.runtime.files import write_json
from secondsight.segmentation.frames import Library, Place
from secondsight.segmentation.matching import best_matches
from secondsight.segmentation.roles import hold_out
from secondsight.settings.segmentation import Duplicates

_COPY = 0.75
"""Labels are dear, so a labelled frame goes only if it is this close: a copy, not a look-alike."""


def assign_roles(
    stores: list[Path],
    duplicates: Duplicates,
    validation: float,
    pool_from_train: bool,
    roles: Path,
    removed: Path,
) -> None:
    library = Library(stores)
    places = {
        part: [(part, row) for row in range(len(each))] for part, each in library.stores.items()
    }
    held = [("train", row) for row in hold_out(library.stores["train"], validation)]
    guarded = held + places.get("test", [])
    train = sorted(set(places["train"]) - set(held))
    candidates = train + places.get("unlabelled", [])

    def fact(place: Place, key: str) -> str | None:
        return library.stores[place[0]].items[place[1]].get(key)

    held_scenes = {fact(place, "scene") for place in held} - {None}
    gone: dict[Place, tuple[Place, float, str]] = {}
    if guarded:
        queries, keys = library.rows("rgb", candidates), library.rows("rgb", guarded)
        found = best_matches(queries, keys, duplicates.backbone)
        for place, (similarity, match) in zip(candidates, found, strict=True):
            if similarity >= max(_COPY, duplicates.similarity):
                gone[place] = guarded[match], similarity, "copy"
            elif similarity >= duplicates.similarity and (pool_from_train or place[0] != "train"):
                gone[place] = guarded[match], similarity, "near-duplicate"
            elif fact(place, "scene") in held_scenes:
                gone[place] = guarded[match], similarity, "validation scene"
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
