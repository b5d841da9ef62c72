"""A quasi-Newton solver for the squared hinge on the features of several kernels."""
