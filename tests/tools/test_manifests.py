"""Recording, and the stored format."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import jute as jt

pytestmark = pytest.mark.cpu_only("it fills caches for the targets that it names")

VERSION_1, VERSION_2 = (Path(__file__).with_name("manifests") / f"version_{number}.json" for number in (1, 2))


def entries_of(path):
    return json.loads(path.read_bytes())["entries"]


def lengths_in(path):
    return sorted(entry["program"][-1]["shape"][0] for entry in entries_of(path))


def run_on(length):
    (jt.array(np.ones(length, np.float32)) * 1234.5).sync()


def test_a_block_records_each_distinct_program_that_runs_inside_it(tmp_path):
    path = tmp_path / "model.json"
    run_on(10)
    run_on(11)
    with jt.record(path):
        for length in 10, 12, 10:
            run_on(length)
        with jt.record(tmp_path / "inner.json"):
            run_on(12)
    run_on(13)
    assert lengths_in(path) == [10, 12]
    assert lengths_in(tmp_path / "inner.json") == [12]
    assert "1234" not in path.read_text() and "/" not in path.read_text()


def test_recording_again_adds_and_keeps_links_and_permissions(tmp_path):
    path, link = tmp_path / "model.json", tmp_path / "link.json"
    path.touch(0o640)
    link.symlink_to(path)
    for lengths in (10, 11), (11, 12):
        with jt.record(str(link)):
            for length in lengths:
                run_on(length)
    assert lengths_in(path) == [10, 11, 12]
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o640
    assert sorted(tmp_path.iterdir()) == [link, path]


def test_processes_record_at_once_and_lose_nothing_when_killed(tmp_path, monkeypatch):
    source = """if True:
        import os, sys, numpy as np, jute as jt
        os.chdir("/")
        os.fork()
        for length in range(int(sys.argv[1]), 50, 2):
            (jt.array(np.ones(length, np.float32)) * 2).sync()
        os.kill(os.getpid(), 9)
    """
    monkeypatch.setenv("JUTE_RECORD", "model.json")
    command = [sys.executable, "-c", source]
    for process in [
        subprocess.Popen([*command, first], cwd=tmp_path, stdout=subprocess.PIPE) for first in ("10", "11")
    ]:
        process.communicate()
    assert lengths_in(tmp_path / "model.json") == list(range(10, 50))


@pytest.mark.parametrize("text", ['{"weights": [1, 2]}', "notes", '{"format": "jute-manifest", "version": 99}'])
def test_a_file_that_is_no_manifest_is_left_alone(text, tmp_path):
    (tmp_path / "model.json").write_text(text)
    with pytest.raises(ValueError, match=r"model\.json: "), jt.record(tmp_path / "model.json"):
        run_on(10)
    assert (tmp_path / "model.json").read_text() == text


def test_a_missing_folder_is_an_error_at_once(tmp_path, run_python):
    with pytest.raises(FileNotFoundError, match=r"no/model\.json"), jt.record(tmp_path / "no" / "model.json"):
        pass
    assert "cannot write no/model.json" in run_python("import jute", check=False, JUTE_RECORD="no/model.json").stderr


def test_version_2_opens_whole_however_it_was_saved(tmp_path):
    expected = entries_of(VERSION_2)
    assert len({value["kind"] for entry in expected for value in entry.get("program", [])}) == 16
    edited = json.dumps(json.loads(VERSION_2.read_text()), indent=2, sort_keys=True)
    for text in VERSION_2.read_text(), edited:
        (tmp_path / "model.json").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
        with jt.record(tmp_path / "model.json"):
            run_on(10)
        assert entries_of(tmp_path / "model.json")[:-1] == expected


def test_version_1_opens_whole_and_is_converted(tmp_path):
    path = tmp_path / "model.json"
    path.write_bytes(VERSION_1.read_bytes())
    with jt.record(path):
        run_on(10)
    assert json.loads(path.read_bytes())["version"] == 2
    for old, new in zip(entries_of(VERSION_1), entries_of(path)[:-1], strict=True):
        kinds = [value["kind"] for value in old.get("program", [])]
        if "attention" not in kinds:
            assert new == old
            continue
        # Each of the 10 queries has one more statistic, and the gradient reads them from a buffer.
        kinds.insert(kinds.index("attention_gradient"), "buffer")
        assert [value["kind"] for value in new["program"]] == kinds
        assert new["program"][1] == old["program"][1] | {"shape": [100]}


def product(rows, depth, columns):
    operands = [{"kind": "buffer", "shape": shape} for shape in ([rows, depth], [depth, columns])]
    return [*operands, {"kind": "matmul", "shape": [rows, columns], "operands": [0, 1]}]


def transposed_convolution(stride):
    geometry = {"stride": [stride, stride, 1], "padding": [0, 0, 0], "dilation": [1, 1, 1], "groups": 1}
    operands = [{"kind": "buffer", "shape": [1, 2, 2, 1]}, {"kind": "buffer", "shape": [1, 1, 2, 2]}]
    gradient = {"kind": "convolution_image_gradient", "shape": [1, 2000, 2000, 1], "operands": [0, 1]}
    return [*operands, gradient | geometry]


SORT = {"kind": "sort", "combine": "minimum", "dtype": "int32", "shape": [2**37, 17], "operands": [0]}
SUM = {"kind": "reduce", "combine": "add", "shape": [1], "operands": [0], "axes": [0]}


@pytest.mark.parametrize(
    ("target", "values", "complaint"),
    [
        ("sm_90", [{"kind": "buffer", "shape": [2**37, 17]}, SORT], "the sort kernel is too large for CUDA"),
        ("sm_90", transposed_convolution(1000), "strides of [1000, 1000] are too large for CUDA"),
        ("x86-64-v3", transposed_convolution(2**50), "a stride, a padding or a dilation is too large"),
        ("sm_90", product(2**27, 5, 2**27), f"cannot allocate {2**56} bytes"),
        ("x86-64-v3", product(2**21, 2**21, 2**21), "the most for one kernel is 2^52"),
        ("x86-64-v3", [{"kind": "scalar", "shape": [2**56]}, SUM], "the most for one kernel is 2^52"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_enormous_sizes_are_refused_with_the_limit(target, values, complaint, jute_cache, tmp_path):
    program = [{"dtype": "float32", "kept": value is values[-1]} | value for value in values]
    manifest = {"format": "jute-manifest", "version": 1, "entries": [{"program": program}]}
    (tmp_path / "big.json").write_text(json.dumps(manifest))
    done = jute_cache("prewarm", tmp_path / "big.json", "--target", target, "--cache-dir", tmp_path / "cache", status=1)
    assert f"big.json: entries[0]: cannot be planned for {target}: " in done.stderr
    assert complaint in done.stderr


@pytest.mark.parametrize("manifest", [VERSION_1, VERSION_2], ids=lambda path: path.stem)
def test_each_version_prewarms(jute_cache, manifest):
    assert f"for {len(entries_of(manifest))} programs" in jute_cache("prewarm", manifest).stdout


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"", "parse error at line 1"),
        (b'{"format": "jute-manifest",\n "version": 1,,', "parse error at line 2, column 15"),
        (b"\n" + b"[" * 10**6, "line 2: nested more than 200 deep"),
        (b"[]", "top level: not a manifest"),
        (b'{"format": "jute-manifest", "version": 3, "new": 0}', "version: 3 needs a newer jute"),
        (b'{"format": "jute-manifest", "version": 1e999}', "number overflow"),
        (b'{"format": "jute-manifest", "version": 1}', 'top level: "entries" is missing'),
        ("{}".encode("utf-16"), "line 1: the file is UTF-16"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_file_is_named_with_the_place(content, complaint, jute_cache, tmp_path):
    (tmp_path / "bad.json").write_bytes(content)
    done = jute_cache("prewarm", VERSION_1, tmp_path / "bad.json", "--cache-dir", tmp_path / "cache", status=1)
    assert done.stderr.startswith(f"jute-cache: {tmp_path}/bad.json: {complaint}")
    assert not done.stdout and not (tmp_path / "cache").exists()


@pytest.mark.parametrize(
    ("kind", "key", "wrong", "complaint"),
    [
        ("buffer", "dtype", "float33", '.dtype: this version of jute knows no dtype "float33"'),
        ("buffer", "shape", [2, -1], ".shape[1]: -1 is out of range"),
        ("buffer", "shape", [2**40, 2**40], ".shape[1]: 1099511627776 is out of range"),
        ("buffer", "shape", [], ".shape: has 0 items"),
        ("buffer", "shape", [2.5], ".shape[0]: expected an integer, but found 2.5"),
        ("buffer", "shap", [2], ': unknown key "shap"'),
        ("elementwise", "primitive", 7, ".primitive: expected a string, but found number"),
        ("elementwise", "operands", [10**6], ".operands[0]: an operand must come before its user"),
        ("elementwise", "kind", "opaque", ": its operands, dtype and shape do not fit"),
        ("elementwise", "shape", [0], ".shape[0]: 0 is out of range"),
        ("reduce", "axes", [9], ".axes[0]: 9 is out of range"),
        ("reindex", "point", [[{"coordinate": 9}]], ".point[0][0].coordinate: 9 is out of range"),
        ("reindex", "point", [[{"quotient": [1], "by": 0}]], ".point[0][0].by: 0 is out of range"),
        ("matmul", "shape", [7], ": its operands, dtype and shape do not fit"),
        ("convolution", "groups", 5, ": its operands, dtype and shape do not fit"),
        ("convolution", "stride", [0, 1, 1], ".stride[0]: 0 is out of range"),
        ("attention", "operands", [0], ": its operands, dtype and shape do not fit"),
    ],
)
def test_a_wrong_value_is_named_with_its_place(kind, key, wrong, complaint, jute_cache, tmp_path):
    manifest = json.loads(VERSION_1.read_text())
    place, value = next(
        (f"entries[{i}].program[{j}]", value)
        for i, entry in enumerate(manifest["entries"])
        for j, value in enumerate(entry.get("program", []))
        if value["kind"] == kind
    )
    value[key] = wrong
    (tmp_path / "bad.json").write_text(json.dumps(manifest))
    assert f"bad.json: {place}{complaint}" in jute_cache("prewarm", tmp_path / "bad.json", status=1).stderr
