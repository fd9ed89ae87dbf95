"""The commands that look at a cache, tidy it and ship it."""

import json
import os
import shutil
import subprocess
import sys

import pytest

import jute as jt

pytestmark = pytest.mark.cpu_only("it fills caches for the targets that it names")


@pytest.fixture(scope="module")
def built(tmp_path_factory, jute_cache):
    folder = tmp_path_factory.mktemp("built")
    with jt.record(folder / "model.json"):
        for function in jt.exp, jt.log, jt.tanh:
            function(jt.array([1.0, 2.0])).sync()
    assert "3 compiled" in jute_cache("prewarm", folder / "model.json", "--cache-dir", folder / "cache").stdout
    return folder


@pytest.fixture
def cache(built, tmp_path, monkeypatch):
    """A copy of three kernels, as JUTE_CACHE_DIR."""
    monkeypatch.setenv("JUTE_CACHE_DIR", str(tmp_path / "cache"))
    return shutil.copytree(built / "cache", tmp_path / "cache")


@pytest.fixture
def keys(jute_cache):
    return lambda *options: [row["key"] for row in json.loads(jute_cache("list", "--json", *options).stdout)]


def test_list_stats_and_show_agree(cache, jute_cache, keys):
    stats = json.loads(jute_cache("stats", "--json").stdout)
    assert stats["kernels"] == len(keys()) == 3
    assert stats["bytes"] == sum(path.stat().st_size for path in cache.iterdir())
    assert [line.split()[0] for line in jute_cache("list").stdout.splitlines()[1:]] == keys()
    sources = [json.loads(jute_cache("show", key[:12], "--json").stdout)["source"] for key in keys()]
    assert sum("tanh(" in source for source in sources) == 1
    assert jute_cache("show", keys()[0]).stdout.endswith(sources[0])
    assert "0 kernels" in jute_cache("show", "xyz", status=1).stderr


def test_a_damaged_entry_is_found_dropped_and_made_again(built, cache, jute_cache, keys, tmp_path):
    damaged, *sound = keys()
    os.truncate(cache / f"{damaged}.jute1", 100)
    assert f"{damaged}.jute1 is damaged" in jute_cache("verify", status=1).stderr
    assert "nothing was exported" in jute_cache("export", tmp_path / "archive", status=1).stderr
    assert "1 removed" in jute_cache("verify", "--repair").stdout
    assert keys() == sound
    assert "1 compiled, 2 already cached" in jute_cache("prewarm", built / "model.json").stdout
    assert "No such file" in jute_cache("verify", "--cache-dir", tmp_path / "typo", status=1).stderr


def test_prune_takes_the_least_recently_used_and_clear_leaves_other_files(cache, jute_cache, keys):
    oldest, *others = keys()
    os.utime(cache / f"{oldest}.jute1", (1000, 1000))
    assert "Removed 0 kernels" in jute_cache("prune", "--max-size", "0.5G").stdout
    jute_cache("verify")  # Looking is not using.
    jute_cache("prune", "--max-size", json.loads(jute_cache("stats", "--json").stdout)["bytes"] - 1)
    assert keys() == others

    foreign = [cache / "notes.txt", cache / f"{oldest}.jute1.backup"]
    for path in foreign:
        path.write_text("mine")
    assert "Removed 2 kernels" in jute_cache("clear").stdout
    assert set(cache.iterdir()) == set(foreign)


def test_an_archive_arrives_whole_or_not_at_all(cache, jute_cache, tmp_path):
    archive, copy = tmp_path / "kernels.jute", tmp_path / "copy"
    jute_cache("export", archive)
    whole = archive.read_bytes()
    flipped = whole[:-50] + bytes([whole[-50] ^ 1]) + whole[-49:]
    for content in b"", b"PK\3\4", whole[:30], whole[:-1], whole + b"\0", flipped:
        archive.write_bytes(content)
        assert "nothing was imported" in jute_cache("import", archive, "--cache-dir", copy, status=1).stderr
        assert not copy.exists()
    archive.write_bytes(whole)
    jute_cache("import", archive, "--cache-dir", copy)
    assert {p.name: p.read_bytes() for p in copy.iterdir()} == {p.name: p.read_bytes() for p in cache.iterdir()}


def test_a_named_cache_is_for_other_users_too_and_the_one_in_the_home_is_private(built, cache, jute_cache, tmp_path):
    for path in cache.iterdir():
        path.chmod(0o600)  # As a run leaves it.
    umask = os.umask(0o022)
    try:
        jute_cache("prewarm", built / "model.json")
        jute_cache("prewarm", built / "model.json", JUTE_CACHE_DIR="", XDG_CACHE_HOME=str(tmp_path))
    finally:
        os.umask(umask)
    assert {path.stat().st_mode & 0o777 for path in cache.iterdir()} == {0o644}
    assert (tmp_path / "jute").stat().st_mode & 0o777 == 0o700


def test_a_cache_that_cannot_be_written_fails_the_prewarming(built, jute_cache):
    done = jute_cache("prewarm", built / "model.json", "--cache-dir", built / "model.json" / "cache", status=1)
    assert "Not a directory" in done.stderr


@pytest.mark.parametrize(
    "line",
    ["", "warm", "prewarm", "prewarm m.json --target z80", "prewarm m.json -j 0", "prune", "prune --max-size 2X"],
)
def test_a_wrong_command_line_is_status_2(line, cache, jute_cache):
    done = jute_cache(*line.split(), status=2)
    assert "--help" in done.stderr and not done.stdout


def test_help_has_examples_and_the_version_is_the_packages(jute_cache):
    assert "jute-cache prewarm model.json" in jute_cache("--help").stdout
    # As the entry point runs it, in an environment that `import jute` would refuse.
    command = [sys.executable, "-c", "import _jute_cache; _jute_cache.main()", "--version"]
    done = subprocess.run(command, env=os.environ | {"JUTE_NO_FUSE": "?"}, capture_output=True, text=True, check=True)
    assert done.stdout == f"jute-cache {jt.__version__}\n"
