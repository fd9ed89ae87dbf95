"""Recurrent layers and their cells, with PyTorch's parameter names and order of gates."""

from collections.abc import Callable
from typing import Any

from .. import _core
from .._core import Var
from .._module import Module
from ._linear import within_fan
from ._sequences import PackedSequence, packed_places, pad_packed_sequence

__all__ = ["GRU", "LSTM", "RNN", "GRUCell", "LSTMCell", "RNNBase", "RNNCell"]

# The hidden vector, and for an LSTM the cell's.
State = tuple[Var, ...]


def _lstm_step(from_input: Var, from_hidden: Var, state: State) -> State:
    admit, forget, candidate, emit = (from_input + from_hidden).chunk(4, -1)
    cell = forget.sigmoid() * state[1] + admit.sigmoid() * candidate.tanh()
    return emit.sigmoid() * cell.tanh(), cell


def _gru_step(from_input: Var, from_hidden: Var, state: State) -> State:
    (reset_x, keep_x, new_x), (reset_h, keep_h, new_h) = from_input.chunk(3, -1), from_hidden.chunk(3, -1)
    candidate = (new_x + (reset_x + reset_h).sigmoid() * new_h).tanh()
    return (candidate + (keep_x + keep_h).sigmoid() * (state[0] - candidate),)


# Each mode's number of gates, and its step.
_MODES: dict[str, tuple[int, Callable[[Var, Var, State], State]]] = {
    "tanh": (1, lambda from_input, from_hidden, _: (_core.tanh(from_input + from_hidden),)),
    "relu": (1, lambda from_input, from_hidden, _: (_core.relu(from_input + from_hidden),)),
    "GRU": (3, _gru_step),
    "LSTM": (4, _lstm_step),
}


def _checked_nonlinearity(name: str) -> str:
    if name not in ("tanh", "relu"):
        raise ValueError(f'RNN: nonlinearity is {name!r}; expected "tanh" or "relu"')
    return name


class _Recurrence(Module):
    """The base of recurrent layers and cells. It holds sets of weights, told apart by the suffix of their names."""

    def __init__(self, mode: str, input_size: int, hidden_size: int, bias: bool, proj_size: int = 0) -> None:
        self.mode = mode
        self.input_size = input_size
        self.hidden_size = hidden_size
        self.bias = bias
        self.proj_size = proj_size

    def _add_weights(self, ending: str, input_size: int) -> None:
        rows = _MODES[self.mode][0] * self.hidden_size
        shapes = {"weight_ih": [rows, input_size], "weight_hh": [rows, self.proj_size or self.hidden_size]}
        if self.bias:
            shapes |= {"bias_ih": [rows], "bias_hh": [rows]}
        if self.proj_size:
            shapes["weight_hr"] = [self.proj_size, self.hidden_size]
        for name, shape in shapes.items():
            setattr(self, name + ending, within_fan(shape, self.hidden_size))

    def _apply_weights(self, name: str, x: Var) -> Var:
        return _core.linear(x, getattr(self, f"weight_{name}"), getattr(self, f"bias_{name}", None))

    def _step(self, ending: str, from_input: Var, state: State) -> State:
        state = _MODES[self.mode][1](from_input, self._apply_weights(f"hh{ending}", state[0]), state)
        return (self._apply_weights(f"hr{ending}", state[0]), state[1]) if self.proj_size else state

    def _first_state(self, hx: Any, leading: list[int], like: Var) -> State:
        sizes = [self.proj_size or self.hidden_size, self.hidden_size][: 2 if self.mode == "LSTM" else 1]
        shapes = [[*leading, size] for size in sizes]
        if hx is None:
            return tuple(like.new_zeros(shape).stop_grad() for shape in shapes)
        state = (hx,) if isinstance(hx, Var) else tuple(hx)
        if [part.shape for part in state] != shapes:
            found = [list(part.shape) for part in state]
            raise ValueError(f"{type(self).__name__}: the state has shapes {found}; expected {shapes}")
        return state


class _Cell(_Recurrence):
    def __init__(self, mode: str, input_size: int, hidden_size: int, bias: bool) -> None:
        super().__init__(mode, input_size, hidden_size, bias)
        self._add_weights("", input_size)

    def execute(self, input: Var, hx: Any = None) -> Any:
        state = self._step("", self._apply_weights("ih", input), self._first_state(hx, [*input.shape[:-1]], input))
        return state if len(state) > 1 else state[0]


class RNNCell(_Cell):
    """One step of `RNN`: (input [N, input_size], h) gives the next h."""

    def __init__(self, input_size: int, hidden_size: int, bias: bool = True, nonlinearity: str = "tanh") -> None:
        super().__init__(_checked_nonlinearity(nonlinearity), input_size, hidden_size, bias)


class GRUCell(_Cell):
    """One step of `GRU`: (input [N, input_size], h) gives the next h."""

    def __init__(self, input_size: int, hidden_size: int, bias: bool = True) -> None:
        super().__init__("GRU", input_size, hidden_size, bias)


