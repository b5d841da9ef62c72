"""The classifier for a table as it is."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray
from sklearn.base import ClassifierMixin

from robustkernel._estimators.rows import check_aligned
from robustkernel._estimators.validation import accuracy
from robustkernel._models.frame_training import new_labels
from robustkernel._models.table_base import TableEstimator


class TableModel(ClassifierMixin, TableEstimator):
    """A tuned, audited classifier on a pandas or polars frame as it is.

    Columns may hold numbers, categories, dates, free text or embeddings, with gaps. Ids, paths and
    names are left out. The commands fit and save this class, so a file and its frame give the same
    model. To predict, columns match by name, in any order and letter case, and extra ones are
    ignored.

    Parameters
    ----------
    classifier : RobustSVCCV, MKLClassifierCV or None
        An unfitted template, whose `standardize` is ignored. None is `MKLClassifierCV` if there are
        views, as there are when text or embeddings stand beside other columns, and otherwise
        `RobustSVCCV`.
    views : dict, optional
        Each view's name and columns. Columns in no view are left out. A row may lack a view: it
        has only gaps there or, to predict, `X` has none of those columns.
    id : str, optional
        The column, or the pandas index of that name, that names each row in `audit`. It is not a
        feature.
    drop : str or list, optional
        Columns to leave out: names, globs such as ``"raw_*"``, or positions. An integer is always
        a position, so the column labelled 20 is ``"20"``.
    categorical : str or list, optional
        Columns whose values are categories, whatever they look like.
    numeric : str or list, optional
        Columns of numbers, even if they look like an id or a code.
    text : str or list, optional
        Columns of free text, whatever they look like.
    missing : str, number or list
        Further words or codes for "no value", such as -999.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        From a file, integers if all labels were plain integers, and otherwise strings.
    estimator_ : RobustSVCCV or MKLClassifierCV
        The classifier, fitted on the encoded columns of the rows that have a label.
    encoder_ : object
        What was learned about the columns.
    feature_importances_, feature_importances_std_ : ndarray of shape (n_features_in_,)
        Each input column's share in the decisions, and its spread over the folds. A column that
        was left out has none.
    wrong_share_, wrong_share_interval_
        The estimated share of the given labels that is wrong, and its 90% interval.
    view_scores_, view_quality_
        Those of an `MKLClassifierCV`. The second has a row for each row with a label.
    notes_ : tuple of str
        What was done to the columns. Leaving one out gives a warning instead.
    views_ : dict of str to tuple of str
        Each view's columns. Empty for a model without views.
    target_ : str
        Name of the labels; empty if they had none.
    columns_ : tuple of str
        All columns of the training table, in order.
    estimator, encoder, target, columns
        The same, without the underscore.

    Notes
    -----
    ``robustkernel fit`` sets `views`, `id` and `missing` to what it found, with the table's own
    names. If it read a LIBSVM file, the model takes a sparse matrix whose column ``j`` is the
    file's index ``j``, and its importances and parts are those of ``encoder_.indices``. If it read
    kernels, the model takes a stack of shape (rows, training rows, kernels), or, if the kernels
    came as tables, a DataFrame with the same columns.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from robustkernel import TableModel
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> list(TableModel().fit(X, y).audit(top=3))[:4]
    ['row', 'given_label', 'suggested_label', 'score']
    """

    _task = "classification"

    def __init__(
        self,
        *,
        classifier: Any = None,
        views: Mapping[str, Any] | None = None,
        id: str | None = None,
        drop: Any = None,
        categorical: Any = None,
        numeric: Any = None,
        text: Any = None,
        missing: Any = (),
    ) -> None:
        self.classifier = classifier
        self.views = views
        self.id = id
        self.drop = drop
        self.categorical = categorical
        self.numeric = numeric
        self.text = text
        self.missing = missing

    @property
    def classes_(self) -> NDArray:
        return self.estimator_.classes_

    def predict_proba(self, X: Any) -> NDArray:
        """Estimate the probability that each class is a row's true one.

        Parameters
        ----------
        X : DataFrame, dict or list of dicts
            Has at least the columns that the model uses. A dict is one row.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            Columns are in the order of `classes_`.
        """
        encoded = self._encode(X)
        return self.estimator_.predict_proba(encoded)

    def predict_set(self, X: Any, confidence: float = 0.9) -> NDArray:
        """Give each row a set of classes that holds its true one so often.

        Parameters
        ----------
        X : DataFrame, dict or list of dicts
            Has at least the columns that the model uses. A dict is one row.
        confidence : float
            The share of rows whose set should hold the true class.

        Returns
        -------
        ndarray of bool, of shape (n_rows, n_classes)
            Columns are in the order of `classes_`. A set is empty if no class is likely enough.
        """
        encoded = self._encode(X)
        return self.estimator_.predict_set(encoded, confidence)

    def decision_function(self, X: Any) -> NDArray:
        """Score each row.

        Parameters
        ----------
        X : DataFrame, dict or list of dicts
            Has at least the columns that the model uses. A dict is one row.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            With two classes, a positive score favours ``classes_[1]``.
        """
        encoded = self._encode(X)
        return self.estimator_.decision_function(encoded)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows whose class is predicted, weighted if weights are given."""
        check_aligned(X, y=y, sample_weight=sample_weight)
        return accuracy(y, self.predict(X), sample_weight)

    @property
    def view_quality_(self) -> NDArray:
        return self.estimator_.view_quality_

    @property
    def _template(self) -> Any:
        return self.classifier

    def _new_targets(self, y: Any) -> tuple[NDArray, NDArray]:
        return new_labels(y, self.classes_, self._missing)
