from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from robustkernel._report.content import Audit, Report
from robustkernel.evaluation._evaluation import Answers, Evaluation, Scored


@pytest.fixture
def make_report():
    """Build a report whose figures are known: in each class of 20 rows, 4 go to the next class."""

    def make(classes=("cat", "dog", "eel"), views=("mrna", "protein"), text="pets", **changes):
        classes = np.array(classes, dtype=object)
        codes = np.arange(20 * len(classes)) // 20
        wrong = np.arange(len(codes)) % 5 == 0
        predicted = (codes + wrong) % len(classes)
        identity = np.eye(len(classes))
        estimator = SimpleNamespace(
            classes_=classes,
            _held_out_proba=lambda: stated,
            label_quality_=np.where(wrong, 0.12, 0.93),
            suspects_=np.flatnonzero(wrong)[::-1],
            suggested_labels_=classes[predicted],
            flip_rates_=0.8 * identity + 0.2 * np.roll(identity, 1, axis=1),
            view_weights_=dict(zip(views, (0.3, 0.7), strict=True)),
            view_weights_std_=dict(zip(views, (0.02, 0.05), strict=True)),
            best_params_={"C": 3.16227766, "loss": text},
        )
        labels, predictions = classes[codes], classes[predicted]
        stated = pd.DataFrame(0.7 * identity[predicted] + 0.3 / len(classes), columns=classes)
        content = {
            "command": "fit",
            "source": f"{text}.csv",
            "target": text,
            "evaluation": Evaluation(
                "a test set",
                Scored(labels),
                Answers(predictions, stated),
                {text: Answers(labels[::-1])},
            ),
            "audit": Audit(estimator, labels, [f"{text}{row}" for row in range(len(codes))], text),
            "notes": [text],
            "arguments": ["fit", "my data.csv", "--target", text],
            "settings": {text: text},
        }
        return Report(**{**content, **changes})

    return make
