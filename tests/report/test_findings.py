from dataclasses import replace

import numpy as np

from robustkernel import RobustSVCCV
from robustkernel._report import findings
from robustkernel._report.fitted import View, check_labels
from robustkernel.evaluation._scores import out_of_fold_scores, score


def words(items):
    return " ".join(f"{item.headline} {item.detail}" for item in items)


def accuracy_words(labels, predictions, **peers):
    return words(findings.about_accuracy(score(list(labels), list(predictions), peers), "a test"))


def test_a_model_at_the_rate_of_the_largest_class_is_called_no_better():
    labels = "a" * 90 + "b" * 10
    assert "not clearly better" in accuracy_words(labels, "a" * 99 + "b")
    assert "not clearly better" not in accuracy_words(labels, labels)


def test_a_loss_to_a_peer_is_reported_with_its_significance():
    labels = list("a" * 50 + "b" * 50)
    text = accuracy_words(labels, "a" * 70 + "b" * 30, SVC=labels)
    assert "SVC wins on accuracy. Accuracy is 100.0% against this model's 80.0% (p < 0.001)" in text
    assert "2.0 points ahead, which is within chance" in accuracy_words(
        labels, labels, SVC=list("a" * 52 + "b" * 48)
    )


def test_the_hardest_class_is_named_with_what_it_is_taken_for():
    text = accuracy_words("a" * 10 + "b" * 10 + "c", "a" * 10 + "bbbbbbaccc" + "a")
    assert "“b” is the hardest" in text
    assert "finds 60% of its 10 rows, and takes 3 for “c”" in text


def test_no_class_is_the_hardest_when_all_are_level():
    assert "hardest" not in accuracy_words("aaaaabbbbb", "aaaabbbbba")


def test_views_within_their_spread_are_not_ranked():
    views = [View("a", 0.55, 0.01), View("b", 0.45, 0.01), View("junk", 0.0, 0.0)]
    assert "too close" not in findings.about_views(views).detail
    assert "1 gets less than 1%" in findings.about_views(views).detail
    assert "too close" in findings.about_views([views[0]._replace(spread=0.2), views[1]]).detail


def test_an_audit_without_suspects_says_so(make_report):
    audit = make_report().audit
    audit.estimator.suspects_ = np.array([], dtype=int)
    assert "None of the 60 labels" in words(findings.about_labels(check_labels(audit)))


def test_rows_never_held_out_are_left_out_of_the_agreement(make_report):
    audit = make_report(classes=("no", "yes")).audit
    model = RobustSVCCV()
    model.classes_, model._oof_to_decision = audit.estimator.classes_, np.array([[1], [-1.5]])
    model._slope = 1.0
    model.oof_decision_ = np.array([1.0, 2.0, 3.0, np.nan])
    audit = replace(audit, estimator=model)
    scores = out_of_fold_scores(audit.estimator, ["no", "yes", "no", "yes"], None)
    assert scores.confusion.values.tolist() == [[1, 1], [0, 1]]
