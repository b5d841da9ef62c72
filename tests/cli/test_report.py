"""The report of a real fit, read as text."""

import html
import re
from pathlib import Path

import numpy as np

import robustkernel
from robustkernel.evaluation._scores import out_of_fold_scores

MARKUP = "<i>&"


def section(name):
    page = Path("page.html").read_text(encoding="utf-8")
    return re.search(f'<section id="{name}">(.*?)</section>', page, re.DOTALL)[1]


def words(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


def test_the_report_explains_the_fit_and_repeats_it(run, frame):
    frame = frame.drop(columns="a_1").rename(columns={"a_2": f"a_{MARKUP}"})
    frame = frame.assign(b_2=frame["b_2"] + MARKUP, secret=[f"hidden{n}" for n in range(60)])
    frame.loc[0, "label"] = "None"
    frame.to_csv("data.csv", index=False)
    flags = "--id name --drop secret --prefix-views -C 1 --cv 2 --report page.html"
    run(f"fit data.csv -t label -o model.rk {flags}")
    model = robustkernel.load("model.rk")
    assert not re.search("<i>|hidden[0-9]", Path("page.html").read_text(encoding="utf-8"))

    share, spread = model.feature_importances_[1], model.feature_importances_std_[1]
    assert f"Importance a_{MARKUP} {share:.1%} ± {100 * spread:.1f}" in words(section("columns"))
    suspects, (_, telling, noise, colour, *_) = words(section("suspects")), frame.iloc[0]
    assert re.search(f"000 None 007 0.[0-9]+ a_{MARKUP} = {telling} ", suspects)
    assert f"Values a_{MARKUP} {telling} b_1 {noise} b_2 {colour}" in suspects
    assert "judged against the labels in the file" in words(section("curves"))

    assert "standardize" not in section("settings")
    code = html.unescape(re.findall("<code>(.*?)</code>", section("settings"))[-1])
    again = eval(code).fit(frame.drop(columns="label"), frame["label"])
    np.testing.assert_allclose(again.predict_proba(frame), model.predict_proba(frame), atol=1e-6)

    # The curves' probabilities are those that the model would give the out-of-fold scores.
    estimator = model.estimator_
    scale, offset = estimator._oof_to_decision
    estimator.decision_function = lambda scores: scale * scores + offset
    drawn = out_of_fold_scores(estimator, frame["label"], None).forecast.probabilities
    np.testing.assert_allclose(drawn, estimator.predict_proba(estimator.oof_decision_), atol=1e-6)
