"""Downloads from a local server that answers badly, and where they are kept."""

import collections
import hashlib
import http.server
import io
import json
import os
import shutil
import tarfile
import threading
import types

import pytest

import jute as jt


@pytest.fixture
def server(tmp_path, monkeypatch):
    """`answers[name]` lists the (stated length, body) of each next request for `url + name`."""
    answers = collections.defaultdict(list)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            length, body = answers[self.path[1:]].pop(0)
            self.send_response(200)
            if length is not None:
                self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *args):
            pass

    monkeypatch.setattr("jute._files.download.DATA_ROOT", tmp_path / "data")
    monkeypatch.setenv("no_proxy", "*")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield types.SimpleNamespace(url=f"http://127.0.0.1:{running.server_port}/", answers=answers)
        running.shutdown()


def whole(body):
    return len(body), body


def checkpoint(content):
    file = io.BytesIO()
    jt.save(content, file)
    return file.getvalue()


# The first three show without knowing the file's format.
DAMAGES = {
    "broken off": lambda good: (len(good), good[: len(good) // 2]),
    "a web page": lambda good: whole(b"\n<!DOCTYPE html><html>Sign in</html>"),
    "empty": lambda good: whole(b""),
    "broken off with no length": lambda good: (None, good[: len(good) // 2]),
    "an error as JSON": lambda good: whole(b'{"error": "quota"}'),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_bad_checkpoint_is_not_kept(server, tmp_path, damage):
    good = checkpoint({"w": jt.ones(1000)})
    server.answers["w.pkl"] = [DAMAGES[damage](good), whole(good)]
    with pytest.raises((OSError, ValueError), match=r"w\.pkl"):
        jt.load(server.url + "w.pkl")
    assert not os.listdir(tmp_path / "data/checkpoints")
    assert [jt.load(server.url + "w.pkl")["w"].sum().item() for _ in range(2)] == [1000] * 2


def test_a_damaged_copy_is_fetched_again_and_a_refused_one_is_kept(server, tmp_path):
    server.answers["w.pkl"] = [whole(checkpoint([os.getcwd]))] * 2
    with pytest.raises(ValueError, match="could run any code"):
        jt.load(server.url + "w.pkl")
    (copy,) = (tmp_path / "data/checkpoints").iterdir()
    copy.write_bytes(copy.read_bytes()[:9])
    assert jt.load(server.url + "w.pkl", allow=[os.getcwd]) == [os.getcwd]


def test_shards_are_fetched_from_beside_their_index(server):
    server.answers["m/index.json"] = [whole(json.dumps({"weight_map": {"w": "1.pkl"}}).encode())]
    server.answers["m/1.pkl"] = [whole(checkpoint({"w": jt.ones(2)}))]
    assert jt.load(server.url + "m/index.json")["w"].tolist() == [1, 1]


@pytest.mark.parametrize("damage", list(DAMAGES)[:3])
def test_a_bad_file_is_not_kept(server, tmp_path, damage):
    server.answers["a.csv"] = [DAMAGES[damage](b"1,2,3"), whole(b"1,2,3")]
    with pytest.raises(OSError, match="could not download"):
        jt.utils.download_url_to_local(server.url + "a.csv", "a.csv", tmp_path)
    jt.utils.download_url_to_local(server.url + "a.csv", "a.csv", tmp_path)
    assert (tmp_path / "a.csv").read_bytes() == b"1,2,3"


def test_a_file_with_another_digest_is_fetched_again(server, tmp_path):
    (tmp_path / "a.csv").write_bytes(b"1,")
    server.answers["a.csv"] = [whole(b"1,2,3")]
    for _ in range(2):
        jt.utils.download_url_to_local(
            server.url + "a.csv", "a.csv", tmp_path, hashlib.md5(b"1,2,3").hexdigest().upper()
        )
    assert (tmp_path / "a.csv").read_bytes() == b"1,2,3"


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("form", ["zip", "gztar"])
def test_a_bad_archive_is_not_kept(server, tmp_path, damage, form):
    (tmp_path / "source").mkdir()
    (tmp_path / "source/a..txt").write_bytes(content := os.urandom(5000))
    archive = tmp_path / shutil.make_archive(tmp_path / "set", form, tmp_path / "source")
    server.answers[archive.name] = [DAMAGES[damage](archive.read_bytes()), whole(archive.read_bytes())]
    with pytest.raises((OSError, ValueError), match=archive.name):
        jt.utils.download_and_extract_archive(server.url + archive.name, tmp_path / "target")
    assert not (tmp_path / "target" / archive.name).exists()
    jt.utils.download_and_extract_archive(server.url + archive.name, tmp_path / "target")
    assert (tmp_path / "target/a..txt").read_bytes() == content


@pytest.mark.parametrize("has_filters", [True, False], ids=["this Python", "that of Debian 12"])
def test_a_tar_archive_unpacks_inside_its_folder(tmp_path, monkeypatch, has_filters):
    if not has_filters:
        monkeypatch.delattr(tarfile, "data_filter", raising=False)
    (tmp_path / "file").write_text("text")
    (tmp_path / "link").symlink_to("file")
    with tarfile.open(tmp_path / "set.tar", "w") as archive:
        for source, name in ("file", "inner/file"), ("link", "inner/link"), ("file", "../outside"):
            archive.add(tmp_path / source, name)
    with pytest.raises(tarfile.TarError, match="outside"):
        jt.utils.extract_archive(tmp_path / "set.tar", tmp_path / "target")
    assert [(tmp_path / "target/inner" / name).read_text() for name in ("file", "link")] == ["text", "text"]
    assert not (tmp_path / "outside").exists()


def test_a_user_needs_no_home(run_python, tmp_path, monkeypatch):
    for name in ("HOME", "XDG_CACHE_HOME", "JUTE_DATA_DIR"):
        monkeypatch.delenv(name, raising=False)
    source = """
        import os, pwd

        def unknown(uid):
            raise KeyError(uid)

        pwd.getpwuid = unknown
        import jute as jt

        assert jt.dataset.TensorDataset(jt.ones(4)).total_len == 4 and jt.models.resnet18 and not os.listdir()
        print(os.path.abspath(jt.compiler.ck_path))
    """
    assert run_python(source).stdout.strip() == str(tmp_path / "jute-data/checkpoints")
