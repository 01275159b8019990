"""What the sensor bought, shown without labels: sample frames, and the frames to label next."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from secondsight.data.store import Store
from secondsight.io.csvfile import write_csv
from secondsight.io.images import IGNORE, resize_plane
from secondsight.models.segmenter import Segmenter, to_classes
from secondsight.networks.sensor import picture
from secondsight.runtime.files import read_json
from secondsight.segmentation.frames import Frames, Parts, Place

_EXAMPLES, _DISPUTED, _RANKED = 3, 6, 200


def review(
    stores: list[Path],
    features: list[Path],
    sensor_features: list[Path],
    roles: Path,
    split: Path,
    models: list[Path],
    smoothing: int,
    samples: Path,
    to_label: Path,
    pseudo_labels: Path | None = None,
) -> None:
    """`models` holds the last RGB model and, if there is one, the last with the sensor."""
    parts, places = Parts(stores, features, sensor_features), read_json(roles) | read_json(split)
    heads = [Segmenter.load_head(path, smoothing) for path in models]
    pool, scored = places["pool"], places["scored"]
    compared = pool or scored or places["labelled"]
    disagreement, doubt = compare(parts, compared, heads)
    ranking = worth_labelling(doubt, looks(parts, pool)) if pool else []
    rows = [
        (rank, pool[row][0], parts.item(pool[row])["name"], round(score, 4))
        for rank, (row, score) in enumerate(ranking, 1)
    ]
    write_csv(to_label, [("rank", "part", "frame", "score"), *rows])

    # The examples are the first frames and evenly spaced ones: none is picked for its looks.
    shown = {"pool": pool[:_EXAMPLES], "scored": scored[:: len(scored) // _EXAMPLES + 1]}
    if not pool and not scored:
        shown["labelled"] = places["labelled"][:_EXAMPLES]
    if len(heads) > 1:
        most = disagreement.argsort(descending=True, stable=True)[:_DISPUTED]
        shown["disputed"] = [compared[row] for row in most.tolist()]
    chosen = [place for group in shown.values() for place in group]
    arrays = _pictures(parts, chosen, heads) | {
        "names": np.array([parts.item(place)["name"] for place in chosen]),
        "roles": np.array([role for role, group in shown.items() for _ in group]),
        "classes": np.array(heads[0].spec.classes),
    }
    if pseudo_labels:
        arrays["pseudo_label"] = np.full_like(arrays["rgb_prediction"], IGNORE)
        for at, sparse in enumerate(Store(pseudo_labels).array("labels")[: len(shown["pool"])]):
            classes, weights = sparse[:, 0]
            kept = np.where(weights, classes, IGNORE)
            arrays["pseudo_label"][at] = resize_plane(kept, heads[0].spec.size)
    with samples.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


def compare(parts: Parts, places: list[Place], heads: list[Segmenter]) -> tuple[Tensor, Tensor]:
    """For each frame, how far the models disagree, and the doubt in their mean prediction.

    Each class counts by its size over all frames, as in mIoU, so a person weighs as much as a road.
    """
    differences, doubts, sizes = torch.zeros(3, len(places), len(heads[0].spec.classes))
    streams = [Frames(parts, places, head.spec).predictions(head, "compare") for head in heads]
    for row, outputs in enumerate(zip(*streams, strict=True)):
        first, last = (outputs[at][:, ::2, ::2] for at in (0, -1))
        mean = (first + last) / 2
        differences[row] = (first - last).abs().mean((1, 2))
        doubts[row], sizes[row] = (mean * (1 - mean)).mean((1, 2)), mean.mean((1, 2))
    weights = 1 / (sizes.mean(0) + 1e-4) / sizes.shape[1]
    return differences @ weights, doubts @ weights


def worth_labelling(doubt: Tensor, looks: Tensor) -> list[tuple[int, float]]:
    """Rows and scores. A frame's doubt counts less once a frame like it has been chosen."""
    scores, ranking = doubt.clone(), []
    for _ in range(min(_RANKED, len(doubt))):
        score, row = scores.max(0)
        ranking.append((int(row), float(score)))
        scores = scores.minimum(doubt * (1 - looks @ looks[row]).clamp_min(0))
        scores[row] = -1
    return ranking


def looks(parts: Parts, places: list[Place]) -> Tensor:
    """A unit vector a frame, without what all of them share."""
    vectors = parts.descriptions(places)
    return functional.normalize(vectors - vectors.mean(0))


def _pictures(parts: Parts, places: list[Place], heads: list[Segmenter]) -> dict[str, np.ndarray]:
    size = heads[0].spec.size
    found = {"rgb": np.stack([parts.row("rgb", place).numpy() for place in places])}
    found["sensor"], found["truth"] = (
        np.zeros_like(found["rgb"]),
        np.full((len(places), *size), IGNORE, np.uint8),
    )
    for at, place in enumerate(places):
        if parts.item(place)["has_sensor"]:
            readings = parts.row("sensor", place).permute(2, 0, 1)[None]
            found["sensor"][at] = picture(readings)[0].permute(1, 2, 0).byte()
        if "labels" in parts.stores[place[0]]:
            found["truth"][at] = parts.row("labels", place)
    if not any(parts.item(place)["has_sensor"] for place in places):
        del found["sensor"]
    for head in heads:
        outputs = Frames(parts, places, head.spec).predictions(head, "examples")
        masks = [to_classes(output, size).cpu().numpy() for output in outputs]
        found[f"{head.spec.arm}_prediction"] = np.stack(masks)
    return found
