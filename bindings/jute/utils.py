"""What programs take from `jittor_utils` and `jittor_utils.misc`."""

import contextlib
import gzip
import hashlib
import os
import shutil
import subprocess
import sys
import tarfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ._core import flags
from ._files.download import fetch, read_download
from ._files.refusal import Damage
from ._jittor import missing
from ._jittor.flags import files_folder
from ._jittor.log import LOG as LOG
from ._jittor.process import dirty_fix_pytorch_runtime_error as dirty_fix_pytorch_runtime_error

__all__ = [
    "LOG",
    "calculate_md5",
    "check_file_exist",
    "check_integrity",
    "check_md5",
    "download",
    "download_and_extract_archive",
    "download_url_to_local",
    "ensure_dir",
    "extract_archive",
    "get_str_hash",
    "get_total_mem",
    "home",
    "import_scope",
    "run_cmd",
    "simple_timer",
    "time_scope",
]  # fmt: skip

# `jittor_utils.misc` is this module too, and only a package has submodules.
__path__: list[str] = []
misc = sys.modules[__name__]

_Path = str | os.PathLike[str]


def home() -> str:
    """The folder that holds downloaded data sets and weights."""
    return files_folder()


def run_cmd(cmd: str, cwd: _Path | None = None, err_msg: str | None = None, print_error: bool = True) -> str:
    """Runs a shell command, and gives what it printed. A failure raises, with that output if `print_error`."""
    done = subprocess.run(cmd, cwd=cwd, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode != 0:
        output = f"\n{done.stdout}" if print_error else ""
        raise RuntimeError((err_msg or f"run_cmd: {cmd!r} ended with status {done.returncode}") + output)
    return done.stdout.removesuffix("\n")


@contextlib.contextmanager
def import_scope(flags: int) -> Iterator[None]:
    """Within it, extension modules are loaded with these flags of `dlopen`, such as `os.RTLD_GLOBAL | os.RTLD_NOW`."""
    before = sys.getdlopenflags()
    sys.setdlopenflags(flags)
    try:
        yield
    finally:
        sys.setdlopenflags(before)


@contextlib.contextmanager
def time_scope(name: str) -> Iterator[None]:
    """Prints how long its block took. Work that is still pending does not count."""
    start = time.perf_counter()
    yield
    print(f"{name}: {time.perf_counter() - start:.6f} s")


simple_timer = time_scope


def get_total_mem() -> int:
    """The bytes of the machine's memory."""
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def get_str_hash(s: str) -> str:
    """The text's MD5 digest."""
    return hashlib.md5(s.encode(), usedforsecurity=False).hexdigest()


def ensure_dir(dir_path: _Path) -> None:
    """Makes the folder unless it exists."""
    os.makedirs(dir_path, exist_ok=True)


def calculate_md5(file_path: _Path, chunk_size: int = 1 << 20) -> str:
    """The file's MD5 digest."""
    digest = hashlib.md5(usedforsecurity=False)
    with open(file_path, "rb") as file:
        while block := file.read(chunk_size):
            digest.update(block)
    return digest.hexdigest()


def check_md5(file_path: _Path, md5: str) -> bool:
    """Whether the file has this digest."""
    return calculate_md5(file_path) == md5.lower()


def check_integrity(fpath: _Path, md5: str | None = None) -> bool:
    """Whether the file exists, with this digest if one is given."""
    return os.path.isfile(fpath) and (md5 is None or check_md5(fpath, md5))


def check_file_exist(file_path: _Path, md5: str | None) -> bool:
    """The same as `check_integrity`."""
    return check_integrity(file_path, md5)


def download(url: str, filename: _Path) -> None:
    """`download_url_to_local`, to a path."""
    download_url_to_local(url, Path(filename).name, Path(filename).parent)


def download_url_to_local(url: str, filename: str, root_folder: _Path, md5: str | None = None) -> None:
    """Fetches `url` unless the file is there, with this digest if one is given. It appears whole, or not at all."""
    path = Path(root_folder, filename)
    if not check_integrity(path, md5 or None):
        fetch(url, path, f"md5:{md5}" if md5 else None)


def extract_archive(from_path: _Path, to_path: _Path | None = None, remove_finished: bool = False) -> None:
    """Unpacks a zip or tar file, by default beside it. No member can land outside that folder."""
    folder = Path(from_path).parent if to_path is None else to_path
    try:
        if Path(from_path).suffix.lower() == ".zip":
            with zipfile.ZipFile(from_path) as zipped:
                zipped.extractall(folder)
        else:
            with tarfile.open(from_path) as tarred:
                _extract_tar(tarred, Path(folder))
    except (EOFError, zlib.error, gzip.BadGzipFile, tarfile.ReadError, zipfile.BadZipFile) as error:
        raise Damage(f"{os.fspath(from_path)}: this is not a whole zip or tar archive ({error})") from error
    if remove_finished:
        os.remove(from_path)


def _extract_tar(tarred: tarfile.TarFile, folder: Path) -> None:
    if hasattr(tarfile, "data_filter"):
        return tarred.extractall(folder, filter="data")
    # Debian 12's Python has no such filter. Only folders and files are made there, and a link becomes a copy.
    for member in tarred:
        target = (folder / member.name.lstrip("/")).resolve()
        if not target.is_relative_to(folder.resolve()):
            raise tarfile.ExtractError(f"{member.name!r} would be extracted outside {folder}")
        (target if member.isdir() else target.parent).mkdir(parents=True, exist_ok=True)
        if source := tarred.extractfile(member):
            with target.open("wb") as file:
                shutil.copyfileobj(source, file)
        elif not member.isdir():
            raise tarfile.ExtractError(f"{member.name!r} is neither a file nor a folder")


def download_and_extract_archive(
    url: str,
    download_root: _Path,
    extract_root: _Path | None = None,
    filename: str | None = None,
    md5: str | None = None,
    remove_finished: bool = False,
) -> None:
    """`download_url_to_local`, then `extract_archive`. A download that proves damaged is not kept."""
    name = filename or os.path.basename(url)
    archive = Path(download_root, name)
    if md5:
        download_url_to_local(url, name, download_root, md5)
        extract_archive(archive, extract_root, remove_finished)
    else:
        read_download(url, archive, lambda path: extract_archive(path, extract_root, remove_finished))


if TYPE_CHECKING:
    cache_path: str
else:

    def __getattr__(name: str) -> str:
        if name == "cache_path":  # Asking makes the folder.
            return flags.cache_path
        raise missing.no_attribute(__name__, name)
