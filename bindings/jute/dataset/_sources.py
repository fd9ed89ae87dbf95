"""Getting a standard data set's files onto the disk."""

import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._files.atomic import replacing
from .._files.download import download


def obtain(url: str, path: Path, checksum: str, may_download: bool) -> Path:
    """Returns `path`, after downloading it if it is missing and `may_download`."""
    if not may_download and not path.exists():
        raise FileNotFoundError(f"{path} is missing; pass download=True, or put {url} there")
    return download(url, path, checksum)


def extract(archive: Path, names: Sequence[str], folder: Path) -> None:
    """Writes the named files of a zip or tar archive under `folder`, each in one step.

    The paths are the caller's and never the archive's, and links are not made, so nothing can land elsewhere.
    """
    try:
        if archive.suffix == ".zip":
            with zipfile.ZipFile(archive) as zipped:
                for name in names:
                    _copy(zipped.open(name), folder / name)
        else:
            with tarfile.open(archive) as tarred:
                files = {member.name: member for member in tarred if member.isfile()}
                for member in sorted((files[name] for name in names), key=lambda member: member.offset):
                    _copy(tarred.extractfile(member), folder / member.name)
    except (KeyError, EOFError, zlib.error, tarfile.TarError, zipfile.BadZipFile) as error:
        raise ValueError(f"{archive}: it is damaged or lacks a file ({error}); delete it to fetch it again") from error


def _copy(source: Any, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with source, replacing(path) as file:
        shutil.copyfileobj(source, file)
