"""Let the sensor correct the RGB teacher, with no label for the sensor (co-training).

Beside the teacher, three views of a pool frame see the sensor alone:
- `borrowed`: the teacher itself, shown the sensor's picture in place of the photograph;
- `linear`: a linear head on that picture's features;
- `raw`: a small network on the readings.
The last two learn from the teacher, and judge only frames that they did not learn from.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from secondsight.models.segmenter import Segmenter, shrink_readings
from secondsight.networks.backbones import resize
from secondsight.networks.batch import Batch
from secondsight.networks.sensor import picture
from secondsight.networks.views import LinearView, RawView
from secondsight.runtime import hardware
from secondsight.segmentation.frames import Frames
from secondsight.training.loop import batch_at, fit

Opinions = dict[str, Tensor]
"""A view's name → its probabilities (B, C, H, W)."""
COARSE = 2, 2
SAMPLED = 400
"""Statistics over the pool are taken on that lattice of pixels, in this many frames."""
_TEMPERATURE = 1.5
"""The teacher is too sure of frames that it has not seen."""
_STEPS, _BATCH, _RATE = 200, 6, 0.01
_LEAST_CORRELATION, _LEAST_Z = 0.1, 3.5


@dataclass(frozen=True)
class Trust:
    """For each class, how a view's probability moves with the teacher's from frame to frame."""

    correlation: Tensor
    is_shown: bool
    """Whether chance cannot explain that."""

    @classmethod
    def of(cls, view: Tensor, teacher: Tensor) -> "Trust":
        # What all frames have at one place, such as a floor below, shows nothing about the sensor.
        view, teacher = view - view.mean(0), teacher - teacher.mean(0)
        view, teacher = (
            each / (each.square().mean((0, 2, 3), keepdim=True).sqrt() + 1e-4)
            for each in (view, teacher)
        )
        correlation = (view * teacher).mean((0, 2, 3)).clamp_min(0)
        # A rank test: of all the teacher's frames, a view's frame should be most like its own.
        likeness = view.flatten(1) @ nn.functional.normalize(teacher.flatten(1)).T
        beaten = (likeness < likeness.diagonal()[:, None]).sum(1) / (len(view) - 1)
        z = (beaten.mean() - 0.5) * (12 * len(view)) ** 0.5
        return cls(correlation, bool(z > _LEAST_Z and correlation.max() > _LEAST_CORRELATION))

    @property
    def weight(self) -> float:
        return float(self.correlation.square().mean())


