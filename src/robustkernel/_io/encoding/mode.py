"""How far a kernel lets numbers be rescaled."""

from enum import Enum, auto


class Scaling(Enum):
    STANDARD = auto()
    POSITIVE = auto()  # scaled but neither centred nor warped: chi2 takes no negative values
    NONE = auto()  # tanimoto counts what two rows share
