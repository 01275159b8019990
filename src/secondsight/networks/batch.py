"""What a segmentation network reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor


@dataclass
class Batch:
    """Maps (B, C, H, W) of the same views, each at its own resolution."""

    rgb: Tensor
    sensor: Tensor | None = None
    """As `Sensor.encode` gives it."""
    features: Tensor | None = None
    sensor_features: Tensor | None = None
    target: Tensor | None = None
    lattice: tuple[int, int] | None = None
    """The light head then computes only every `LATTICE`-th pixel, from this row and column."""

    @classmethod
    def join(cls, parts: Sequence["Batch"]) -> "Batch":
        # Joined with the channels last, as the maps are kept and as the networks want them.
        joined = {
            name: torch.cat([getattr(part, name).permute(0, 2, 3, 1) for part in parts])
            for name in parts[0].maps()
        }
        return parts[0]._with({name: maps.permute(0, 3, 1, 2) for name, maps in joined.items()})

    def maps(self) -> dict[str, Tensor]:
        return {name: maps for name, maps in vars(self).items() if isinstance(maps, Tensor)}

    def each(self, change: Callable[[Tensor], Tensor]) -> "Batch":
        return self._with({name: change(maps) for name, maps in self.maps().items()})

    def _with(self, maps: dict) -> "Batch":
        return replace(self, **maps)
