"""Valid inputs of each parser, from the tests and from what jute writes."""

import ast
import json
import pickle
import re
import subprocess
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import jute as jt
from _jute_cache import program

TESTS = Path(__file__).resolve().parents[3] / "tests"
MANIFESTS = sorted(TESTS.glob("tools/manifests/version_*.json"))


def strings_in_tests(pattern: str) -> Iterator[bytes]:
    for path in TESTS.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and re.search(pattern, node.value):
                yield node.value.encode()


def index_strings() -> Iterator[bytes]:
    for text in strings_in_tests(r"^.*(\bi[0-3]\b|@[ex]|xshape).*$"):
        yield from (text + b" " * spaces for spaces in range(4))  # The length picks the use.


def macros() -> Iterator[bytes]:
    return strings_in_tests(r"@(in|out|for|if|alias|define)|__global__|__device__|#include")


def record_examples(path: Path) -> None:
    """Small Programs, so that a mutation is likely to hit what matters. Their sizes differ, and so change apart."""

    def ones(*shape: int) -> jt.Var:
        return jt.array(np.ones(shape, np.float32))

    examples: list[Callable[[], jt.Var]] = [
        lambda: jt.nn.softmax(ones(13, 17), 1),
        lambda: ones(13, 17, 19).sum([0, 2]),
        lambda: ones(13, 17).transpose().reshape(-1)[5::3].exp(),
        lambda: jt.nn.pad(ones(13, 17), (1, 2)) + jt.rand(20),
        lambda: jt.concat([ones(13, 17), ones(19, 17)]).max(0),
        lambda: ones(13, 17)[jt.array([1] * 19)].float16(),
        lambda: ones(13, 17).reindex_reduce("add", [19], ["i0 + i1 / 5"]),
        lambda: ones(13, 17).reindex_reduce("add", [19, 17], ["@e0(i0)", "i1"], extras=[jt.array([1] * 13)]),
        lambda: jt.nn.relu(ones(11, 13, 17) @ ones(11, 17, 19) + ones(19)),
        lambda: ones(13, 17, 19).cumsum(1),
        lambda: jt.argsort(ones(13, 17))[0],
        lambda: jt.nn.max_pool2d(ones(11, 13, 17, 19), 3, 2),
        lambda: jt.nn.conv2d(ones(11, 16, 17, 19), ones(32, 16, 3, 3), padding=1),
        lambda: jt.nn.conv2d(ones(11, 13, 17, 19), ones(13, 1, 5, 5), groups=13),
        lambda: jt.nn.conv2d(ones(11, 13, 17, 19), ones(23, 13, 1, 1)),
        lambda: jt.nn.conv_transpose2d(ones(11, 13, 17, 19), ones(13, 23, 5, 5), stride=2),
    ]
    with jt.record(path):
        for example in examples:
            example().sync()


def manifests() -> Iterator[bytes]:
    with tempfile.TemporaryDirectory() as folder:
        recorded = Path(folder, "recorded.json")
        record_examples(recorded)
        for path in *MANIFESTS, recorded:
            manifest = json.loads(path.read_bytes())
            for entry in manifest["entries"]:
                yield json.dumps(manifest | {"entries": [entry]}, separators=(",", ":")).encode()


def functions() -> Iterator[bytes]:
    for path in TESTS.glob("tools/exported/version_*.jute"):
        whole = path.read_bytes()
        start = whole.index(b'{"version"')
        yield from (whole, whole[start : whole.index(b"]}]}\0", start) + 4])


def cache_files() -> Iterator[bytes]:
    manifest = min((text for text in manifests() if b'"program"' in text), key=len)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "manifest.json").write_bytes(manifest)
        for command in ["prewarm", "manifest.json"], ["export", "archive"]:
            subprocess.run([program(), *command, "--cache-dir", "cache"], cwd=folder, check=True, capture_output=True)
        yield Path(folder, "archive").read_bytes()
        for entry in Path(folder, "cache").iterdir():
            yield from (entry.name.encode(), entry.read_bytes()[16:])  # The blob follows its checksum.


def checkpoints() -> Iterator[bytes]:
    for path in (TESTS / "bindings/checkpoints").iterdir():
        if path.suffix in (".pkl", ".pth", ".safetensors"):
            yield from (path.read_bytes(), path.read_bytes()[:-28])  # A pickle needs no trailer with its checksum.
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                yield from (b"data.pkl:" + archive.read(name) for name in archive.namelist() if "data.pkl" in name)
    records = np.zeros(2, [("name", "U2"), ("place", "f4", (2,)), ("time", "M8[s]")])
    for value in jt.array([1.5]), np.arange(6).reshape(2, 3).T, records, np.float32(2), {1: {2}, b"3": range(4)}:
        yield from (pickle.dumps([value], protocol) for protocol in (0, 2, 5))
