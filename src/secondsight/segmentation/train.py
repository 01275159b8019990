"""Train the teachers, the supervised comparison, and the students."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from secondsight.data.store import Store
from secondsight.io import modelfile
from secondsight.models.segmenter import Arm, Batch, Model, SegmenterSpec
from secondsight.networks.backbones import resize
from secondsight.networks.sensor import Sensor
from secondsight.runtime import hardware
from secondsight.runtime.files import read_json
from secondsight.segmentation import losses
from secondsight.segmentation.augment import add_noise
from secondsight.segmentation.frames import Frames, Library
from secondsight.segmentation.sources import Source, draw, readings, sparse_labels, true_labels
from secondsight.settings.data import Intrinsics
from secondsight.settings.segmentation import Loss, Network, Noise, Schedule, Student
from secondsight.training.loop import Curve, fit, write_curve


@dataclass(frozen=True)
class Setup:
    network: Network
    modality: str
    intrinsics: Intrinsics | None
    seed: int
    round: int = 0
    metres_per_unit: float | None = None
    smoothing: int = 0


def train_supervised(
    stores: list[Path],
    features: list[Path],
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
    """On the labelled frames alone. With depth, this is the one reader of their measured depth."""
    job = Job(stores, features, split, setup)
    learner = job.model(arm, job.labelled if arm != "rgb" else None, start_from)
    sources = [true_labels(job.labelled, schedule.batch_size, len(job.spec.classes))]
    write_curve(curve, job.fit(learner, sources, schedule, noise, loss, "supervised", checkpoint))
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
    """The segmenter's network with one output, on the pool's measured depth."""
    job = Job(stores, features, split, setup)
    sensor = job.sensor(job.pool)
    learner = Model(replace(job.spec, kind="depth_teacher", sensor=sensor))
    # Zooming or pasting would cut the link between apparent size and distance.
    gentle = Noise(cutmix=0, masking=0, channel_dropout=0, zoom=1, colour=colour_jitter)
    sources = [readings(job.pool, schedule.batch_size, sensor)]
    write_curve(
        curve, job.fit(learner, sources, schedule, gentle, None, "depth_teacher", checkpoint)
    )
    learner.save(model)


def train_student(
    stores: list[Path],
    features: list[Path],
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
    """On true labels with pseudo-depth, and on pseudo-labels with measured depth."""
    job = Job(stores, features, split, setup)
    learner = job.model(arm, job.pool if arm != "rgb" else None, start_from)
    if schedule.labelled_depth != "measured":
        job.labelled.estimate_readings(Store(pseudo_depth) if pseudo_depth else None)
    labelled = min(round(schedule.labelled_share * schedule.batch_size), schedule.batch_size - 1)
    labelled = max(labelled, schedule.labelled_share > 0)
    sparse, classes = torch.from_numpy(Store(pseudo_labels).array("labels")), len(job.spec.classes)
    sources = [sparse_labels(job.pool, schedule.batch_size - labelled, classes, sparse)]
    sources += [true_labels(job.labelled, labelled, classes)] if labelled else []
    write_curve(curve, job.fit(learner, sources, schedule, noise, loss, "student", checkpoint))
    learner.save(model)


class Job:
    def __init__(self, stores: list[Path], features: list[Path], split: Path, setup: Setup) -> None:
        library, places, self.setup = Library(stores, features), read_json(split), setup
        train, index = library.stores["train"], library.indices.get("train")
        self.spec = SegmenterSpec(
            kind="segmenter",
            arm="rgb",
            network=setup.network,
            size=train.array("rgb").shape[1:3],
            classes=train.description["classes"],
            label_values=train.description["label_values"],
            features=index.recipe if index else None,
            channels=sum(index.channels) if index else 0,
            smoothing=setup.smoothing,
        )
        self.labelled = Frames(library, places["labelled"], self.spec.input_size)
        self.pool = Frames(library, places["pool"], self.spec.input_size)
        self.seed = 1000 * setup.seed + setup.round  # each round draws its own batches and noise
        torch.manual_seed(self.seed)

    def sensor(self, measured: Frames) -> Sensor:
        fitted = Sensor.fitted(measured.readings, self.setup.modality, self.setup.intrinsics)
        return replace(fitted, metres_per_unit=self.setup.metres_per_unit)

    def model(self, arm: Arm, measured: Frames | None, start_from: Sequence[Path]) -> Model:
        """A new network, with every weight that the earlier ones share with it; the last wins."""
        model = Model(
            replace(self.spec, arm=arm, sensor=self.sensor(measured) if measured else None)
        )
        for path in start_from:
            model.network.load_state_dict(modelfile.weights(path, "network."), strict=False)
        return model

    def fit(
        self,
        model: Model,
        sources: list[Source],
        schedule: Schedule,
        noise: Noise,
        loss: Loss | None,
        section: str,
        checkpoint: Path | None,
    ) -> Curve:
        def loss_at(step: int) -> Tensor:
            return loss_of(model, add_noise(draw(model, sources, step, self.seed), noise), loss)

        with hardware.memory_advice(f"segmentation.{section}.batch_size or segmentation.size"):
            label = f"{model.spec.arm} {section}"
            optimiser = optimiser_for(model, schedule)
            return fit(model.network, optimiser, loss_at, schedule.steps, label, checkpoint)


def loss_of(model: Model, batch: Batch, loss: Loss | None) -> Tensor:
    """Over the main and auxiliary outputs. Without `loss`, the target is a sensor's readings."""
    assert batch.target is not None
    terms = []
    for output, weight in zip(model(batch), (1, *model.network.auxiliary_weights), strict=True):
        target = resize(batch.target, output.shape[2:])
        if batch.features is not None:
            # On every pixel, the loss would cost as much as the light head. A quarter is enough.
            top, left = torch.randint(2, (2,)).tolist()
            output, target = (x[..., top::2, left::2].contiguous() for x in (output, target))
        term = (
            losses.segmentation_loss(output, target, loss)
            if loss
            else losses.reading_loss(output, target)
        )
        terms.append(weight * term)
    return torch.stack(terms).sum()


def optimiser_for(model: Model, schedule: Schedule) -> torch.optim.Optimizer:
    pretrained = model.network.pretrained_parameters()
    known = set(pretrained)
    groups: list[dict] = [
        {"params": [each for each in model.network.parameters() if each not in known]},
        {"params": pretrained, "lr": schedule.learning_rate * schedule.encoder_rate},
    ]
    rate, decay = schedule.learning_rate, schedule.weight_decay
    return torch.optim.AdamW(groups, rate, weight_decay=decay, fused=True)
