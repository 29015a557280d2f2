"""Classification metrics from confusion matrices.

Unlike `sklearn.metrics`, these accept a batch of matrices, as the bootstrap requires.
"""

import numpy as np

METRIC_TITLES = {"accuracy": "Accuracy", "uar": "UAR", "precision": "Precision", "f1": "Macro F1"}

_MIN_DENOMINATOR = 1e-9


def compute_confusion(y_true: np.ndarray, y_pred: np.ndarray, class_count: int) -> np.ndarray:
    """Return the confusion matrix, with one row per true class.

    Parameters
    ----------
    y_true, y_pred
        Class indices, shape (n_samples,).
    class_count
        Number of rows and columns of the result.
    """
    flat_indices = y_true.astype(np.int64) * class_count + y_pred
    return np.bincount(flat_indices, minlength=class_count**2).reshape(class_count, class_count)


def compute_scores(confusion: np.ndarray) -> dict[str, np.ndarray]:
    """Return each metric of `METRIC_TITLES`, in [0, 1], with the batch shape of `confusion`.

    Parameters
    ----------
    confusion
        Shape (..., n_classes, n_classes). Macro averages omit classes with no true samples.
    """
    true_positives = np.diagonal(confusion, axis1=-2, axis2=-1)
    true_counts = confusion.sum(axis=-1)
    predicted_counts = confusion.sum(axis=-2)

    def compute_macro_average(denominators: np.ndarray) -> np.ndarray:
        ratios = true_positives / np.maximum(denominators, _MIN_DENOMINATOR)
        return ratios.sum(axis=-1) / (true_counts > 0).sum(axis=-1)

    return {
        "accuracy": true_positives.sum(axis=-1) / true_counts.sum(axis=-1),
        "uar": compute_macro_average(true_counts),
        "precision": compute_macro_average(predicted_counts),
        "f1": compute_macro_average((true_counts + predicted_counts) / 2),
    }


def compute_uar(y_true: np.ndarray, y_pred: np.ndarray) -> float:
    """Return the unweighted average recall of the class indices `y_pred` against `y_true`."""
    class_count = int(max(y_true.max(), y_pred.max())) + 1
    return float(compute_scores(compute_confusion(y_true, y_pred, class_count))["uar"])
