import os
import subprocess

import pytest

from _jute_cache import program


@pytest.fixture(scope="session")
def jute_cache():
    """Runs the program, checks its exit status, and gives the ended process."""

    def run(*arguments, status=0, **environment):
        command = [program(), *map(str, arguments)]
        done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=300)
        assert done.returncode == status, done.stderr
        return done

    return run
