import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from robustkernel import RobustSVCCV


# One check sets class weights 10**7 apart and lowers max_iter.
@pytest.mark.filterwarnings("ignore:.*max_iter=1000 :sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks([RobustSVCCV(Cs=[0.3, 3], gammas=[0.1], cv=2)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)
