"""A long wait for the compiler shows a line on a terminal, and nothing anywhere else."""

import contextlib
import os
import pty
import re
import select
import subprocess
import sys
import time

import pytest

pytestmark = pytest.mark.cpu_only("the line is the same for every device")

# The compiler waits for its header, which is a pipe, for as long as the test likes.
ONE_SLOW_KERNEL = """
import os, jute as jt
header = f'#include "{os.getcwd()}/gate"'
print(jt.code([1], "int32", [], cpu_header=header, cpu_src="@out(0) = 7;").item())
"""

MANY_QUICK_PLANS = """
import itertools, os, jute as jt
for steps in itertools.product([jt.sin, jt.cos, jt.tanh, jt.abs], repeat=8):
    if os.path.exists("enough"):
        break
    x = jt.array([1.0, 2.0])
    for step in steps:
        x = step(x)
    x.sync()
"""

LINE = rb"\rjute: compiled (\d+) of (\d+) kernels\x1b\[K"
ERASE = b"\r\x1b[K"


@pytest.fixture
def start(tmp_path):
    """`start(source, stderr)` runs Python in `tmp_path`, with an empty cache."""
    os.mkfifo(tmp_path / "gate")
    environment = os.environ | {"JUTE_CACHE_DIR": str(tmp_path / "cache")}
    with contextlib.ExitStack() as cleanup:

        def run(source, stderr):
            command = [sys.executable, "-c", source]
            process = subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, stderr=stderr)
            cleanup.enter_context(process)
            cleanup.callback(process.kill)
            return process

        yield run


def on_a_terminal(start, source, at_first_line):
    """Returns what the program wrote to stdout, and to the terminal that is its stderr."""
    ours, theirs = pty.openpty()
    process = start(source, theirs)
    os.close(theirs)
    shown = b""
    # Reading fails once the program has ended.
    with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
        while select.select([terminal], [], [], 120)[0]:
            had_line = re.search(LINE, shown)
            shown += terminal.read(4096)
            if not had_line and re.search(LINE, shown):
                at_first_line()
    assert process.wait(120) == 0, shown
    return process.stdout.read(), shown


def test_one_slow_kernel_shows_a_line_and_erases_it(start, tmp_path):
    printed, shown = on_a_terminal(start, ONE_SLOW_KERNEL, lambda: (tmp_path / "gate").write_text("\n"))
    assert printed == b"7\n"
    assert re.match(LINE, shown).groups() == (b"0", b"1")
    assert re.sub(LINE, b"", shown) == ERASE
    assert shown.endswith(ERASE)


def test_quick_plans_in_a_row_are_one_wait(start, tmp_path):
    _, shown = on_a_terminal(start, MANY_QUICK_PLANS, (tmp_path / "enough").touch)
    assert re.sub(LINE, b"", shown).replace(ERASE, b"") == b""
    assert shown.endswith(ERASE)
    assert all(int(done) <= int(total) for done, total in re.findall(LINE, shown))


def test_nothing_shows_in_a_log(start, tmp_path):
    process = start(ONE_SLOW_KERNEL, subprocess.PIPE)
    with open(tmp_path / "gate", "w") as gate:  # This returns when the compiler has opened it.
        time.sleep(2.5)  # A terminal would have its line by now.
        gate.write("\n")
    assert process.communicate(timeout=120) == (b"7\n", b"")
