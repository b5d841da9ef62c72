"""The limits of float64 on a problem's stiffness: `C` times the kernel's largest value.

A row inside the margin has a dual of about `C`. Its terms in a score must cancel to about 1, which
takes as many digits as the stiffness has. Under a hard margin the duals stay far below `C`.
"""

SOFT_MARGIN, HARD_MARGIN = 1e13, 1e18
MOST_ITERATIONS = 2000  # beyond `SOFT_MARGIN`, ADMM settles early or wanders in round-off


def require_solvable(C: float, largest: float) -> None:
    if C * largest > SOFT_MARGIN:
        raise too_stiff(C, largest)


def too_stiff(C: float, largest: float) -> ValueError:
    return ValueError(
        f"C={C:g} on a kernel whose values reach {largest:.3g} needs more digits than floating "
        "point has. Standardise the features, lower gamma or degree, or let RobustSVCCV choose C "
        "from its default Cs, which follow the kernel's scale."
    )
