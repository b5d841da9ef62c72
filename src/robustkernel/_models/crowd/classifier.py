"""The estimator for rows that several annotators have labelled."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from robustkernel._base.caller import is_called_by
from robustkernel._classification.crowd.consensus import Consensus, find_consensus
from robustkernel._classification.crowd.findings import accuracies, weighted_vote, worth_of_a_vote
from robustkernel._classification.crowd.votes import Votes
from robustkernel._estimators.rows import check_aligned
from robustkernel._estimators.svc_cv import RobustSVCCV
from robustkernel._estimators.tuned_classifier import TunedClassifier
from robustkernel._models.crowd.votes import votes_from_matrix
from robustkernel._models.table_base import TableEstimator
from robustkernel._models.table_model import TableModel
from robustkernel._models.templates import estimator_of
from robustkernel._models.training import TrainingSet
from robustkernel._tables.frames import is_frame


class CrowdClassifier(ClassifierMixin, BaseEstimator):
    """A classifier, a consensus and a verdict on each annotator, from several votes per row.

    A classifier learns from the votes. Its out-of-fold probabilities are then each row's prior in
    a model of how every annotator confuses the classes.

    Parameters
    ----------
    classifier : RobustSVCCV, MKLClassifierCV, TableModel or None
        An unfitted template. None is `TableModel` for a frame, and otherwise `RobustSVCCV`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    consensus_ : ndarray of shape (n_samples,)
        Each training row's likeliest class, given its features and its votes.
    consensus_proba_ : ndarray of shape (n_samples, n_classes)
    relabel_order_ : ndarray of shape (n_samples,)
        Positions of all rows, starting with those that another vote would tell most about.
    relabel_gain_ : ndarray of shape (n_samples,)
        For each row, how much that is, in bits.
    annotators_ : ndarray of shape (n_annotators,)
        The names of the columns of `votes`, or their positions. The next four follow this order.
    annotator_votes_ : ndarray of shape (n_annotators, n_classes)
        How often each annotator gave each class.
    annotator_accuracy_ : ndarray of shape (n_annotators,)
        The estimated share of right votes. It is NaN for an annotator without any vote.
    annotator_accuracy_interval_ : ndarray of shape (n_annotators, 2)
        Its 95% interval. It cannot allow for a mistake that the whole crowd makes on a class.
    annotator_confusion_ : ndarray of shape (n_annotators, n_classes, n_classes)
        The estimated share of each true class (row) that gets each vote (column).
    estimator_ : RobustSVCCV, MKLClassifierCV, TableModel or None
        The fitted classifier, with its importances and `explain`. None without features.

    Examples
    --------
    >>> import numpy as np
    >>> from robustkernel import CrowdClassifier, datasets
    >>> data = datasets.make_moons(200)
    >>> rates = {0: 0.05, 1: 0.2, 2: 0.4}
    >>> votes = [datasets.flip_labels(data.y, r, random_state=s)[0] for s, r in rates.items()]
    >>> model = CrowdClassifier().fit(data.X, np.column_stack(votes))
    >>> model.annotator_accuracy_.argsort().tolist()
    [2, 1, 0]
    """

    def __init__(self, classifier: Any = None) -> None:
        self.classifier = classifier

    def fit(self, X: Any, votes: Any, groups: Any = None) -> Self:
        """Learn the classifier, the consensus and the annotators' confusions.

        Parameters
        ----------
        X : array, DataFrame, sparse matrix or None
            Whatever `classifier` takes. It must not hold the votes, or labels made from them.
            With None, or no columns, the votes alone give the consensus, and nothing predicts.
        votes : array-like or DataFrame of shape (n_samples, n_annotators)
            Classes, with NaN or None for no vote. A row without any gets its consensus from the
            features alone.
        groups : array-like of shape (n_samples,), optional
            Rows of one group, such as a patient, stay in one fold.
        """
        template = self.classifier
        if template is None:
            template = TableModel() if is_frame(X) else RobustSVCCV()
        if not isinstance(template, TunedClassifier | TableModel):
            raise TypeError(
                "classifier must be a RobustSVCCV, an MKLClassifierCV, a TableModel or None; "
                f"got {template!r}."
            )
        check_aligned(X, votes=votes, groups=groups)
        given = votes_from_matrix(votes, X)
        if X is None or getattr(X, "shape", ())[1:] == (0,):
            return self._fit_votes_alone(given)
        return self._fit_votes(given, lambda y, weights: clone(template).fit(X, y, weights, groups))

    def _fit_votes(self, votes: Votes, train: Callable[[NDArray, NDArray], Any]) -> Self:
        """`train` returns a classifier that was fitted on these labels and weights."""
        codes, weights = weighted_vote(votes)
        model = train(votes.classes[codes], weights)
        self.__dict__.pop("_classes", None)
        return self._set_consensus(model, votes, estimator_of(model)._reconcile(votes, codes))

    def _fit_votes_alone(self, votes: Votes) -> Self:
        self._classes = votes.classes
        return self._set_consensus(None, votes, find_consensus(votes))

    def _set_consensus(self, model: Any, votes: Votes, consensus: Consensus) -> Self:
        self.estimator_, self.consensus_proba_ = model, consensus.rows.truth
        self.relabel_gain_ = worth_of_a_vote(votes, consensus)
        self.annotators_, self.annotator_votes_ = votes.names, votes.by_annotator().astype(int)
        self.annotator_accuracy_, self.annotator_accuracy_interval_ = accuracies(votes, consensus)
        self.annotator_confusion_ = consensus.confusions
        return self

    def _without_ids(self) -> Self:
        crowd = copy(self)
        crowd.estimator_ = self.estimator_._without_ids()
        return crowd

    @property
    def classes_(self) -> NDArray:
        return self._classes if self.estimator_ is None else self.estimator_.classes_

    @property
    def consensus_(self) -> NDArray:
        return self.classes_[self.consensus_proba_.argmax(axis=1)]

    @property
    def relabel_order_(self) -> NDArray:
        return np.argsort(-self.relabel_gain_, kind="stable")

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> NDArray:
        return self.estimator_.feature_names_in_

    def predict(self, X: Any) -> NDArray:
        """Predict each new row's true class from its features."""
        self._check_predicting()
        return self.estimator_.predict(X)

    def predict_proba(self, X: Any) -> NDArray:
        """Return the probability of each true class, with columns in the order of `classes_`."""
        self._check_scoring()
        return self.estimator_.predict_proba(X)

    def decision_function(self, X: Any) -> NDArray:
        """Return a score per row for two classes, positive for ``classes_[1]``; else per class."""
        self._check_scoring()
        return self.estimator_.decision_function(X)

    def predict_set(self, X: Any, confidence: float = 0.9) -> NDArray:
        """Return booleans (rows, classes) that mark a set which holds the true class so often."""
        self._check_predicting()
        return self.estimator_.predict_set(X, confidence)

    def _check_predicting(self) -> None:
        check_is_fitted(self)
        if self.estimator_ is None:
            raise ValueError(
                "This CrowdClassifier was fitted on votes without features, so it cannot predict "
                "new rows. Its result is consensus_."
            )

    def _check_scoring(self) -> None:
        self._check_predicting()
        # It numbers each annotator's votes anew, gaps and all, and pads a column per annotator.
        if is_called_by("sklearn.model_selection._validation._fit_and_predict"):
            raise ValueError(
                "cross_val_predict takes each column of votes for a target of its own, so it can "
                'give only method="predict". For probabilities, loop over the folds.'
            )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.classifier or RobustSVCCV()).input_tags
        return tags


def fit_rows(
    model: TableEstimator, rows: TrainingSet, place: Callable[[Any], Any], *, quiet: bool = False
) -> CrowdClassifier | None:
    """Fit the model on a table's rows. If they have votes, return the crowd's model around it."""
    if rows.votes is None:
        model._fit_rows(rows, place, quiet=quiet)
        return None
    return CrowdClassifier()._fit_votes(
        rows.votes, lambda y, w: model._fit_rows(replace(rows, y=y, weights=w), place, quiet=quiet)
    )
