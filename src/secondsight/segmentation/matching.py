"""Find each image's closest look-alike among others, despite shifts, crops and lighting.

One vector an image cannot tell a re-cropped frame from another room of the same kind. So that only
draws up a shortlist, and the score is the mean likeness of patches under the best shift and zoom.
"""

from collections.abc import Iterator, Sequence
from itertools import product

import torch
from torch import Tensor
from torch.nn import functional

from secondsight.networks.backbones import Backbone, Taps, resize
from secondsight.runtime import hardware, heap
from secondsight.runtime.progress import track

_SIZE = (126, 168)
_GRID = (9, 12)
_SHORTLIST = 16
_LEAST_POPULATION = 128


@torch.no_grad()
def best_matches(
    queries: Sequence[Tensor], keys: Sequence[Tensor], backbone: str
) -> list[tuple[float, int]]:
    """For each query image (H, W, 3), its best similarity and that key. Only the keys are held."""
    network = Backbone(Taps(backbone, _SIZE)).freeze()
    population = [*keys, *queries[: max(0, _LEAST_POPULATION - len(keys))]]
    like = next(network.parameters())
    key_patches = like.new_empty(len(population), _GRID[0] * _GRID[1], network.channels[-2])
    key_vectors = like.new_empty(len(population), network.channels[-1])
    for row, description in enumerate(_describe(network, population, "describe scored frames")):
        key_patches[row], key_vectors[row] = description
    # The mean at each position is taken out: what all of a set's images share proves nothing.
    centres = [sum(row.float() for row in part) / len(part) for part in (key_patches, key_vectors)]

    def centred(description: tuple[Tensor, Tensor]) -> list[Tensor]:
        return [
            functional.normalize(part - centre, dim=-1).to(part.dtype)
            for part, centre in zip(description, centres, strict=True)
        ]

    key_vectors = key_vectors[: len(keys)]
    for row in range(len(keys)):
        key_patches[row], key_vectors[row] = centred((key_patches[row], key_vectors[row]))
    alignments, found = _alignments().to(key_patches), []
    for patches, vector in map(centred, _describe(network, queries, "look for duplicates")):
        shortlist = (key_vectors @ vector).topk(min(_SHORTLIST, len(keys))).indices
        likeness = (key_patches[shortlist] @ patches.T).flatten(1)
        similarity, place = (likeness @ alignments.T).amax(1).max(0)
        found.append((similarity.item(), int(shortlist[place])))
    return found


def _describe(
    network: Backbone, images: Sequence[Tensor], label: str
) -> Iterator[tuple[Tensor, Tensor]]:
    """Patches of a middle layer, which tell one room from the next, and the last layer's mean."""
    for start in heap.trim_between(track(range(0, len(images), 8), label, unit="batch")):
        batch = torch.stack(list(images[start : start + 8])).permute(0, 3, 1, 2)
        batch = functional.interpolate(batch, _SIZE, mode="bilinear", antialias=True)
        *_, middle, last = network(batch.to(hardware.device()))
        yield from zip(resize(middle, _GRID).flatten(2).mT, last.mean((2, 3)), strict=True)


def _alignments() -> Tensor:
    """A row for each shift and zoom, which averages the pairs of patches that it matches up."""
    moves = []
    for zoom in 1, 0.9, 0.8, 0.7:
        reach = 1.1 - zoom
        shifts = torch.linspace(-reach, reach, (int(reach * _GRID[1]) + 2) | 1).tolist()
        moves += [[[zoom, 0, x], [0, zoom, y]] for x, y in product(shifts, shifts)]
    grid = functional.affine_grid(torch.tensor(moves), [len(moves), 1, *_GRID], align_corners=False)
    patches = torch.eye(_GRID[0] * _GRID[1]).view(1, -1, *_GRID).expand(len(moves), -1, -1, -1)
    pairs = functional.grid_sample(patches, grid, "nearest", align_corners=False).flatten(2)
    both_ways = torch.cat([pairs, pairs.mT]).flatten(1)
    return both_ways / both_ways.sum(1, keepdim=True)
