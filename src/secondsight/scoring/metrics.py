"""Scores, in percent, from one confusion matrix over a whole set."""

import numpy as np


def confusion_matrix(truth: np.ndarray, guess: np.ndarray, classes: int) -> np.ndarray:
    """Rows are true classes. Truths beyond the classes, which mark void, are left out."""
    pairs = np.minimum(truth.astype(np.int32), classes) * classes + guess
    counts = np.bincount(pairs.ravel(), minlength=(classes + 1) * classes)
    return counts.reshape(classes + 1, classes)[:classes]


def accuracy(matrix: np.ndarray) -> float:
    return float(100 * matrix.trace() / max(1, matrix.sum()))


def class_accuracies(matrix: np.ndarray) -> np.ndarray:
    """NaN for a class that the truth never shows."""
    with np.errstate(invalid="ignore"):
        return 100 * matrix.diagonal() / matrix.sum(1)


def mean_iou(matrix: np.ndarray) -> float:
    """Over the classes that the truth or the predictions show."""
    unions = matrix.sum(0) + matrix.sum(1) - matrix.diagonal()
    return float(100 * np.mean(matrix.diagonal()[unions > 0] / unions[unions > 0]))
