"""Objects that scikit-learn can clone, compare and search over."""

from sklearn.base import BaseEstimator


class Parameterised(BaseEstimator):
    """Base of losses, criteria and kernels: two are equal if their parameters are."""

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash((type(self), *self.get_params(deep=False).values()))
