import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import roc_auc_score

from robustkernel._views.evidence import auc
from robustkernel._views.fusion import fuse


def test_the_area_is_scikit_learns_and_its_error_the_bootstraps():
    rng = np.random.default_rng(0)
    codes, counts = np.arange(150) % 3, rng.integers(1, 3, 150) * 1.0
    scores = softmax(np.eye(3)[codes] + rng.integers(0, 3, (150, 3)), axis=1)
    area, influence = auc(scores, codes, counts)
    assert area == pytest.approx(
        roc_auc_score(codes, scores, multi_class="ovr", sample_weight=counts)
    )
    draws = rng.multinomial(counts.sum(), counts / counts.sum(), 200)
    spread = np.std([auc(scores, codes, each)[0] for each in draws])
    assert np.sqrt(counts @ influence**2) == pytest.approx(spread, rel=0.15)


def test_fusion_finds_the_true_logits_under_flips():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(3, 8000, 1))
    true = rng.random(8000) < expit(2 * scores[0, :, 0] + scores[1, :, 0] - 1)
    codes, rates = (true ^ (rng.random(8000) < 0.1)) * 1, np.array([[0.9, 0.1], [0.1, 0.9]])
    weights, offsets = fuse(scores, codes, np.ones(8000), rates)
    assert [*weights, *np.diff(offsets)] == pytest.approx([2, 1, 0, -1], abs=0.2)
