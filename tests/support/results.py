"""Generated results of training, and the reporting steps run on them."""

from pathlib import Path

import numpy as np

from secondsight.data import store
from secondsight.reporting import classification_figures, gather, segmentation_figures, tables
from secondsight.runtime.files import write_json
from secondsight.runtime.serialisation import as_json, parse
from secondsight.scoring.records import Record
from secondsight.settings.run import Settings, Tables

ROADS = ["background", "car", "person", "bike"]
SKILLS = {
    **{f"rgb/round{n}": 0.70 + 0.002 * n for n in range(4)},
    **{f"rgbd/round{n}": skill for n, skill in enumerate((0.95, 0.85, 0.87, 0.88))},
}
ROWS = {
    "plain": 0.6,
    "multilayer": 0.7,
    "covariance": 0.7,
    "multilayer_covariance": 0.9,
    "ensemble": 0.91,
}


def answers(truth, skill, classes, random):
    wrong = (truth + random.integers(1, classes, truth.shape)) % classes
    return np.where(random.random(truth.shape) < skill, truth, wrong)


def write_store(path, labels):
    pixels = np.random.default_rng(0).integers(0, 256, (len(labels), 3, 4, 3), np.uint8)
    items = [
        store.Item(
            f"{at}", {"rgb": np.kron(each, np.ones((8, 8, 1), np.uint8))}, facts={"label": label}
        )
        for at, (label, each) in enumerate(zip(labels, pixels, strict=True))
    ]
    store.write(path, items, len(items), {})
    return path


class Results:
    """`results/<preset>`, with one summary."""

    def __init__(self, tree: Path, name, labels=None, **settings):
        self.tree, self.random = tree, np.random.default_rng(0)
        for folder in "scores", "tables":
            (tree / folder).mkdir(parents=True, exist_ok=True)
        self.files = tree / f"summaries/{name}.json", tree / f"scores/{name}.csv"
        settings = as_json(parse(Settings, {"preset": "cpu"} | settings))
        self.seeds = settings["seeds"]
        self.context = {"code": "0", "settings": settings, "labels": labels or {}}

    def table(self, name, **options):
        """Its LaTeX, CSV and text files."""
        files = [self.tree / f"tables/{name}.{kind}" for kind in ("tex", "csv", "txt")]
        tables.write(*self.files, name, Tables(**options), *files)
        return files

    def save(self, record, path):
        record.facts["environment"] = {"device": "none"}
        record.save(self.tree / path)
        return self.tree / path

    def curve(self, path):
        (self.tree / path).parent.mkdir(parents=True, exist_ok=True)
        (self.tree / path).write_text(f"step,loss\n1,2\n10,{self.random.random()}\n100,0.5\n")
        return self.tree / path

    def figure_files(self, folder, names):
        (self.tree / "figures" / folder).mkdir(parents=True, exist_ok=True)
        stems = [f"figures/{folder}/{name}" for name in names]
        return [self.tree / f"{stem}.{kind}" for stem in stems for kind in ("png", "pdf")]


