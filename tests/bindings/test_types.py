"""Editors and type checkers see the package as it is."""

import os
import re
import subprocess
import sys
from pathlib import Path

import jute as jt

SCRIPT = """\
import jute as jt
from jute import nn


class Net(nn.Module):
    def __init__(self) -> None:
        self.layer = nn.Linear(3, 2)

    def execute(self, x: jt.Var) -> jt.Var:
        return nn.relu(self.layer(x)).view(-1).float()


jt.flags.auto_mixed_precision_level = 4
jt.flags.compile_options = {"key": 1}
x = (2 * jt.randn(4, 3) + 1).to("float16").flip_(0).uniform_()
with jt.no_grad():
    indices, values = Net().eval().execute(x).argmax(0)
rows: int = jt.misc.cumsum(x).shape[0] + jt.contrib.concat([x, x]).ndim
optimizer = jt.optim.SGD(Net().parameters(), lr=0.1)
text: str = values.sum()  # assignment
x.no_such_method()  # attr-defined
x.grad  # attr-defined
jt.no_such_function(x)  # attr-defined
jt.flags.no_such_flag = 1  # attr-defined
x.flatten(axis=0)  # call-arg
jt.exp(optimizer)  # arg-type
nn.Linear("3", 2)  # arg-type
"""


def test_mypy_finds_a_scripts_mistakes_and_knows_every_name(tmp_path):
    names = [f"jt.{name}" for name in dir(jt) if name[0] != "_"]
    names += [f"x.{name}" for name in dir(jt.Var) if name[0] != "_" and hasattr(jt.ones(1), name)]

    (tmp_path / "script.py").write_text(SCRIPT + "\n".join(names))
    # As for an installed package, only the script's own errors count.
    (tmp_path / "mypy.ini").write_text("[mypy]\nfollow_imports=silent\n[mypy-torch.*]\nfollow_imports=skip\n")
    environment = os.environ | {"MYPYPATH": str(Path(jt.__file__).parents[1])}
    if "site-packages" in environment["MYPYPATH"]:
        del environment["MYPYPATH"]
    command = [sys.executable, "-m", "mypy", "script.py"]
    output = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout

    found = [(int(line), code) for line, code in re.findall(r"script.py:(\d+): error: .*\[([\w-]+)\]", output)]
    lines = enumerate(SCRIPT.splitlines(), 1)
    assert found == [(number, line.partition("# ")[2]) for number, line in lines if "# " in line], output
