"""Train the teachers, the supervised comparison, and the students."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from secondsight.data.store import Store
from secondsight.io import modelfile
from secondsight.models.segmenter import Arm, Segmenter, SegmenterSpec
from secondsight.networks.backbones import resize
from secondsight.networks.batch import Batch
from secondsight.networks.sensor import Sensor
from secondsight.runtime import hardware
from secondsight.runtime.files import read_json
from secondsight.segmentation import augment, losses
from secondsight.segmentation.frames import Frames, Parts, Place
from secondsight.segmentation.sources import Source, draw, readings, sparse_labels, true_labels
from secondsight.settings.data import Intrinsics
from secondsight.settings.segmentation import Loss, Network, Noise, Schedule, Student
from secondsight.training.loop import fit, write_curve


@dataclass(frozen=True)
class Setup:
    network: Network
    seed: int
    round: int = 0
    intrinsics: Intrinsics | None = None


def train_supervised(
    stores: list[Path],
    features: list[Path],
    sensor_features: list[Path],
    split: Path,
    start_from: list[Path],
    arm: Arm,
    setup: Setup,
    schedule: Schedule,
    noise: Noise,
    loss: Loss,
    model: Path,
    curve: Path,
    checkpoint: Path | None = None,
) -> None:
    """On the labelled frames alone. With the sensor, this is the one reader of their readings."""
    trainer = Trainer(Parts(stores, features, sensor_features), split, setup)
    spec = trainer.spec(arm, trainer.labelled)
    sources = [true_labels(Frames(trainer.parts, trainer.labelled, spec), schedule.batch_size)]
    learner = _started(spec, start_from)
    trainer.fit(learner, sources, schedule, noise, loss, "supervised", curve, checkpoint)
    learner.save(model)


def train_depth_teacher(
    stores: list[Path],
    features: list[Path],
    split: Path,
    setup: Setup,
    schedule: Schedule,
    colour_jitter: float,
    model: Path,
    curve: Path,
    checkpoint: Path | None = None,
) -> None:
    """The segmenter's network with an output for each band, on the pool's readings."""
    trainer = Trainer(Parts(stores, features), split, setup)
    sensor = fit_sensor(trainer.parts, trainer.pool, setup.intrinsics)
    spec = replace(trainer.spec("rgb", []), kind="depth_teacher", sensor=sensor)
    measured = Frames(trainer.parts, trainer.parts.with_sensor(trainer.pool), spec)
    # Zooming or pasting would cut the link between apparent size and distance.
    gentle = Noise(cutmix=0, masking=0, channel_dropout=0, zoom=1, colour=colour_jitter)
    learner, sources = Segmenter(spec), [readings(measured, schedule.batch_size, sensor)]
    trainer.fit(learner, sources, schedule, gentle, None, "depth_teacher", curve, checkpoint)
    learner.save(model)


def train_student(
    stores: list[Path],
    features: list[Path],
    sensor_features: list[Path],
    split: Path,
    pseudo_labels: Path,
    start_from: list[Path],
    arm: Arm,
    setup: Setup,
    schedule: Student,
    noise: Noise,
    loss: Loss,
    model: Path,
    curve: Path,
    pseudo_depth: Path | None = None,
    checkpoint: Path | None = None,
) -> None:
    """On true labels, with no readings or estimated ones, and on pseudo-labels with real ones."""
    parts, taught = Parts(stores, features, sensor_features), Store(pseudo_labels)
    trainer = Trainer(parts, split, setup)
    spec = trainer.spec(arm, trainer.pool)
    if not taught.description.get("uses_sensor", True):
        spec = replace(spec, ignores_sensor=True, sensor_features=False)
    estimates: list[None] | Tensor | None = None
    if pseudo_depth:
        estimates = torch.from_numpy(Store(pseudo_depth).array("sensor"))
    elif schedule.labelled_depth != "measured":
        estimates = [None] * len(trainer.labelled)
    labelled = min(round(schedule.labelled_share * schedule.batch_size), schedule.batch_size - 1)
    labelled = max(labelled, schedule.labelled_share > 0)
    pool, sparse = Frames(parts, trainer.pool, spec), torch.from_numpy(taught.array("labels"))
    sources = [sparse_labels(pool, schedule.batch_size - labelled, sparse)]
    if labelled:
        sources.append(true_labels(Frames(parts, trainer.labelled, spec, estimates), labelled))
    learner = _started(spec, start_from)
    trainer.fit(learner, sources, schedule, noise, loss, "student", curve, checkpoint)
    learner.save(model)


class Trainer:
    def __init__(self, parts: Parts, split: Path, setup: Setup) -> None:
        self.parts, self.setup = parts, setup
        self.labelled, self.pool = (read_json(split)[key] for key in ("labelled", "pool"))
        self.seed = 1000 * setup.seed + setup.round  # each round draws its own batches and noise
        torch.manual_seed(self.seed)

    def spec(self, arm: Arm, measured: Sequence[Place]) -> SegmenterSpec:
        """The sensor's scale is fitted on the `measured` frames."""
        train, index = self.parts.stores["train"], self.parts.indices.get(("rgb", "train"))
        return SegmenterSpec(
            kind="segmenter",
            arm=arm,
            network=self.setup.network,
            size=index.recipe.taps.size if index else train.array("rgb").shape[1:3],
            classes=train.description["classes"],
            label_values=train.description["label_values"],
            sensor=None
            if arm == "rgb"
            else fit_sensor(self.parts, measured, self.setup.intrinsics),
            features=index.recipe if index else None,
            channels=sum(index.channels) if index else 0,
            sensor_features=arm != "rgb" and self.parts.has_sensor_features,
            reading=train.reading,
        )

    def fit(
        self,
        model: Segmenter,
        sources: list[Source],
        schedule: Schedule,
        noise: Noise,
        loss: Loss | None,
        section: str,
        curve: Path,
        checkpoint: Path | None,
    ) -> None:
        def loss_at(step: int) -> Tensor:
            batch = augment.add_noise(draw(sources, step, self.seed), noise)
            if model.spec.features and model.spec.input_sensor and noise.colour_dropout:
                augment.hide_a_modality(batch, noise.colour_dropout)
            elif model.spec.features and section == "supervised":
                augment.grey_out(batch)
            return loss_of(model, batch, loss)

        with hardware.memory_advice(f"segmentation.{section}.batch_size or segmentation.size"):
            label, optimiser = f"{model.spec.arm} {section}", optimiser_for(model, schedule)
            points = fit(model.network, optimiser, loss_at, schedule.steps, label, checkpoint)
        write_curve(curve, points)


