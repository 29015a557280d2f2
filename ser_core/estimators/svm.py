"""An RBF support vector classifier with a vectorized decision function."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

_BATCH_SIZE = 1024  # Rows of the kernel matrix in memory at a time.


class RadialSVM(ClassifierMixin, BaseEstimator):
    """Equivalent to ``SVC(break_ties=True)``, with scores computed by matrix products.

    libsvm scores one row at a time, about 20 times slower, and permutation SHAP scores many rows.

    Parameters
    ----------
    C
        Inverse regularization strength.
    class_weight
        None, or "balanced" to weight classes by their inverse frequency.

    Attributes
    ----------
    classes_
        Sorted unique labels, shape (n_classes,).
    gamma_
        Kernel coefficient, as for ``SVC(gamma="scale")``.
    support_vectors_
        Shape (n_vectors, n_features).
    ovo_coef_, ovo_intercept_
        The one-vs-one classifiers, shapes (n_vectors, n_pairs) and (n_pairs,).
    """

    def __init__(self, C: float = 1.0, class_weight: str | None = None) -> None:
        self.C = C
        self.class_weight = class_weight

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit on `X`, shape (n_samples, n_features), and labels `y`, shape (n_samples,)."""
        values, labels = validate_data(self, X, y, dtype=np.float64)
        self.gamma_ = 1 / (values.shape[1] * (values.var() or 1))
        svm = SVC(C=self.C, gamma=self.gamma_, class_weight=self.class_weight).fit(values, labels)
        self.classes_ = svm.classes_
        self.support_vectors_ = svm.support_vectors_
        self.ovo_intercept_ = svm.intercept_
        vector_classes = np.repeat(np.arange(len(self.classes_)), svm.n_support_)
        first, second = np.triu_indices(len(self.classes_), 1)
        self.ovo_coef_ = (
            svm.dual_coef_[second - 1] * (vector_classes == first[:, None])
            + svm.dual_coef_[first] * (vector_classes == second[:, None])
        ).T
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return one-vs-one votes for `X`, with the summed margins as a tie-breaker.

        The shape is (n_samples, n_classes). For two classes it is the margin, shape (n_samples,).
        """
        check_is_fitted(self)
        values = validate_data(self, X, reset=False, dtype=np.float64)
        kernels = (
            rbf_kernel(values[batch], self.support_vectors_, self.gamma_)
            for batch in gen_batches(len(values), _BATCH_SIZE)
        )
        margins = np.concatenate([kernel @ self.ovo_coef_ for kernel in kernels])
        margins += self.ovo_intercept_
        if len(self.classes_) == 2:
            return margins.ravel()
        one_hot = np.eye(len(self.classes_))
        first, second = np.triu_indices(len(self.classes_), 1)
        votes = (margins >= 0) @ one_hot[first] + (margins < 0) @ one_hot[second]
        margin_sums = margins @ (one_hot[first] - one_hot[second])
        # As in scikit-learn, the tie-breaker is in (-1/3, 1/3), so it cannot outweigh a vote.
        return votes + margin_sums / (3 * (np.abs(margin_sums) + 1))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the label with the highest score for each row of `X`."""
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]
