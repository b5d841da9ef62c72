"""How well a model predicts rows that took no part in fitting it or choosing its settings."""

from robustkernel.evaluation._evaluate import evaluate
from robustkernel.evaluation._evaluation import Evaluation

__all__ = ["Evaluation", "evaluate"]
