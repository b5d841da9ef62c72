import numpy as np
import pytest
from sklearn.model_selection import KFold

from robustkernel import CrowdClassifier, MKLClassifierCV, datasets


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_blended_model_is_the_one_whose_folds_were_calibrated(n_classes):
    data = datasets.make_multiview(150, n_classes=n_classes)
    model = MKLClassifierCV(["rbf"], views=data.views, learn_metric=False, cv=KFold(3))
    folds, held_out = model._fit(data.X, data.y, {}, {}), model.oof_decision_.reshape(150, -1)
    alone = MKLClassifierCV(**model.get_params() | {"losses": ["rch"]}).fit(data.X, data.y)
    assert np.abs(alone.oof_decision_ - model.oof_decision_).max() > 0.05
    assert len(model._expansion.terms) > len(alone._expansion.terms)
    for split, (_, test) in enumerate(KFold(3).split(data.X)):
        scores = folds.side_by_side([split])(data.X[test])
        np.testing.assert_allclose(scores, held_out[test], atol=1e-4)


def test_a_crowds_calibration_reaches_the_rows_that_lack_a_view():
    data = datasets.make_multiview(1300, n_views=2, n_junk=0, separation=3)
    (X, new), y, first = np.split(data.X, [300]), data.y, next(iter(data.views.values()))
    votes = np.transpose([datasets.flip_labels(y[:300], 0.3, random_state=s)[0] for s in range(5)])
    model = CrowdClassifier(MKLClassifierCV(["linear"], views=data.views, ps=[2], Cs=[1]))
    model.fit(X, votes)
    new[:, first] = np.nan
    stated = model.predict_proba(new)
    right = np.mean(stated.argmax(axis=1) == y[300:])
    assert stated.max(axis=1).mean() == pytest.approx(right, abs=0.05)
    with pytest.warns(UserWarning, match="no view at all"):
        bare = model.predict_proba(np.nan * new[:1])[0]
    np.testing.assert_allclose(bare, np.bincount(y) / len(y), atol=0.06)
