"""Optimizers whose state is a running average of the gradients, or of their squares."""

from .._core import Var
from ._groups import Group, Row
from ._optimizer import Optimizer, Parameters


class SGD(Optimizer):
    """Stochastic gradient descent, with momentum and weight decay. Dampening applies on the first step too."""

    _state_names = ("values",)

    def __init__(
        self,
        params: Parameters,
        lr: float,
        momentum: float = 0,
        weight_decay: float = 0,
        dampening: float = 0,
        nesterov: bool = False,
    ) -> None:
        super().__init__(params, lr)
        self.momentum = momentum
        self.weight_decay = weight_decay
        self.dampening = dampening
        self.nesterov = nesterov

    def _carried(self, group: Group) -> list[str]:
        return super()._carried(group) if self._setting(group, "momentum") else []

    def _update(self, group: Group, rows: list[Row]) -> None:
        names = "lr", "momentum", "weight_decay", "dampening", "nesterov"
        rate, momentum, decay, dampening, nesterov = (self._setting(group, name) for name in names)
        for _, param, gradient, velocity in rows:
            slope = gradient + decay * param if decay else gradient
            direction = (1 - dampening) * slope if dampening else slope
            if momentum:
                direction = velocity._overwrite(momentum * velocity + direction)
            if nesterov:
                direction = slope + momentum * direction
            param._overwrite(param - rate * direction)


class RMSprop(Optimizer):
    """Divides each gradient by the root of its running mean square, or if `centered` of its running variance.

    `momentum` and `centered` are PyTorch's. `eps_in_sqrt` adds `eps` under the root, as TensorFlow does.
    """

    def __init__(
        self,
        params: Parameters,
        lr: float = 1e-2,
        eps: float = 1e-8,
        alpha: float = 0.99,
        *,
        momentum: float = 0,
        centered: bool = False,
        eps_in_sqrt: bool = False,
    ) -> None:
        self.eps, self.alpha = eps, alpha
        self.momentum, self.centered, self.eps_in_sqrt = momentum, centered, eps_in_sqrt
        super().__init__(params, lr)

    def _first_state(self, group: Group) -> dict[str, float]:
        optional = {"momentum_buffer": "momentum", "grad_avg": "centered"}
        return {"values": 0} | {name: 0 for name, setting in optional.items() if self._setting(group, setting)}

    def _update(self, group: Group, rows: list[Row]) -> None:
        names = "lr", "eps", "alpha", "momentum", "centered", "eps_in_sqrt"
        rate, eps, alpha, momentum, centered, eps_in_sqrt = (self._setting(group, name) for name in names)
        for _, param, gradient, *state in rows:
            spread = state[0]._overwrite(alpha * state[0] + (1 - alpha) * gradient * gradient)
            if centered:
                spread = spread - state[-1]._overwrite(alpha * state[-1] + (1 - alpha) * gradient).sqr()
            direction = gradient / ((spread + eps).sqrt() if eps_in_sqrt else spread.sqrt() + eps)
            if momentum:
                direction = state[1]._overwrite(momentum * state[1] + direction)
            param._overwrite(param - rate * direction)


class Adam(Optimizer):
    """Adam as in its paper's second form: `eps` is added to the root of the second moment before bias correction."""

    _state_names = ("values", "m")

    def __init__(
        self,
        params: Parameters,
        lr: float,
        eps: float = 1e-8,
        betas: tuple[float, float] = (0.9, 0.999),
        weight_decay: float = 0,
    ) -> None:
        super().__init__(params, lr)
        self.eps = eps
        self.betas = betas
        self.weight_decay = weight_decay

    def _update(self, group: Group, rows: list[Row]) -> None:
        self._adam(group, rows, decoupled=False, corrected=True)

    def _adam(self, group: Group, rows: list[Row], decoupled: bool, corrected: bool) -> None:
        names = "lr", "eps", "betas", "weight_decay"
        rate, eps, (beta1, beta2), decay = (self._setting(group, name) for name in names)
        for count, param, gradient, square, mean in rows:
            correction = (1 - beta2**count) ** 0.5 if corrected else 1
            size = rate * correction / (1 - beta1**count) if corrected else rate
            floor = eps * correction if decoupled else eps
            slope = gradient + decay * param if decay and not decoupled else gradient
            start = param * (1 - rate * decay) if decay and decoupled else param
            mean._overwrite(beta1 * mean + (1 - beta1) * slope)
            square._overwrite(beta2 * square + (1 - beta2) * slope * slope)
            param._overwrite(start - size * mean / (square.sqrt() + floor))


class AdamW(Adam):
    """Adam with decoupled weight decay, by PyTorch's formula. `weight_decay` is 0 unless it is given."""

    def __init__(
        self,
        params: Parameters,
        lr: float,
        eps: float = 1e-8,
        betas: tuple[float, float] = (0.9, 0.999),
        weight_decay: float = 0,
        *,
        bias_correction: bool = True,
    ) -> None:
        super().__init__(params, lr, eps, betas, weight_decay)
        self.bias_correction = bias_correction

    def _update(self, group: Group, rows: list[Row]) -> None:
        self._adam(group, rows, decoupled=True, corrected=self._setting(group, "bias_correction"))


class Adan(Optimizer):
    """Adaptive Nesterov momentum (Xie and others, 2022). The gradient before the first step counts as zero.

    With `max_grad_norm` above 0, each step first clips the gradients to that joint norm.
    """

    _state_names = ("m", "v", "d", "pre_grad")

    def __init__(
        self,
        params: Parameters,
        lr: float = 1e-3,
        betas: tuple[float, float, float] = (0.98, 0.92, 0.99),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        max_grad_norm: float = 0.0,
    ) -> None:
        super().__init__(params, lr)
        self.betas = betas
        self.eps = eps
        self.weight_decay = weight_decay
        self.max_grad_norm = max_grad_norm

    def pre_step(self, loss: Var | None, retain_graph: bool = False) -> None:
        super().pre_step(loss, retain_graph)
        if self.max_grad_norm > 0 and self.accumulating:
            self.clip_grad_norm(self.max_grad_norm)

    def _update(self, group: Group, rows: list[Row]) -> None:
        rate, betas, eps, decay = (self._setting(group, name) for name in ("lr", "betas", "eps", "weight_decay"))
        beta1, beta2, beta3 = betas
        for count, param, gradient, mean, square, trend, last in rows:
            seen1, seen2, seen3 = 1 - beta1**count, 1 - beta2**count, 1 - beta3**count
            change = gradient - last
            ahead = gradient + beta2 * change
            mean._overwrite(beta1 * mean + (1 - beta1) * gradient)
            trend._overwrite(beta2 * trend + (1 - beta2) * change)
            square._overwrite(beta3 * square + (1 - beta3) * ahead * ahead)
            last._overwrite(gradient)
            move = (rate / seen1 * mean + rate * beta2 / seen2 * trend) / (square.sqrt() * seen3**-0.5 + eps)
            param._overwrite((param - move) / (1 + rate * decay))
