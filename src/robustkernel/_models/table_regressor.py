"""The regressor for a table as it is."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray
from sklearn.base import RegressorMixin

from robustkernel._estimators.rows import check_aligned
from robustkernel._estimators.validation import r_squared
from robustkernel._models.frame_training import new_amounts
from robustkernel._models.table_base import TableEstimator


class TableRegressor(RegressorMixin, TableEstimator):
    """A tuned, audited regressor on a pandas or polars frame as it is.

    It reads a table as `TableModel` does, and its `audit` lists the amounts that look wrong.

    Parameters
    ----------
    regressor : RobustSVRCV, MKLRegressorCV or None
        An unfitted template. None is `MKLRegressorCV` if there are views, and otherwise
        `RobustSVRCV`.
    views, id, drop, categorical, numeric, text, missing
        As in `TableModel`.

    Attributes
    ----------
    estimator_ : RobustSVRCV or MKLRegressorCV
        The regressor, fitted on the encoded columns of the rows that have a target.
    wrong_share_, wrong_share_interval_, feature_importances_, feature_importances_std_
        As in `TableModel`.
    view_scores_, encoder_, notes_, views_, target_, columns_
        As in `TableModel`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from robustkernel import TableRegressor
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> y[3] *= 100
    >>> TableRegressor().fit(X, y).audit()["row"].tolist()
    [3]
    """

    _task = "regression"

    def __init__(
        self,
        *,
        regressor: Any = None,
        views: Mapping[str, Any] | None = None,
        id: str | None = None,
        drop: Any = None,
        categorical: Any = None,
        numeric: Any = None,
        text: Any = None,
        missing: Any = (),
    ) -> None:
        self.regressor = regressor
        self.views = views
        self.id = id
        self.drop = drop
        self.categorical = categorical
        self.numeric = numeric
        self.text = text
        self.missing = missing

    def predict_interval(self, X: Any, confidence: float = 0.9) -> NDArray:
        """Give each row an interval that holds its true amount so often.

        Parameters
        ----------
        X : DataFrame, dict or list of dicts
            Has at least the columns that the model uses. A dict is one row.
        confidence : float
            The share of rows whose interval should hold the true amount.

        Returns
        -------
        ndarray of shape (n_rows, 2)
        """
        encoded = self._encode(X)
        return self.estimator_.predict_interval(encoded, confidence)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the variance of `y` that the predictions explain, R squared."""
        check_aligned(X, y=y, sample_weight=sample_weight)
        return r_squared(y, self.predict(X), sample_weight)

    @property
    def _template(self) -> Any:
        return self.regressor

    def _new_targets(self, y: Any) -> tuple[NDArray, NDArray]:
        return new_amounts(y, self._missing)
