"""Gradients that are written in Python."""

import weakref

import pytest

import jute as jt


class SumAndProduct(jt.Function):
    def execute(self, x, factor, y):
        self.x, self.y = x, y
        return x + y, "label", x * y * factor

    def grad(self, of_sum, of_label, of_product):
        self.seen = of_sum, of_label
        return of_product * self.y * 10, None, of_product * self.x * 100  # Wrong on purpose, to show that it ran.


def test_several_outputs_and_arguments_that_are_not_vars():
    x, y, function = jt.array([1.0, 2.0]), jt.array([3.0, 4.0]), SumAndProduct()
    total, label, product = function(x, 2, y)
    assert (total.tolist(), label, product.tolist()) == ([4, 6], "label", [6, 16])
    assert [g.tolist() for g in jt.grad(product, [x, y])] == [[30, 40], [100, 200]]
    assert function.seen == (None, None)


class Cube(jt.Function):
    def execute(self, x):
        self.x = x
        return x * x * x

    def grad(self, upstream):
        return upstream * 3 * self.x * self.x


def test_an_instance_serves_several_calls():
    cube, x = Cube(), jt.array([2.0])
    assert jt.grad(cube(cube(x)), x).item() == 9 * 2**8


def test_a_gradient_has_a_gradient():
    x = jt.array([1.0, 2.0])
    assert jt.grad(jt.grad(Cube.apply(x), x), x).tolist() == [6, 12]


def test_what_execute_saves_is_safe_from_later_assignments():
    x = jt.array([1.0, 2.0])
    middle = x + 0
    y = Cube.apply(middle)
    middle += 5
    assert jt.grad(y, x).tolist() == [3, 12]


def test_the_instance_goes_with_its_output():
    x, function = jt.array([1.0]), Cube()
    y, watcher = function(x), weakref.ref(function)
    del function
    assert watcher() is not None
    del y
    assert watcher() is None


@pytest.mark.parametrize(
    ("rule", "error", "message"),
    [
        (lambda upstream: upstream[:1], ValueError, r"Faulty.grad.*\[1,\].*\[2,\]"),
        (lambda upstream: (upstream, upstream), ValueError, "2 gradients for 1"),
        (lambda upstream: 1.0, TypeError, "Faulty.grad.*float"),
        (lambda upstream: {}["lost"], KeyError, "lost"),
    ],
)
def test_a_faulty_rule_raises_and_harms_nothing(rule, error, message):
    class Faulty(Cube):
        grad = staticmethod(rule)

    x = jt.array([1.0, 2.0])
    with pytest.raises(error, match=message):
        jt.grad(Faulty.apply(x), x)
    assert jt.grad(Cube.apply(x), x).tolist() == [3, 12]


def test_a_hook_sees_later_uses_and_may_replace_the_gradient():
    x, seen = jt.array([1.0, 2.0]), []
    y = x * 2
    earlier = y * 1
    y.register_hook(lambda gradient: gradient * 10)
    y.register_hook(seen.append)
    assert jt.grad(earlier + y * 3, x).tolist() == [62, 62]
    assert [gradient.tolist() for gradient in seen] == [[3, 3]]


def test_an_unreachable_target_gets_zeros_and_a_warning_at_the_users_line():
    x, unused = jt.array([1.0]), jt.array([1.0, 2.0])
    with pytest.warns(RuntimeWarning) as caught:
        assert jt.grad(x * 2, unused).tolist() == [0, 0]
    assert caught[0].filename == __file__
