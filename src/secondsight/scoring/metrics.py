"""Scores, in percent, from counts of pixels or images over a whole set."""

from dataclasses import dataclass

import numpy as np


def confusion_matrix(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Rows are true classes. Truths beyond the classes, which mark void, are left out."""
    pairs = np.minimum(truth.astype(np.int32), classes) * classes + predicted
    counts = np.bincount(pairs.ravel(), minlength=(classes + 1) * classes)
    return counts.reshape(classes + 1, classes)[:classes]


@dataclass(frozen=True)
class Counts:
    """How often each class was true, predicted, and both. Classes run along the last axis.

    A class that the truth never shows has no score (NaN) and is in no mean, so that a mean's
    denominator never depends on the model. Predicting it still costs the true class.
    """

    true: np.ndarray
    predicted: np.ndarray
    correct: np.ndarray

    @classmethod
    def of(cls, confusion: np.ndarray) -> "Counts":
        return cls(confusion.sum(1), confusion.sum(0), confusion.diagonal())

    def accuracy(self) -> np.ndarray:
        return 100 * _ratio(self.correct.sum(-1), self.true.sum(-1))

    def class_accuracy(self) -> np.ndarray:
        return 100 * _ratio(self.correct, self.true)

    def balanced_accuracy(self) -> np.ndarray:
        return self._mean(self.class_accuracy())

    def iou(self) -> np.ndarray:
        union = self.true + self.predicted - self.correct
        return 100 * _ratio(self.correct, union * (self.true > 0))

    def miou(self) -> np.ndarray:
        return self._mean(self.iou())

    def _mean(self, by_class: np.ndarray) -> np.ndarray:
        return _ratio(np.nansum(by_class, -1), (self.true > 0).sum(-1))


def mean_iou(confusion: np.ndarray) -> float:
    return float(Counts.of(confusion).miou())


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, np.nan)