class Segmentation(Results):
    def __init__(
        self, tree, name="segmentation", skills=SKILLS, classes=ROADS, frames=12, used=True, **more
    ):
        """A run whose skill is None was trained but not scored."""
        data = {"modality": "thermal", "folder": "night"} | more.pop("data", {})
        smoothing = more.pop("smoothing", 0)
        super().__init__(
            tree, name, segmentation={"data": data, "prediction_smoothing": smoothing}, **more
        )
        self.classes = classes
        self.truth = self.random.integers(0, len(classes), (frames, 12, 16))
        records, views = [], []
        for seed in self.seeds:
            for run, skill in skills.items():
                stem = f"segmentation/seed{seed}/{run}"
                if skill:
                    records.append(self.save(self._record(skill), f"{stem}.score.json"))
                if run == "rgbd/round1":
                    views.append(tree / f"{stem}.views.json")
                    write_json(views[-1], {"views": {"linear": 0.7, "raw": 0.4}, "used": used})
        curves = [self.curve(f"segmentation/seed{self.seeds[0]}/{run}.curve.csv") for run in skills]
        self.roles = tree / "roles.json"
        places = {
            "scored": [["test", row] for row in range(frames)],
            "labelled": [["train", 0]] * 110,
            "pool": [["unlabelled", 0]] * 290 * ("rgb/round1" in skills),
            "removed": [[["test", 0], ["test", 1], 0.9, "copy"]],
        }
        write_json(self.roles, places)
        arguments = records, curves, views, self.roles, self.roles, self.context
        gather.segmentation(list(skills), *arguments, *self.files)

    def _record(self, skill):
        guesses = answers(self.truth, skill, len(self.classes), self.random)
        frames = enumerate(zip(self.truth, guesses, strict=True))
        return Record.of_masks(self.classes, [(f"{at:03}", at // 2, *pair) for at, pair in frames])

    def figures(self, names):
        roles = ["pool", "scored", "disputed", "disputed"]
        masks = {
            key: self.random.integers(0, len(self.classes), (4, 3, 4)).astype(np.uint8)
            for key in ("pseudo_label", "rgb_prediction", "rgbd_prediction", "truth")
        }
        masks["pseudo_label"][1:] = masks["truth"][[0, 2, 3]] = 255
        rgb, sensor = self.random.integers(0, 256, (2, 4, 3, 4, 3), np.uint8)
        samples = self.tree / "samples.npz"
        frames = [f"frame {name}" for name in self.classes[:4]]
        np.savez(
            samples,
            names=frames,
            roles=roles,
            classes=self.classes,
            rgb=rgb,
            sensor=sensor,
            **masks,
        )
        files = self.figure_files("segmentation", names)
        stores = [write_store(self.tree / "test.h5", "ab")]
        segmentation_figures.draw(*self.files, samples, stores, self.roles, names, files)
        return files[::2]


class Classification(Results):
    def __init__(
        self, tree, sizes, rows=ROWS, datasets=("birds",), name="ablation", final=True, **more
    ):
        """`sizes` holds the number of images of each class. Seeds resplit them."""
        sets = [
            each
            if each in ("ucmerced", "aid", "dtd", "indoor67")
            else {"name": each, "folder": "x"}
            for each in datasets
        ]
        super().__init__(tree, name, classification={"datasets": sets}, **more)
        self.classes, self.rows, self.dataset = list(sizes), list(rows), datasets[0]
        self.truth = np.repeat(np.arange(len(sizes)), list(sizes.values()))
        every = np.arange(len(self.truth))
        folders = {f"set{at}": each for at, each in enumerate(datasets)}
        records, curves = [], []
        for folder in folders:
            for row, skill in rows.items():
                for seed in self.seeds:
                    record = self._record(every[seed % 5 :: 5], skill, pool=300)
                    records.append(self.save(record, f"{folder}/seed{seed}/{row}.score.json"))
                curves.append(self.curve(f"{folder}/seed{self.seeds[0]}/{row}.curve.csv"))
            if final:
                record = self._record(every, 0.9, doubt=self.random.random(len(every)).tolist())
                records.append(self.save(record, f"{folder}/final.score.json"))
        gather.classification(folders, records, curves, self.context, *self.files)

    def _record(self, rows, skill, **facts):
        truth = self.truth[rows]
        return Record.of_labels(
            self.classes,
            [f"{self.classes[label]}/{row}.png" for label, row in zip(truth, rows, strict=True)],
            rows,
            truth,
            answers(truth, skill, len(self.classes), self.random),
            trained_on=len(self.truth) * 4 // 5,
            rows=rows.tolist(),
            probability=self.random.random(len(rows)).tolist(),
            **facts,
        )

    def figures(self, names):
        prepared = write_store(self.tree / "set.h5", [self.classes[at] for at in self.truth])
        gradcam = self.tree / "gradcam.npz"
        np.savez(gradcam, rows=[0], **{row: self.random.random((1, 24, 32)) for row in self.rows})
        files = self.figure_files("classification/set0", names)
        lists = [self.tree / f"{name}.csv" for name in names if name in ("wrong", "doubtful")]
        classification_figures.draw(
            *self.files, self.dataset, prepared, gradcam, names, files, lists
        )
        return files[::2]
