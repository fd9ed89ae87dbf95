"""`import jittor` gives jute, but only when asked."""

import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def launch(tmp_path):
    def run(*arguments, **files):
        for name, source in files.items():
            (tmp_path / f"{name}.py").write_text(textwrap.dedent(source))
        command = [sys.executable, "-m", "jute", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)

    return run


def test_every_submodule_is_jutes_own_object(run_python):
    run_python("""
        import importlib, pickle, pkgutil, sys
        import jute

        assert "jittor" not in sys.modules and not any("stand_ins" in folder for folder in sys.path)
        jute.install_as_jittor()
        jute.install_as_jittor()
        for found in pkgutil.walk_packages(jute.__path__, "jute."):
            if "._" not in found.name:
                module = importlib.import_module(found.name.replace("jute", "jittor", 1))
                assert module is sys.modules[found.name] and module.__spec__.name == found.name

        import jittor as jt
        import jittor_core
        from jittor import Module, init, nn
        from jittor.core import Var
        from jittor.nn import *
        from jittor.utils.misc import ensure_dir
        from jittor_utils import LOG
        from jittor_utils.misc import download_url_to_local

        assert jt is jute and LOG is jt.LOG and Var is jittor_core.Var is jt.Var and Conv is jute.nn.Conv
        assert np.pi == math.pi
        assert pickle.loads(b"cjittor.nn\\nLinear\\n.") is nn.Linear
    """)


def test_a_real_jittor_is_not_shadowed_or_replaced(run_python, tmp_path):
    (tmp_path / "jittor.py").write_text("real = True")
    done = run_python("import jute, jittor; assert jittor.real; jute.install_as_jittor()", check=False)
    assert "Jittor has been imported already" in done.stderr


def test_a_script_runs_as_python_would_run_it(launch, tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code" / "neighbour.py").write_text("import jittor.nn")
    script = """
        import atexit, pickle, sys
        import jittor as jt
        import neighbour

        class Mine: ...

        @jt.flag_scope(use_cuda=1)
        def never_called(): ...

        jt.cudnn.set_max_workspace_ratio(0.0)
        jt.cudnn.set_algorithm_cache_size(10)
        atexit.register(lambda: print(type(pickle.loads(pickle.dumps(Mine()))).__name__))
        print(__name__, sys.argv, jt.__name__)
        sys.exit(7)
    """
    done = launch("code/train.py", "--help", "-m", **{"code/train": script})
    assert (done.returncode, done.stdout) == (7, "__main__ ['code/train.py', '--help', '-m'] jute\nMine\n")


def test_a_module_runs_too(launch):
    done = launch("-m", "tool", "x", tool="import sys, jittor; print(__name__, sys.argv[1:], jittor.__name__)")
    assert done.stdout == "__main__ ['x'] jute\n"


def test_a_missing_script_is_named(launch):
    done = launch("nowhere.py")
    assert (done.returncode, done.stderr) == (1, "python -m jute: there is no file 'nowhere.py'\n")


def test_spawned_workers_and_child_processes_get_jute(launch):
    script = """
        from jittor_utils import LOG
        import multiprocessing, subprocess, sys
        import jittor as jt

        def length(x):
            return jt.__name__, len(x)

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.apply(length, [jt.array([1, 2])]), flush=True)
            subprocess.run([sys.executable, "-c", "from jittor.nn import Linear; print(Linear.__module__[:7])"])
    """
    done = launch("main.py", main=script)
    assert done.stdout == "('jute', 2)\njute.nn\n", done.stderr
