"""Save and load models: a ZIP archive of one JSON document and NumPy arrays."""

import json
import math
import os
import zipfile
import zlib
from functools import cache, partial
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from robustkernel import __version__
from robustkernel._persistence.codec import Decoder, Encoder
from robustkernel._persistence.migration import from_version_1
from robustkernel._persistence.schema import MODELS
from robustkernel._tables.formats.atomic import atomic_path

FORMAT = "robustkernel"
FORMAT_VERSION = 3
DOCUMENT = "model.json"
MAX_UNPACKED_BYTES = 4 << 30
# Parsed JSON takes many times its size in memory, so it has a limit of its own.
MAX_DOCUMENT_BYTES = 256 << 20

# What the ZIP, JSON and array readers, and our constructors, raise for bytes that are not ours.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(ArithmeticError, AttributeError, LookupError, TypeError, ValueError),
)


class _Refusal(ValueError):
    """A reason not to open a file, other than damage."""


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to a file that every later release can open.

    The file holds data only, never code. Like any kernel model, it contains training rows.
    An existing file is replaced only once the new one is complete.

    Parameters
    ----------
    model : one of robustkernel's estimators
        Tensors are saved as NumPy arrays. Of a splitter, a scorer or a random generator,
        which prediction does not need, only a description is saved.
    path : str or path-like
        Where to write. The usual suffix is ``.rk``.

    Raises
    ------
    TypeError
        If `model` is not one of them.
    ValueError
        If it is not fitted, holds code such as a callable kernel, or exceeds 4 GiB.
    """
    if not _is_model(model):
        raise TypeError(
            f"save(model, path) takes one of {', '.join(MODELS)} as its first argument, "
            f"not {type(model).__name__}."
        )
    check_is_fitted(model)
    encoder = Encoder()
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "written_by": __version__}
    content = {"model": encoder.encode(model, "model"), "row_tables": encoder.row_tables()}
    document = json.dumps(header | content, allow_nan=False)
    with (
        atomic_path(path) as temporary,
        zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        with archive.open(DOCUMENT, "w") as member:
            member.write(document.encode())
        for name, array in encoder.arrays.items():
            with archive.open(name, "w", force_zip64=True) as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)
        _check_size(archive, "The model")


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model written by `save` or by the command line, in this or any earlier release.

    Loading runs no code from the file, and builds only this package's own classes.

    Parameters
    ----------
    path : str or path-like
        The model file.

    Returns
    -------
    model : one of robustkernel's estimators
        A model of the class that was saved, with the same predictions.

    Raises
    ------
    ValueError
        If the file is not a model, is damaged, has a newer format, or unpacks to over 4 GiB.
    """
    name = repr(os.fspath(path))
    with open(path, "rb") as file:
        try:
            return _read_model(file, name)
        except _Refusal as refusal:
            raise ValueError(str(refusal)) from None
        except _DAMAGE as error:
            raise ValueError(
                f"{name} is truncated or damaged ({error}). Copy it again from its source, "
                "or fit the model again."
            ) from error


def _read_model(file: IO[bytes], name: str) -> Any:
    if file.read(2) != b"PK":
        raise _foreign(name)
    with zipfile.ZipFile(file) as archive:
        _check_size(archive, name)
        document = _read_document(archive, name)
        if document["format_version"] == 1:
            document = from_version_1(document)
        # The cache reads an array once, however often it is named.
        decoder = Decoder(cache(partial(_read_array, archive)), document["row_tables"])
        model = decoder.decode(document["model"], "model")
    if not _is_model(model):
        raise ValueError("it holds no model")
    return model


def _is_model(value: Any) -> bool:
    return any(type(value) is record.cls for record in MODELS.values())


def _read_document(archive: zipfile.ZipFile, name: str) -> dict[str, Any]:
    if DOCUMENT not in archive.namelist():
        raise _foreign(name)
    with _open_member(archive, DOCUMENT) as member:
        document = json.loads(member.read(archive.getinfo(DOCUMENT).file_size))
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise _foreign(name)
    if document["format_version"] > FORMAT_VERSION:
        raise _Refusal(
            f"{name} was written by a newer robustkernel, in format version "
            f"{document['format_version']}. This release, {__version__}, reads up to version "
            f"{FORMAT_VERSION}. Upgrade robustkernel to open it."
        )
    return document


def _read_array(archive: zipfile.ZipFile, name: str) -> NDArray:
    with _open_member(archive, name) as member:
        # NumPy allocates whatever the header claims, so compare that with the size first.
        npy.read_magic(member)
        shape, _, dtype = npy.read_array_header_1_0(member)
        if member.tell() + math.prod(shape) * dtype.itemsize != archive.getinfo(name).file_size:
            raise ValueError(f"{name} is not a plain array of the size that it states")
        member.seek(0)
        return np.asarray(npy.read_array(member, allow_pickle=False))


def _open_member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    # Under other methods, zipfile unpacks without regard to the stated size.
    if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is compressed by a method other than deflate")
    return archive.open(name)


def _check_size(archive: zipfile.ZipFile, subject: str) -> None:
    total = sum(member.file_size for member in archive.infolist())
    text = sum(member.file_size for member in archive.infolist() if member.filename == DOCUMENT)
    for size, limit, scope in (
        (total, MAX_UNPACKED_BYTES, "a model file"),
        (text, MAX_DOCUMENT_BYTES, "a model file's JSON"),
    ):
        if size > limit:
            raise _Refusal(
                f"{subject} unpacks to {size / 2**20:,.0f} MiB, over the limit of "
                f"{limit / 2**20:,.0f} MiB for {scope}. A lower `rank` or fewer columns make a "
                "model smaller."
            )


def _foreign(name: str) -> _Refusal:
    return _Refusal(
        f"{name} is not a robustkernel model file. Those are written by `robustkernel fit -o` "
        "and by `robustkernel.save`."
    )
