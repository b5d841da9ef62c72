import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from robustkernel import MKLClassifierCV, RobustSVCCV, audit_labels, datasets, load, save

QUICK = {"Cs": [0.1, 1], "gammas": [0.05]}
NAMES = np.array(["low", "high", "mid"])


@pytest.fixture(scope="module")
def scored():
    data = datasets.make_gaussians(600, n_classes=3, separation=4)
    true = NAMES[data.y]
    given = datasets.flip_labels(true, 0.2, random_state=1)[0]
    proba = cross_val_predict(LogisticRegression(), data.X, given, method="predict_proba")
    return data.X, true, given, proba


def test_another_models_probabilities_find_and_count_the_flips(scored):
    _, true, given, proba = scored
    found = audit_labels(given, proba)
    assert len(np.setxor1d(found.suspects, np.flatnonzero(true != given))) < 30
    assert np.mean(found.suggested_labels == true) > 0.94
    assert found.wrong_share == pytest.approx(0.2, abs=0.02)
    assert "of 600 labels are wrong" in repr(found)


def test_columns_follow_classes_or_a_frames_headings(scored):
    *_, given, proba = scored
    plain, backwards = audit_labels(given, proba), np.sort(NAMES)[::-1]
    named = audit_labels(given, proba[:, ::-1], classes=backwards)
    framed = audit_labels(given, pd.DataFrame(proba[:, ::-1], columns=backwards))
    for other in (named, framed):
        np.testing.assert_allclose(other.label_quality, plain.label_quality, atol=5e-3)
        np.testing.assert_allclose(other.flip_rates[::-1, ::-1], plain.flip_rates, atol=5e-3)


def test_a_confident_model_that_many_labels_contradict_shows_flips_and_not_overlap():
    true = np.arange(500) % 2
    given, flipped = datasets.flip_labels(true, 0.2)
    found = audit_labels(given, true.astype(float))
    assert set(found.suspects) == set(flipped)
    assert found.wrong_share_interval == pytest.approx((0.2, 0.2), abs=0.01)


def test_probabilities_that_say_nothing_accuse_nobody(scored):
    *_, given, proba = scored
    with pytest.warns(UserWarning, match="no better than chance"):
        found = audit_labels(given, proba[::-1])
    assert not len(found.suspects) and found.wrong_share_interval == pytest.approx((0, 2 / 3))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p: {"proba": p * 100}, "row 0 has a value outside 0 to 1"),
        (lambda p: {"proba": p / 2}, "row 0 does not sum to 1"),
        (lambda p: {"proba": np.where(np.arange(600)[:, None] == 7, np.nan, p)}, "row 7 .*NaN"),
        (lambda p: {"proba": p[:, :2]}, r"shape \(600, 2\), but there are 600 labels of 3"),
        (lambda p: {"proba": np.full(p.shape, "a")}, "which are numbers"),
        (lambda _: {"classes": ["low", "high", "other"]}, "y has 'mid' in row"),
        (lambda _: {"verdicts": [None] * 599 + ["hgih"]}, "'hgih' in row 599, which is no class"),
        (lambda _: {"verdicts": ["low"]}, r"verdicts has shape \(1,\)"),
        (lambda _: {"flip_rates": 2 / 3}, "below 0.667, .* no better than chance"),
        (lambda _: {"flip_rates": -0.1}, "at least 0"),
        (lambda _: {"flip_rates": "high"}, 'must be "auto", one rate, or a matrix'),
        (lambda _: {"flip_rates": np.eye(3) * 2}, "sum to 1"),
        (lambda _: {"flip_rates": np.eye(3)[::-1]}, "at or beyond chance"),
    ],
)
def test_bad_input_is_named(scored, change, message):
    *_, given, proba = scored
    with pytest.raises(ValueError, match=message):
        audit_labels(**{"y": given, "proba": proba} | change(proba))