class Views:
    """Fitted on a sample of a pool whose frames carry the sensor's inputs."""

    def __init__(self, pool: Frames, teacher: Segmenter, names: Sequence[str], seed: int) -> None:
        self.pool, self.teacher = pool, teacher
        rows = [
            row for row, place in enumerate(pool.places) if pool.parts.item(place)["has_sensor"]
        ]
        self.sample = sample = rows[:SAMPLED]
        self.names = [name for name in names if name == "raw" or pool.spec.sensor_features]
        if len(sample) < 2:  # one frame cannot be learnt from and judged
            self.names = []
        self.folds = {row: at % 2 for at, row in enumerate(sample)}
        self.networks: dict[str, list[nn.Module]] = {}
        self.sampled = _join([self._of_teacher(row, COARSE) for row in sample])
        taught = self.sampled["teacher"]
        self.prior = taught.mean((0, 2, 3), keepdim=True)
        for name in sorted({"linear", "raw"}.intersection(self.names)):
            self.networks[name] = [
                self._fit(name, sample[1 - fold :: 2], taught[1 - fold :: 2], seed)
                for fold in (0, 1)
            ]
        self.sampled |= _join([self._of_networks(row, taught.shape[2:]) for row in sample])
        self.trust = {name: Trust.of(self.sampled[name], taught) for name in self.names}
        self.raw_prior = self.sampled.get("raw", taught).mean((0, 2, 3), keepdim=True)

    @property
    def are_informative(self) -> bool:
        """False for a sensor that is noise, constant, or paired with the wrong frames."""
        return any(each.is_shown for each in self.trust.values())

    @property
    def weights(self) -> dict[str, float]:
        return {name: each.weight for name, each in self.trust.items()}

    @torch.no_grad()
    def labels(self, row: int, lattice: tuple[int, int] | None = None) -> Tensor:
        """One frame's probabilities (1, C, H, W), by all the views."""
        opinions = self._of_teacher(row, lattice)
        taught, sensor = opinions["teacher"], self.pool.inputs(row, False).sensor
        assert sensor is not None
        known = resize(hardware.upload(sensor[:, -1:]), taught.shape[2:])
        return taught.lerp(self.combine(opinions | self._of_networks(row, taught.shape[2:])), known)

    def combine(self, opinions: Opinions) -> Tensor:
        """At each pixel, believe the views that have most to say. Then weigh in the readings."""
        mixed = torch.zeros_like(opinions["teacher"])
        for name, view in opinions.items():
            if name != "raw":
                # A view that is blind here stays near the prior, and silence is not evidence.
                news = (view * ((view + 1e-6) / self.prior).log()).sum(1, keepdim=True)
                weight = self.trust[name].weight if name in self.trust else 1
                mixed += weight * news.clamp_min(1e-6) * view
        if "raw" in opinions:
            # It cannot name an object, but its evidence is independent of the others', so it
            # multiplies. It has no say on a class that it cannot tell.
            say = self.trust["raw"].correlation[:, None, None]
            mixed *= ((opinions["raw"] + 1e-6) / (self.raw_prior + 1e-6)) ** say
        return mixed / mixed.sum(1, keepdim=True)

    @torch.no_grad()
    def _of_teacher(self, row: int, lattice: tuple[int, int] | None) -> Opinions:
        inputs, readings = self.pool.inputs(row, False), self.pool.readings(row)
        shown = {"teacher": Batch(inputs.rgb, features=inputs.features, lattice=lattice)}
        if "borrowed" in self.names and readings is not None:
            image = picture(shrink_readings(readings, self.pool.spec.input_size))
            shown["borrowed"] = Batch(image, features=inputs.sensor_features, lattice=lattice)
        return {
            name: _probabilities(self.teacher.outputs(batch)[0] / _TEMPERATURE)
            for name, batch in shown.items()
        }

    @torch.no_grad()
    def _of_networks(self, row: int, size: tuple[int, ...]) -> Opinions:
        fold = self.folds.get(row, 0)
        return {
            name: resize(_probabilities(self._logits(name, folds[fold], [row])), size)
            for name, folds in self.networks.items()
        }

    def _logits(self, name: str, network: nn.Module, rows: list[int]) -> Tensor:
        key, frames = "sensor" if name == "raw" else "sensor_features", []
        for row in rows:
            maps = getattr(self.pool.inputs(row, False), key)
            frames.append(Batch(maps[:, :0], **{key: maps}))
        batch = Batch.join(frames).each(lambda x: hardware.upload(x).to(hardware.compute_dtype()))
        with hardware.autocast():
            return network(batch).float()

    def _fit(self, name: str, rows: list[int], taught: Tensor, seed: int) -> nn.Module:
        spec, classes = self.pool.spec, taught.shape[1]
        assert spec.sensor is not None
        torch.manual_seed(seed)
        is_raw = name == "raw"
        network = (
            RawView(spec.sensor.channels, classes) if is_raw else LinearView(spec.channels, classes)
        )
        network.to(hardware.device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
        if not is_raw:
            taught = resize(taught, spec.features.grid) if spec.features else taught

        def loss_at(step: int) -> Tensor:
            chosen = batch_at(step, _BATCH, len(rows), seed)
            logits = self._logits(name, network, [rows[at] for at in chosen])
            target = torch.stack([taught[at] for at in chosen])
            if is_raw:
                return _information_loss(
                    _probabilities(logits[..., 1::2, 1::2]), target, self.prior
                )
            return nn.functional.cross_entropy(logits.contiguous(), target)

        optimiser = torch.optim.AdamW(network.parameters(), _RATE, weight_decay=0.1, fused=True)
        fit(network, optimiser, loss_at, min(_STEPS, 50 + 2 * len(rows)), f"{name} view")
        return network


def _information_loss(view: Tensor, teacher: Tensor, prior: Tensor) -> Tensor:
    """Minus a bound on the information that the two share, with the view's mean held to the prior.

    Cross-entropy would teach the view to be unsure wherever the teacher is blind. Here a teacher
    that says only the prior gives no gradient.
    """
    mean = view.mean((0, 2, 3), keepdim=True) + 1e-6
    shared = (teacher * view / ((mean + prior) / 2)).sum(1)
    return (prior * ((prior + 1e-6) / mean).log()).sum() - (shared + 1e-4).log().mean()


def _probabilities(logits: Tensor) -> Tensor:
    return logits.contiguous().softmax(1)


def _join(frames: list[Opinions]) -> Opinions:
    return {name: torch.cat([each[name] for each in frames]) for name in frames[0]}
