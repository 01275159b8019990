"""How often a 95% interval holds the true difference: `python -m benchmarks.intervals`.

Two nearest-mean classifiers, one of which sees fewer features, are compared on generated sets.
The truth is their mean difference over many fresh training sets and a large test set. Two
simulated segmenters are compared likewise.
"""

import numpy as np
import pandas as pd
from scipy import special, stats

from secondsight.scoring.intervals import Estimate, estimate
from secondsight.scoring.records import Record

TRIALS, CLASSES, FEATURES = 300, 4, (24, 14)
CASES = {
    # groups, images in a group, share trained on, seeds
    "80% trained on, 3 resplits": (500, 1, 0.8, 3),
    "80% trained on, 10 resplits": (500, 1, 0.8, 10),
    "10% trained on, 5 resplits": (500, 1, 0.1, 5),
    "80% trained on, 1 seed": (500, 1, 0.8, 1),
    "scenes of 10 frames, 1 seed": (150, 10, 0.8, 1),
}
random = np.random.default_rng(0)
CENTRES = 0.45 * random.standard_normal((CLASSES, max(FEATURES)))


def draw(groups: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Features and labels, by group and image. A group's images are nearly alike."""
    labels = np.tile(random.integers(CLASSES, size=(groups, 1)), size)
    shared, own = (random.standard_normal((groups, n, max(FEATURES))) for n in (1, size))
    return CENTRES[labels] + 0.95 * shared + 0.3 * own, labels


def predict(train: np.ndarray, labels: np.ndarray, test: np.ndarray, features: int) -> np.ndarray:
    means = np.stack([train[labels == each][:, :features].mean(0) for each in range(CLASSES)])
    return (test[..., :features] @ means.T - (means**2).sum(1) / 2).argmax(-1).ravel()


def true_difference(trained: int, size: int) -> float:
    differences = []
    for _ in range(300):
        train, (test, truth) = draw(trained, size), draw(1000, 1)
        ours, theirs = (predict(*train, test, features) == truth.ravel() for features in FEATURES)
        differences.append(100 * (ours.mean() - theirs.mean()))
    return float(np.mean(differences))


def trial(groups: int, size: int, trained: int, seeds: int) -> dict[str, tuple[float, float]]:
    images, labels = draw(groups, size)
    tables: dict[int, list[pd.DataFrame]] = {features: [] for features in FEATURES}
    for seed in range(seeds):
        train, test = np.split(random.permutation(groups), [trained])
        names = [f"{group}/{at}" for group in test for at in range(size)]
        scored = "abcd", names, list(test.repeat(size)), labels[test].ravel()
        for features in FEATURES:
            answers = predict(images[train], labels[train], images[test], features)
            record = Record.of_labels(*scored, answers, trained_on=trained * size)
            tables[features].append(record.table(seed))
    ours, theirs = (estimate(pd.concat(each), "accuracy") for each in tables.values())
    difference = ours - theirs
    found = {"ours": difference.interval or (-100, 100)}
    if seeds > 1:
        found["t over seeds"] = stats.ttest_1samp(difference.values, 0).confidence_interval()
    return found


def segmenters(frames: int) -> Estimate:
    """The difference of two, on frames in which rarer classes are often absent."""
    shares = random.dirichlet([20, 2, 0.3, 0.1], frames)
    ease = random.normal(1.5, 1, (frames, CLASSES))
    scores = []
    for skill in 0.4, 0:
        right = special.expit(ease + random.normal(skill, 0.5, ease.shape))
        answers = np.where(
            np.eye(CLASSES), right[..., None], (1 - right[..., None]) * shares[:, None]
        )
        counts = (1e4 * shares[..., None] * answers).astype(int)
        cells = np.column_stack([*counts.nonzero(), counts[counts > 0]])
        names = list(map(str, range(frames)))
        scores.append(estimate(Record(list("abcd"), names, names, cells).table(), "miou"))
    return scores[0] - scores[1]


def report(name: str, truth: float, intervals: list) -> None:
    low, high = np.array(intervals).T
    held = np.mean((low <= truth) & (truth <= high))
    print(f"{name:45} {held:4.0%} hold; median width {np.median(high - low):.1f}")


def main() -> None:
    for name, (groups, size, share, seeds) in CASES.items():
        trained = round(groups * share)
        truth = true_difference(trained, size)
        intervals = pd.DataFrame(trial(groups, size, trained, seeds) for _ in range(TRIALS))
        for method in intervals:
            report(f"{name}: {method}", truth, intervals[method].tolist())
    truth = segmenters(50_000).mean
    for frames in 20, 60:
        report(
            f"mIoU on {frames} frames", truth, [segmenters(frames).interval for _ in range(TRIALS)]
        )


if __name__ == "__main__":
    main()
