"""Profiles, drawings and memory figures."""

import json
import pickle
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

import jute as jt

ODD = 'a"b\\N <i>&amp; */ é\n\x1b'


def line():
    return sys._getframe(1).f_lineno


def ones(*shape):
    return jt.array(np.ones(shape, np.float32))


def test_a_profile_has_a_row_for_each_kernel_with_its_line_and_its_work(capsys):
    a = ones(64, 64)
    with jt.profile_scope() as report:
        for _ in range(3):
            product, product_line = (a @ a).sync(), line()
        with jt.profile_mark("outer"), jt.profile_mark("inner"):
            _pending, sum_line = product.exp().sum(1), line()
        jt.linalg.det(a).sync()

    rows = {row[0]: dict(zip(report[0], row, strict=True)) for row in report[1:]}
    matmul, total = rows["matmul: float32[64, 64]"], rows["exp, reduce add: float32[64] (outer/inner)"]
    assert "det: float32[1]" in rows
    assert (matmul["Count"], matmul["FileName"]) == ("3", f"{__file__}:{product_line}")
    assert total["FileName"] == f"{__file__}:{sum_line}"
    assert float(matmul["Compute"]) * float(matmul["TotalTime"]) / 1e9 == pytest.approx(3 * 2 * 64**3, rel=1e-3)
    assert float(total["InOut"]) * float(total["TotalTime"]) / 1e9 == pytest.approx(4 * 65 * 64, rel=1e-3)
    assert capsys.readouterr().out == f"{report}\n"
    assert all(word in str(report) for word in ("GB/s", "GFLOP/s", f"test_profiling.py:{sum_line}", "in outer/inner"))


def test_a_profile_ends_with_its_scope_whatever_happens():
    with pytest.raises(ValueError, match="do not nest"), jt.profile_scope(no_fuse=1), jt.profile_scope():
        pass
    assert not jt.flags.no_fuse
    (ones(3) + 1).sync()
    jt.profiler.start()
    (ones(3) + 1).sync()
    jt.profiler.stop()
    assert [row[2] for row in jt.profiler.report()] == ["Count", "1"]


def test_names_and_paths_stay_plain_text_in_the_table_and_the_trace(tmp_path):
    with jt.profile_scope() as report, jt.profile_mark(ODD):
        exec(compile("(x + 1).sync()", ODD, "exec"), {"x": ones(3)})
    report.save_trace(tmp_path / "trace.json")
    (event,) = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert (event["name"], event["ph"], event["cat"], event["args"]["line"]) == ("add", "X", ODD, f"{ODD}:1")
    assert len(str(report).splitlines()) == 4
    assert "\x1b" not in str(report)


def test_an_explanation_is_a_string_that_draws_kernels_and_names(counting):
    weight = ones(8, 8).name(ODD)
    with counting() as counted:
        result = (jt.linalg.inv(ones(8, 8) @ weight) + weight).name("answer")
        explanation = jt.explain(result)
    assert counted["kernels_launched"] == 0
    assert explanation.startswith("// 1 kernel")
    assert pickle.loads(pickle.dumps(explanation)) == explanation

    drawing = ElementTree.fromstring(explanation._repr_svg_())
    texts = [element.text for element in drawing.iter("{http://www.w3.org/2000/svg}text")]
    assert [text for text in texts if not text.startswith("float32")] == [
        *('a"b\\N <i>&amp; */ é\\n\\x1b', "matmul", "inv", "add", "answer")
    ]
    dot = explanation.to_dot()
    assert dot.count("->") == 6
    assert r'[label="a&quot;b\\N &lt;i&gt;&amp;amp; */ é\\n\\x1b\nfloat32[8, 8]"' in dot


def test_the_treemap_names_the_lines_that_held_the_peak():
    x = ones(1 << 18)
    with jt.flag_scope(profile_memory_enable=1):
        large, large_line = jt.concat([x, x]).sync(), line()
        small, small_line = (x + 1).sync(), line()
        del large, small
        (x + 1).sync()
    tree, text = jt.get_max_memory_treemap(build_by=1, do_print=False)
    (file,) = [child for child in tree["children"] if child["name"] == __file__]
    assert [(child["name"], child["size"]) for child in file["children"]] == [
        (f"{__file__}:{large_line}", 2 << 20),
        (f"{__file__}:{small_line}", 1 << 20),
    ]
    assert sum(child["size"] for child in tree["children"]) == tree["size"]
    assert "3.0 MiB" in text
