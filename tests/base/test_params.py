import pickle

import pytest
from sklearn.base import clone
from sklearn.gaussian_process.kernels import RBF
from sklearn.utils import estimator_html_repr

from robustkernel import Kernel, MKLClassifier
from robustkernel.criteria import Ball, Trace
from robustkernel.losses import RCH, CLoss, Hinge, RescaledHinge


@pytest.mark.parametrize(
    "text", ["RCH(sigma=0.7)", "Hinge()", "Ball(cap=0.2)", "Trace()", "Kernel(kind='rbf', width=2)"]
)
def test_a_setting_prints_as_typed_and_equals_its_copies(text):
    setting = eval(text, {cls.__name__: cls for cls in (RCH, Hinge, Ball, Trace, Kernel)})
    assert repr(setting) == text
    assert type(setting).__name__ in estimator_html_repr(setting)
    assert len({setting, clone(setting), pickle.loads(pickle.dumps(setting))}) == 1


def test_settings_differ_by_class_and_by_parameter():
    assert len({CLoss(1), CLoss(2), RescaledHinge(1)}) == 3


def test_nested_parameters_change_only_the_clone():
    model = MKLClassifier(Kernel("rbf"), criterion=Ball(), loss=RCH())
    changed = clone(model).set_params(kernels__width=2, criterion__cap=0.1, loss__sigma=3)
    assert (changed.kernels, changed.loss) == (Kernel("rbf", width=2), RCH(3))
    assert changed.get_params()["criterion__cap"] == 0.1
    assert (model.kernels, model.criterion, model.loss) == (Kernel("rbf"), Ball(), RCH())
    with pytest.raises(ValueError, match="Invalid parameter 'width'"):
        model.set_params(loss__width=1)


def test_a_kernels_name_lists_its_own_parameters_in_the_constructors_order(blobs):
    kernels = [Kernel("poly", degree=2, coef0=1), Kernel(RBF(2.0))]
    model = MKLClassifier(kernels).fit(*blobs(20))
    assert model.kernel_names_ == ["poly(degree=2, coef0=1)", "callable"]
