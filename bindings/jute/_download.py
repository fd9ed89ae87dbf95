"""Fetching published files: data sets and weights."""

import hashlib
import os
import sys
import urllib.parse
import urllib.request
from http.client import HTTPException
from pathlib import Path

from ._files import _replacing

# Beside the kernel cache and not in it, since that one evicts.
DATA_ROOT = Path(
    os.environ.get("JUTE_DATA_DIR") or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "jute-data")
)


def download(url: str, path: Path, checksum: str) -> Path:
    """Fetches `url` to `path` unless that exists. The file appears whole and checked, or not at all.

    `checksum` is what the publisher gives, as "md5:..." or "sha256:...": the digest, or the start of it.
    """
    if path.exists():
        return path
    algorithm, expected = checksum.split(":")
    digest = hashlib.new(algorithm, usedforsecurity=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    print(f"Downloading {url} to {path}", file=sys.stderr)
    try:
        with _replacing(path) as file, urllib.request.urlopen(url, timeout=60) as response:
            while block := response.read(1 << 20):
                digest.update(block)
                file.write(block)
            if not digest.hexdigest().startswith(expected):
                raise OSError(f"its {algorithm} checksum is {digest.hexdigest()}, and should be {expected}")
    except (OSError, HTTPException) as error:
        raise OSError(f"could not download {url}: {error}. Try again, or put the file at {path}") from error
    return path


def checkpoint_at(url: str) -> Path:
    """The local copy of a checkpoint. Files of Jittor's own hub are only looked for."""
    folder, name = DATA_ROOT / "checkpoints", Path(urllib.parse.urlsplit(url).path).name
    if not url.startswith("jittorhub://"):
        return download(url, folder / f"{hashlib.sha256(url.encode()).hexdigest()[:16]}-{name}", "sha256:")
    path = folder / Path(url).name
    if not path.exists():
        raise FileNotFoundError(f"{url}: jute does not fetch from Jittor's hub; put the file at {path}")
    return path
