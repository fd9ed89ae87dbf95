"""A long chain of gathers or concatenations is cut into equal pieces, so that there is little to compile."""

import re

import numpy as np
import pytest

import jute as jt

ORDER = np.random.default_rng(0).permutation(200)
LINKS = {
    "values": lambda m, x, order: x[order],
    "indices": lambda m, x, order: order[x],
    "append": lambda m, x, order: m.concat([x, order[:3]]),
    "prepend": lambda m, x, order: m.concat([order[5:7] + 1, x]),
}


@pytest.mark.parametrize("link", LINKS)
def test_a_chain_of_hundreds_of_links_has_a_few_short_kernels(link):
    order = jt.array(ORDER)
    x, expected = order, ORDER
    for _ in range(300):
        x, expected = LINKS[link](jt, x, order), LINKS[link](np, expected, ORDER)
    source = re.sub(r"(?m)^//.*\n", "", jt.explain(x))
    assert 1 <= source.count("void kernel(") <= 4
    assert len(source) < 60_000
    np.testing.assert_array_equal(x.numpy(), expected)