def fit_sensor(parts: Parts, places: Sequence[Place], intrinsics: Intrinsics | None) -> Sensor:
    measured = parts.with_sensor(places)
    sample = [parts.row("sensor", place) for place in measured[:: len(measured) // 64 + 1]]
    modality = parts.stores["train"].reading.modality
    return Sensor.fitted([each.permute(2, 0, 1) for each in sample], modality, intrinsics)


def _started(spec: SegmenterSpec, start_from: Sequence[Path]) -> Segmenter:
    """A new network, with every weight that the earlier ones share with it; the last wins."""
    model = Segmenter(spec)
    for path in start_from:
        weights = modelfile.weights(path, "network.")
        # The sensor's features are the same backbone's, so they start on the same projection.
        copied = {key.replace("reduce.", "reduce_sensor."): weights[key] for key in weights}
        model.network.load_state_dict(copied | weights, strict=False)
    return model


def loss_of(model: Segmenter, batch: Batch, loss: Loss | None) -> Tensor:
    """Over the main and auxiliary outputs. Without `loss`, the target is a sensor's readings."""
    assert batch.target is not None
    terms = []
    weights = 1, *model.network.auxiliary_weights  # type: ignore[misc]
    for output, weight in zip(model.outputs(batch), weights, strict=True):
        output, target = output.contiguous(), resize(batch.target, output.shape[2:]).contiguous()
        term = (
            losses.segmentation_loss(output, target, loss)
            if loss
            else losses.reading_loss(output, target)
        )
        terms.append(weight * term)
    return torch.stack(terms).sum()


def optimiser_for(model: Segmenter, schedule: Schedule) -> torch.optim.Optimizer:
    pretrained = model.network.pretrained_parameters()  # type: ignore[operator]
    known = set(pretrained)
    groups: list[dict] = [
        {"params": [each for each in model.network.parameters() if each not in known]},
        {"params": pretrained, "lr": schedule.learning_rate * schedule.encoder_rate},
    ]
    rate, decay = schedule.learning_rate, schedule.weight_decay
    return torch.optim.AdamW(groups, rate, weight_decay=decay, fused=True)
