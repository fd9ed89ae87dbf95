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


def entropy(p, truth, positive=1):
    return -(positive * truth * np.log(p) + (1 - truth) * np.log(1 - p)).mean()


LOSSES = {
    "mse": (lambda a, b: nn.mse_loss(a, b, "none"), lambda a, b: (a - b) ** 2),
    "l1": (nn.l1_loss, lambda a, b: np.abs(a - b).mean()),
    "smooth_l1": (
        lambda a, b: nn.smooth_l1_loss(a * 4, b * 4),
        lambda a, b: np.where(abs(a - b) < 0.25, 8 * (a - b) ** 2, 4 * abs(a - b) - 0.5).mean(),
    ),
    "bce": (nn.bce_loss, entropy),
    "logits": (
        lambda a, b: nn.binary_cross_entropy_with_logits(a * 9 - 4, b, pos_weight=var([3.0])),
        lambda a, b: entropy(1 / (1 + np.exp(4 - a * 9)), b, 3),
    ),
    "kl_div": (lambda a, b: nn.kl_div(a, b, reduction="batchmean"), lambda a, b: (b * (np.log(b) - a)).sum() / 4),
}


@pytest.mark.parametrize("name", LOSSES)
def test_elementwise_losses(name):
    function, reference = LOSSES[name]
    output, target = np.random.default_rng(0).uniform(0.05, 0.95, (2, 4, 9))
    check(function(var(output), var(target)), reference(output, target))
    check_gradients(function, output, target, order=1)


def test_errors():
    with pytest.raises(ValueError, match=r"cross_entropy_loss: a target of shape \[5\] should hold 6"):
        nn.cross_entropy_loss(var(SCORES), var(CLASSES[:5]))
    with pytest.raises(ValueError, match="mse_loss: reduction is 'avg'"):
        nn.mse_loss(jt.zeros(2), jt.zeros(2), "avg")
    with pytest.raises(ValueError, match=r"l1_loss: shapes \[2\] and \[3\]"):
        nn.l1_loss(jt.zeros(2), jt.zeros(3))