class LSTMCell(_Cell):
    """One step of `LSTM`: (input [N, input_size], (h, c)) gives the next (h, c)."""

    def __init__(self, input_size: int, hidden_size: int, bias: bool = True) -> None:
        super().__init__("LSTM", input_size, hidden_size, bias)


class RNNBase(_Recurrence):
    """What `RNN`, `GRU` and `LSTM` share. `mode` is one of those names."""

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0,
        bidirectional: bool = False,
        proj_size: int = 0,
        nonlinearity: str | None = None,
    ) -> None:
        if mode not in ("RNN", "GRU", "LSTM"):
            raise ValueError(f'RNNBase: mode is {mode!r}; expected "RNN", "GRU" or "LSTM"')
        if proj_size and mode != "LSTM":
            raise ValueError(f"RNNBase: proj_size is {proj_size}, but only an LSTM has a projection")
        step = _checked_nonlinearity(nonlinearity or "tanh") if mode == "RNN" else mode
        super().__init__(step, input_size, hidden_size, bias, proj_size)
        if num_layers < 1:
            raise ValueError(f"{type(self).__name__}: num_layers is {num_layers}; expected at least 1")
        if not 0 <= dropout <= 1:
            raise ValueError(f"{type(self).__name__}: dropout is {dropout}; expected 0 to 1")
        self.num_layers = num_layers
        self.batch_first = batch_first
        self.dropout = dropout
        self.bidirectional = bidirectional
        self.nonlinearity = nonlinearity
        inner_size = (self.proj_size or self.hidden_size) * len(self._endings(0))
        for layer in range(num_layers):
            for ending in self._endings(layer):
                self._add_weights(ending, inner_size if layer else self.input_size)

    def _endings(self, layer: int) -> list[str]:
        return [f"_l{layer}", f"_l{layer}_reverse"] if self.bidirectional else [f"_l{layer}"]

    def _run(self, ending: str, sequence: Var, state: State, lengths: Var | None) -> tuple[Var, State]:
        # What comes from the input is one large product for all steps.
        steps = self._apply_weights(f"ih{ending}", sequence).unbind()
        direction = -1 if ending.endswith("reverse") else 1
        outputs = []
        for time in range(len(steps))[::direction]:
            before, state = state, self._step(ending, steps[time], state)
            if lengths is not None:  # A sequence keeps its state through the padding.
                is_live = lengths.unsqueeze(1) > time
                state = tuple(is_live.ternary(new, old) for new, old in zip(state, before, strict=True))
            outputs.append(state[0])
        return _core.stack(outputs[::direction]), state

    def execute(self, input: Var | PackedSequence, hx: Any = None) -> tuple[Any, Any]:
        sequence, lengths = pad_packed_sequence(input) if isinstance(input, PackedSequence) else (input, None)
        if sequence.ndim != 3:
            raise ValueError(f"{type(self).__name__}: the input has shape {sequence.shape}; expected 3 axes")
        if not isinstance(input, PackedSequence):
            return self._run_layers(sequence.transpose(0, 1) if self.batch_first else sequence, hx, None)
        places = packed_places(input)
        output, state = self._run_layers(sequence, hx, lengths)
        return input._replace(data=output[places]), state

    def _run_layers(self, sequence: Var, hx: Any, lengths: Var | None) -> tuple[Var, Any]:
        first = self._first_state(hx, [self.num_layers * len(self._endings(0)), sequence.shape[1]], sequence)
        last: list[State] = []
        for layer in range(self.num_layers):
            if layer and self.dropout:
                sequence = _core.dropout(sequence, self.dropout, self.is_train)
            outputs = []
            for ending in self._endings(layer):
                output, state = self._run(ending, sequence, tuple(part[len(last)] for part in first), lengths)
                outputs.append(output)
                last.append(state)
            sequence = _core.concat(outputs, -1)
        final = tuple(_core.stack(parts) for parts in zip(*last, strict=True))
        return sequence, final if len(final) > 1 else final[0]


class RNN(RNNBase):
    """(input [L, N, input_size], h) gives (output [L, N, hidden_size * directions], h).

    As in Jittor, `batch_first` transposes the input only. In training, `dropout` applies between the layers. A
    `PackedSequence` gives one too, and the state at each sequence's own end.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0,
        bidirectional: bool = False,
    ) -> None:
        settings = num_layers, bias, batch_first, dropout, bidirectional
        super().__init__("RNN", input_size, hidden_size, *settings, nonlinearity=nonlinearity)


class GRU(RNNBase):
    """`RNN` with gated units."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0,
        bidirectional: bool = False,
    ) -> None:
        super().__init__("GRU", input_size, hidden_size, num_layers, bias, batch_first, dropout, bidirectional)


class LSTM(RNNBase):
    """`RNN` with long short-term memory. Its state is (h, c). With `proj_size`, h is projected to that size."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0,
        bidirectional: bool = False,
        proj_size: int = 0,
    ) -> None:
        settings = num_layers, bias, batch_first, dropout, bidirectional, proj_size
        super().__init__("LSTM", input_size, hidden_size, *settings)
