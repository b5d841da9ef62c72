"""Artificial data with a known Bayes rule, and ways to corrupt any data on purpose."""

from robustkernel.datasets._generators import (
    Dataset,
    make_checkerboard,
    make_gaussians,
    make_moons,
    make_multiview,
)
from robustkernel.datasets._noise import add_outliers, flip_far_labels, flip_labels, swap_amounts

__all__ = [
    "Dataset",
    "add_outliers",
    "flip_far_labels",
    "flip_labels",
    "make_checkerboard",
    "make_gaussians",
    "make_moons",
    "make_multiview",
    "swap_amounts",
]