@pytest.mark.parametrize("model", [RobustSVCCV(**QUICK), MKLClassifierCV(Cs=[1])])
def test_verdicts_train_the_model_and_count_as_evidence(scored, model, tmp_path):
    X, true, given, _ = scored
    model.fit(X, given)
    checked = np.isin(np.arange(600), [*model.suspects_[:40], *model.suspects_[-40:]])
    save(model.fit(X, given, verdicts=np.where(checked, true, None)), tmp_path / "m.rk")
    model = load(tmp_path / "m.rk")
    assert model.wrong_share_ == pytest.approx(0.2, abs=0.02)
    assert np.isin(np.flatnonzero((true != given) & ~checked), model.suspects_).mean() > 0.8
    mended = type(model)(**model.get_params()).fit(X, np.where(checked, true, given))
    np.testing.assert_array_equal(model.oof_decision_, mended.oof_decision_)


def test_a_rate_of_zero_says_that_the_labels_are_right(scored):
    X, _, given, _ = scored
    model = RobustSVCCV(**QUICK, flip_rates=0).fit(X, given)
    assert not len(model.suspects_) and model.wrong_share_ < 1e-6
    assert model.predict_proba(X).max(axis=1).mean() == pytest.approx(0.78, abs=0.04)


@pytest.mark.parametrize("flip", [0, 0.2])
def test_sets_hold_the_true_class(flip):
    train, test = (datasets.make_gaussians(n, n_classes=3, random_state=n) for n in (1500, 4000))
    model = RobustSVCCV(**QUICK).fit(train.X, datasets.flip_labels(train.y, flip)[0])
    sets = model.predict_set(test.X, 0.95)
    assert sets[np.arange(4000), test.y].mean() == pytest.approx(0.95, abs=0.02)
    assert np.all(sets >= model.predict_set(test.X, 0.8))
    with pytest.raises(ValueError, match="confidence must be between 0 and 1"):
        model.predict_set(test.X, 95)


def subjects():
    """Each of 120 subjects has six rows, any one of which says little."""
    random, groups = np.random.default_rng(0), np.repeat(np.arange(120), 6)
    true = np.arange(120) % 2
    given, flipped = datasets.flip_labels(true, 0.15)
    X = random.normal(size=(720, 3)) + true[groups, None]
    return X, true[groups], given[groups], groups, flipped


def test_a_subjects_rows_pool_their_evidence_and_it_is_listed_once():
    X, true, given, groups, flipped = subjects()
    model = RobustSVCCV(**QUICK).fit(X, given, groups=groups)
    listed = groups[model.suspects_]
    assert len(set(listed)) == len(listed) and len(np.setxor1d(listed, flipped)) <= 4
    assert not np.ptp(model.label_quality_.reshape(120, 6), axis=1).any()
    assert np.mean(model.suggested_labels_ == true) > 0.96
    # One row is still as uncertain as it was.
    stated = model.predict_proba(X).max(axis=1).mean()
    assert stated == pytest.approx(model.score(X, true), abs=0.04)


def test_a_verdict_applies_to_all_rows_of_its_subject():
    X, true, given, groups, flipped = subjects()
    verdicts = np.where(np.arange(720) == 6 * flipped[0] + 2, true, np.nan)
    model = RobustSVCCV(**QUICK).fit(X, given, groups=groups, verdicts=verdicts)
    own = groups == flipped[0]
    assert not model.label_quality_[own].any() and not own[model.suspects_].any()
    assert np.all(model.suggested_labels_[own] == true[own])


@pytest.mark.parametrize("size", [6, 1])
def test_groups_whose_labels_differ_or_agree_by_luck_are_no_subjects(scored, size):
    *_, given, proba = scored
    groups = np.arange(600) // size
    groups[np.flatnonzero(given == given[0])[1]] = groups[0]
    grouped, plain = audit_labels(given, proba, groups=groups), audit_labels(given, proba)
    np.testing.assert_array_equal(grouped.suspects, plain.suspects)
