"""The closed-form ensemble beside two baselines, on the same splits of one folder of classes.

`python -m benchmarks.classifiers FOLDER OUT` prints mean accuracies and CPU seconds. OUT keeps the
features, so a second run is quick. `--help` lists the options.
"""

import argparse
import json
import os
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
import yaml
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from torch import Tensor

from benchmarks.fine_tuning import fine_tuned
from secondsight.classification import closed_form, mixture
from secondsight.classification.dataset import Dataset
from secondsight.classification.examples import rank_within
from secondsight.classification.self_training import self_train
from secondsight.classification.solve import doubt, remembering
from secondsight.classification.split import split
from secondsight.classification.views import harmless_views
from secondsight.settings.params import validate
from secondsight.settings.run import Settings
from secondsight.workflow.plan import classifiers, ingest, splits
from secondsight.workflow.runner import build
from secondsight.workflow.step import Run

FEW = 5


class Trials:
    def __init__(self, folder: Path, settings: dict) -> None:
        chosen = settings | {"datasets": [{"name": "set", "folder": folder}]}
        run = Run(validate(Settings, {"preset": "cpu", "classification": chosen}))
        self.rounds = run.settings.classification.closed_form.rounds
        groups = splits.group_duplicates(run, "set")["groups"]
        index = classifiers.classification_features(run, "set")["index"]
        build([groups])
        started = time.process_time()
        if build([index]):
            print(f"Features took {time.process_time() - started:.0f} CPU seconds.")
        self.files = Path(ingest.images(run, "set")), Path(groups), Path(index)
        self.figures: dict[str, list[tuple[float, float]]] = defaultdict(list)

    def data(self, share: float, seed: int) -> Dataset:
        prepared, groups, index = self.files
        split(prepared, groups, share, 0, seed, Path("split.json"))
        self.since = time.process_time()
        return Dataset(prepared, index, Path("split.json"))

    def note(self, name: str, figure: Tensor) -> None:
        now = time.process_time()
        self.figures[name].append((100 * figure.float().mean().item(), now - self.since))
        self.since = now

    def ours(self, data: Dataset, train: Tensor, scored: Tensor, pool: Tensor | None = None):
        examples = data.examples(train, harmless_views(data.maps, data.examples(train)))
        chosen = mixture.choose(examples, data.index.channels)
        if pool is None:
            fit = closed_form.fit(examples, chosen)
        else:
            fit = self_train(examples, pool, chosen, self.rounds)
        return (examples.vectors(scored) @ fit.weight.T + fit.bias).softmax(1)

    def score(self, name: str, data: Dataset, scored: Tensor, chances: Tensor) -> Tensor:
        self.note(name, is_right := chances.argmax(1) == data.labels[scored])
        return is_right

    def compare(self, name: str, data: Dataset, train: Tensor, scored: Tensor, tune: bool) -> None:
        chances = self.ours(data, train, scored)
        is_right = self.score(f"{name}: ensemble", data, scored, chances)
        self.note(f"{name}: ensemble's calibration error", calibration_error(chances, is_right))
        self.score(f"{name}: logistic regression", data, scored, probe(data, train, scored))
        if tune:
            logits = fine_tuned(data.store.array("rgb"), data.labels, train, scored)
            self.score(f"{name}: ResNet-50", data, scored, logits)

    def self_training(self, data: Dataset) -> None:
        """On the 80% split: a few labels a class, and pools made of its other training images."""
        few = first(data, data.train, FEW)
        rest = data.train[~torch.isin(data.train, few)]
        common = rest[data.labels[rest] == data.labels[data.train[0]]]
        others = first(data, rest[~torch.isin(rest, common)], 1)[: len(common) // 4]
        pools = {"no": None, "an even": rest, "a lopsided": torch.cat([common, others])}
        for name, pool in pools.items():
            chances = self.ours(data, few, data.scored, pool)
            is_right = self.score(f"{FEW} a class, {name} pool", data, data.scored, chances)
            if pool is rest:
                self.note("its calibration error", calibration_error(chances, is_right))
        known = data.labels[data.train[0]] % 2
        is_known = data.labels % 2 == known
        data.labels, data.classes = data.labels // 2, data.classes[known::2]
        few, scored = few[is_known[few]], data.scored[is_known[data.scored]]
        for name, pool in {"no pool": None, "a pool of all classes": rest}.items():
            self.score(
                f"half the classes, {name}", data, scored, self.ours(data, few, scored, pool)
            )

    def warnings(self, data: Dataset) -> None:
        """On the 20% split: flipped labels, and images of classes that were left out."""
        examples, lengths = data.examples(data.train), data.index.channels
        head = remembering(examples[examples.labels % 2 == 0], lengths)
        marks = head.is_unfamiliar(examples.vectors(data.scored))
        for odd, name in enumerate(("known", "other")):
            self.note(f"marked, of {name} classes", marks[data.labels[data.scored] % 2 == odd])
        flipped = torch.randperm(len(examples))[: round(0.05 * len(examples))]
        shifts = torch.randint(1, examples.classes, flipped.shape)
        examples.labels[flipped] = (examples.labels[flipped] + shifts) % examples.classes
        whole = closed_form.fit(examples, mixture.choose(examples, lengths))
        doubts = doubt(closed_form.cross_validated(examples, whole, lengths).softmax(1), examples)
        self.note("flips that lead the list", torch.isin(flipped, doubts.topk(len(flipped))[1]))


def first(data: Dataset, rows: Tensor, count: int) -> Tensor:
    return rows[rank_within(data.labels[rows]) < count]


def probe(data: Dataset, train: Tensor, scored: Tensor) -> Tensor:
    """Logistic regression on the class token, with its penalty cross-validated."""
    vectors, width = data.examples(train).vectors, data.index.channels[-1]
    model = GridSearchCV(LogisticRegression(max_iter=1000), {"C": np.logspace(0, 4, 5)}, cv=FEW)
    model.fit(vectors(train)[:, -width:].numpy(), data.labels[train].numpy())
    return torch.from_numpy(model.predict_proba(vectors(scored)[:, -width:].numpy()))


def calibration_error(chances: Tensor, is_right: Tensor) -> Tensor:
    """The expected one, over 15 equal bins."""
    confidence = chances.amax(1)
    bins = (confidence * 15).long().clamp_max(14)
    return bins.bincount(confidence - is_right.float()).abs().sum() / len(bins)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("out", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--set", type=yaml.safe_load, default={}, help="`classification` settings")
    trials = ["few", "20", "80", "pools", "warnings"]
    parser.add_argument("--only", nargs="+", choices=trials, default=trials)
    parser.add_argument("--fine-tune", action="store_true", help="ResNet-50 too, for hours")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    os.chdir(options.out)
    run = Trials(options.folder, options.set)
    for seed in options.seeds:
        torch.manual_seed(seed)
        for trial in options.only:
            data = run.data(0.8 if trial in ("80", "pools") else 0.2, seed)
            if trial == "pools":
                run.self_training(data)
            elif trial == "warnings":
                run.warnings(data)
            else:
                train = first(data, data.train, FEW) if trial == "few" else data.train
                name = f"{FEW} a class" if trial == "few" else f"{trial}%"
                run.compare(name, data, train, data.scored, options.fine_tune)
    Path("figures.json").write_text(json.dumps(run.figures))
    print("| figure | percent | CPU seconds after the features |\n|---|--:|--:|")
    for name, results in run.figures.items():
        values, seconds = np.array(results).T
        print(f"| {name} | {values.mean():.2f} ± {values.std():.2f} | {seconds.mean():.1f} |")


if __name__ == "__main__":
    main()
