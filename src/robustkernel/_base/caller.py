"""Who called: for warnings that point at the user's own line, and for tools that would mislead."""

import inspect
import warnings


def warn_caller(message: str, category: type[Warning] = UserWarning) -> None:
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("robustkernel."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def is_called_by(*prefixes: str) -> bool:
    """Whether any function on the way here has a full name that starts with one of these."""
    frame = inspect.currentframe()
    while frame:
        if f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}".startswith(prefixes):
            return True
        frame = frame.f_back
    return False
