import numpy as np
import pytest

import jute as jt
from jute import nn

from .support import INF, check, check_gradients, launches, noise, var

SCORES, CLASSES = noise(6, 11), np.int32([3, 0, 10, 3, 7, 1])


def surprises(scores, classes):
    return np.log(np.exp(scores).sum(1)) - np.take_along_axis(scores, classes[:, None], 1)[:, 0]


@pytest.mark.parametrize(("reduction", "reduce"), [("mean", np.mean), ("sum", np.sum), ("none", np.asarray)])
def test_cross_entropy(reduction, reduce):
    check(nn.cross_entropy_loss(var(SCORES), var(CLASSES), reduction=reduction), reduce(surprises(SCORES, CLASSES)))


def test_cross_entropy_over_further_axes():
    scores, classes = noise(2, 5, 3), np.int32([[0, 4, 1], [2, 2, 3]])
    check(nn.cross_entropy_loss(var(scores), var(classes), reduction="none"), surprises(scores, classes))


def test_ignored_classes_leave_the_divisor():
    given = np.int64([3, -100, 10, 3, 2**32 + 1, 1])
    check(nn.cross_entropy_loss(var(SCORES), var(given), ignore_index=3), surprises(SCORES, CLASSES)[[2, 5]].mean())
    check(nn.nll_loss(var([[-1.0, -2.0], [-3.0, -4.0]]), var([0, 1]), ignore_index=0), 4)
    check(nn.cross_entropy_loss(var([[0.0, -INF, 0.0]]), var([0])), np.log(2))


def test_weighted_cross_entropy_and_its_gradients():
    weight = np.abs(noise(11)) + 0.5
    expected = np.average(surprises(SCORES, CLASSES), weights=weight[CLASSES])
    check(nn.cross_entropy_loss(var(SCORES), var(CLASSES), var(weight)), expected)
    check_gradients(lambda x, w: nn.cross_entropy_loss(x, var(CLASSES), w, ignore_index=7), SCORES, weight)


def test_cross_entropy_with_its_gradient_takes_few_kernels():
    x, classes = var(noise(64, 100, dtype="float32")), var(np.arange(64, dtype="int32"))
    loss = nn.cross_entropy_loss(x, classes)
    assert launches(loss, jt.grad(loss, x)) <= 4


def test_ctc_checks_its_lengths_and_labels_when_it_runs():
    scores = jt.zeros(4, 1, 3)
    with pytest.raises(ValueError, match=r"ctc_loss: input_lengths\[0\] is 5; expected 0 to 4"):
        jt.ctc_loss(scores, [[1]], [5], [1]).sync()
    with pytest.raises(IndexError, match="ctc_loss: sample 0 has the label 3; expected 0 to 2"):
        jt.ctc_loss(scores, [[3]], [4], [1]).sync()


def test_labels_that_need_more_frames_cost_infinity():
    check(jt.ctc_loss(jt.zeros(2, 1, 3), [[1, 1]], [2], [2]), INF)


def test_errors():
    with pytest.raises(ValueError, match=r"cross_entropy_loss: a target of shape \[5\] should hold 6"):
        nn.cross_entropy_loss(var(SCORES), var(CLASSES[:5]))
    with pytest.raises(ValueError, match="mse_loss: reduction is 'avg'"):
        nn.mse_loss(jt.zeros(2), jt.zeros(2), "avg")
    with pytest.raises(ValueError, match=r"l1_loss: shapes \[2\] and \[3\]"):
        nn.l1_loss(jt.zeros(2), jt.zeros(3))


@pytest.mark.parametrize(
    ("loss", "outputs", "expected"),
    [(nn.mse_loss, [300, 0], 45_000), (nn.l1_loss, [6e4, 0], 6e4), (nn.smooth_l1_loss, [6e4, 0], 6e4)],
)
def test_a_loss_of_float16_does_not_overflow_on_the_way(loss, outputs, expected):
    targets = [0 if loss is nn.mse_loss else -6e4, 0]
    check(loss(var(outputs, "float16"), var(targets, "float16")), expected)
