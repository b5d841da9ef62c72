"""Model files. `schema` says what they hold; docs/model-files.md says how to change it."""

from robustkernel._persistence.archive import DOCUMENT, load, save

__all__ = ["DOCUMENT", "load", "save"]
