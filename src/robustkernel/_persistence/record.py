"""The terms in which the schema is written, and the way between a record and an object."""

import dataclasses
import inspect
from collections.abc import Collection
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple, Self, get_args

from robustkernel._base.arrays import to_numpy

REQUIRED: Any = object()
UNSET: Any = object()

# These may hold anyone's objects, and only `fit` uses them.
_FITTING_PARAMETERS = ("cv", "scoring", "random_state")
# What `set_fit_request` leaves on an estimator.
_SCIKIT_LEARNS_OWN = ("_metadata_request",)


@dataclass(frozen=True)
class NotSaved:
    """Stands in for a splitter, a scorer or a random generator. Fitting again refuses it."""

    description: str

    @classmethod
    def describing(cls, value: object) -> Self:
        return cls(getattr(value, "__name__", type(value).__name__))

    def __repr__(self) -> str:
        return f"<{self.description}, which the model file did not keep: set it again>"


@dataclass(frozen=True)
class Field:
    """One value of a record.

    Attributes
    ----------
    kind : type or union of types
        What the value must be an instance of.
    attribute : str, optional
        Its name in memory, if that is not its name in the file.
    default : optional
        The value if a file has none. `UNSET` stands for an attribute that an object may lack.
    rows : bool
        Whether it holds training rows, which a file stores once for all such fields.
    """

    kind: Any
    attribute: str | None = None
    default: Any = REQUIRED
    rows: bool = False


class Parts(NamedTuple):
    """A record's values, under their names in the file."""

    parameters: dict[str, Any]
    fields: dict[str, Any]
    extra: dict[str, Any]  # what a user has attached to the object


class Record:
    """A type of record: its class in memory, its parameters (separated by spaces) and its fields.

    Parameters are the public arguments of a constructor, so they have the same names in the file,
    and take the constructor's default if a file has none. Fields go to the constructor of a
    dataclass, and are set on any other object. For another layout, override `split` and `build`.
    """

    def __init__(self, cls: type, parameters: str = "", /, **fields: Field) -> None:
        self.cls, self.parameters, self.fields = cls, parameters.split(), fields
        self._attributes = {name: field.attribute or name for name, field in fields.items()}

    def split(self, instance: Any, place: str) -> Parts:
        """Return all that `instance` holds, or refuse it. Errors call it `place`."""
        state = _state(instance)
        parameters = savable({name: state.pop(name) for name in self.parameters})
        fields = {name: state.pop(at) for name, at in self._attributes.items() if at in state}
        arguments = inspect.signature(self.cls).parameters if state else ()
        if unknown := [name for name in state if name.startswith("_") or name in arguments]:
            raise ValueError(
                f"Cannot save {place}: the schema of model files has no place for "
                f"{self.cls.__name__}.{unknown[0]}."
            )
        return Parts(parameters, fields, state)

    def check(self, parts: Parts, place: str) -> None:
        """Raise a `ValueError` unless `parts` follow the schema."""
        _refuse_unknown(parts.parameters, self.parameters, "parameter", place)
        _refuse_unknown(parts.fields, self.fields, "field", place)
        for name, field in self.fields.items():
            if name not in parts.fields:
                if field.default is REQUIRED:
                    raise ValueError(f"{place} lacks the field {name!r}")
            elif not isinstance(value := to_numpy(parts.fields[name]), field.kind):
                kinds = " or ".join(kind.__name__ for kind in get_args(field.kind) or [field.kind])
                raise ValueError(f"{place}.{name} must be {kinds}, not {type(value).__name__}")
        for name in parts.extra:
            if hasattr(self.cls, name) or name in (*self.parameters, *self._attributes.values()):
                raise ValueError(f"{place} would replace {self.cls.__name__}.{name}")

    def build(self, parts: Parts) -> Any:
        """Return the object that has these checked `parts`."""
        state = {
            self._attributes[name]: value
            for name, field in self.fields.items()
            if (value := parts.fields.get(name, field.default)) is not UNSET
        }
        if dataclasses.is_dataclass(self.cls):
            return self.cls(**parts.parameters, **state, **parts.extra)
        instance = self.cls(**parts.parameters)
        vars(instance).update(state | parts.extra)
        return instance


def savable(parameters: dict[str, Any]) -> dict[str, Any]:
    """Return the parameters, with a description in place of a splitter, scorer or generator."""
    return parameters | {
        name: NotSaved.describing(parameters[name])
        for name in _FITTING_PARAMETERS
        if not isinstance(parameters.get(name), Integral | str | NotSaved | None)
    }


def _state(instance: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(instance):
        names = [field.name for field in dataclasses.fields(instance) if field.init]
    else:
        names = [name for name in vars(instance) if name not in _SCIKIT_LEARNS_OWN]
    return {name: getattr(instance, name) for name in names}


def _refuse_unknown(found: Collection[str], known: Collection[str], what: str, place: str) -> None:
    if unknown := [name for name in found if name not in known]:
        raise ValueError(f"{place} has an unknown {what}, {unknown[0]!r}")
