"""Fetching published files: data sets and weights."""

import hashlib
import os
import re
import sys
import urllib.parse
import urllib.request
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from typing import IO, TypeVar

from .atomic import replacing
from .refusal import Damage

_Content = TypeVar("_Content")

_BLOCK_BYTES = 1 << 20
_WEB_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*|<!--.*?-->\s*)?<(!doctype\s+html|html|head|body)\b", re.I)
_WEB_PAGE_SUFFIXES = ("", ".html", ".htm", ".xhtml", ".php")


def _data_root() -> Path:
    """Returns the folder for downloads. It lies outside the kernel cache, which evicts files."""
    if chosen := os.environ.get("JUTE_DATA_DIR"):
        return Path(os.path.expanduser(chosen))
    for caches in (os.environ.get("XDG_CACHE_HOME", ""), os.path.expanduser("~/.cache")):
        if os.path.isabs(caches):
            return Path(caches, "jute-data")
    return Path("jute-data")  # A batch system's container may give its user no home.


DATA_ROOT = _data_root()


def download(url: str, path: Path, checksum: str | None) -> Path:
    """Returns `path`, after fetching it unless it exists."""
    if not path.exists():
        fetch(url, path, checksum)
    return path


def fetch(url: str, path: Path, checksum: str | None) -> None:
    """Copies `url` to `path`. The file appears whole and checked, or not at all.

    `checksum` is what the publisher gives, as "md5:..." or "sha256:...": the digest, or the start of it.
    """
    print(f"Downloading {url} to {path}", file=sys.stderr)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file, urllib.request.urlopen(url, timeout=60) as response:
            start = response.read(_BLOCK_BYTES)
            if checksum is None:
                _check_start(start, path)
            _copy_checked(start, response, file, response.headers.get("Content-Length", ""), checksum)
    except (OSError, HTTPException) as error:
        raise OSError(f"could not download {url}: {error}. Try again, or put the file at {path}") from error


def _check_start(start: bytes, path: Path) -> None:
    """Refuses an empty answer or a web page, which a proxy, a login or a spent quota may send with a success status."""
    if not start:
        raise OSError("the answer is empty")
    if _WEB_PAGE.match(start) and path.suffix.lower() not in _WEB_PAGE_SUFFIXES:
        raise OSError("the answer is a web page, and not the file")


def _copy_checked(block: bytes, rest: IO[bytes], file: IO[bytes], length: str, checksum: str | None) -> None:
    algorithm, expected = (checksum or "sha256:").lower().split(":")
    digest, received = hashlib.new(algorithm, usedforsecurity=False), 0
    while block:
        digest.update(block)
        received += file.write(block)
        block = rest.read(_BLOCK_BYTES)
    if length.isdigit() and received < int(length):  # A broken connection reads as the end of the file.
        raise OSError(f"only {received} of its {length} bytes came")
    if not digest.hexdigest().startswith(expected):
        raise OSError(f"its {algorithm} checksum is {digest.hexdigest()}, and should be {expected}")


def read_download(url: str, path: Path, read: Callable[[Path], _Content]) -> _Content:
    """Returns `read(path)`, after fetching the file if need be. With no checksum, only reading shows that it is sound.

    If `read` raises `Damage`, an earlier copy is fetched again, and a new one is deleted.
    """
    if path.exists():
        try:
            return read(path)
        except Damage as error:
            print(error, file=sys.stderr)
    fetch(url, path, None)
    try:
        return read(path)
    except Damage:
        path.unlink(missing_ok=True)
        raise


def read_checkpoint(url: str, read: Callable[[Path], _Content]) -> _Content:
    """Calls `read` on a checkpoint's local copy. A file of Jittor's hub is never fetched, so it must be there."""
    folder, name = DATA_ROOT / "checkpoints", Path(urllib.parse.urlsplit(url).path).name
    if not url.startswith("jittorhub://"):
        return read_download(url, folder / f"{hashlib.sha256(url.encode()).hexdigest()[:16]}-{name}", read)
    path = folder / Path(url).name
    if not path.exists():
        raise FileNotFoundError(f"{url}: jute does not fetch from Jittor's hub; put the file at {path}")
    return read(path)
