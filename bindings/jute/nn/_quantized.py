"""Linear layers and embeddings whose weights have 8 or 4 bits."""

from typing import TypeVar

from .. import _core
from .._core import Var
from .._module import Module
from ._linear import Embedding, Linear

__all__ = ["QuantizedEmbedding", "QuantizedLinear", "quantize_weights"]

_Model = TypeVar("_Model", bound=Module)
# A smaller group would take as many bits for its scale as quantising saves.
_SMALLEST_GROUP = 8


class _Quantized(Module):
    codes: Var
    scales: Var
    # Casting the model to float16 would round the scales.
    _statistic_names = frozenset({"scales"})

    def __init__(self, *args: object, **kw: object) -> None:
        raise TypeError(f"{type(self).__name__} is made by nn.quantize_weights, from a layer with float weights")

    @property
    def weight(self) -> Var:
        """The weights in float32. A product with them reads the codes, and does not store this Var."""
        return _core.dequantize_groups(self.codes, self.scales)


class QuantizedLinear(_Quantized, Linear):  # type: ignore[override]
    """What `quantize_weights` makes of a `Linear`. It holds `codes` and `scales`, and `weight` is read-only."""

    def execute(self, x: Var) -> Var:
        return _core.quantized_linear(x, self.codes, self.scales, self.bias)


class QuantizedEmbedding(_Quantized, Embedding):  # type: ignore[override]
    """What `quantize_weights` makes of an `Embedding`. It holds `codes` and `scales`, and `weight` is read-only."""

    def execute(self, x: Var) -> Var:
        codes, scales = (_core.embedding(x, part.flatten(1)) for part in (self.codes, self.scales))
        return _core.dequantize_groups(codes.reshape(*scales.shape, self.codes.shape[2]), scales.unsqueeze(-1))


def quantize_weights(model: _Model, bits: int = 8, group_size: int = 32) -> _Model:
    """Rounds the weights of every `Linear` and `Embedding` in `model` to 8 or 4 bits, in place, and returns `model`.

    Each run of `group_size` inputs shares a scale. If that does not divide a layer's inputs, the largest even size
    below it that does is taken, and a layer with none of 8 or more keeps its float weights. So do subclasses. A layer
    that is quantised already stays as it is. Quantised layers give float32, and their weights cannot be trained.

    >>> layer = jt.nn.quantize_weights(jt.nn.Linear(64, 10), bits=4)
    >>> layer.codes.shape, layer.scales.shape
    ([10,2,16,], [10,2,1,])
    """
    if not isinstance(model, Module):
        raise TypeError(f"quantize_weights: model is a {type(model).__name__}; expected a Module")
    if bits not in (8, 4):
        raise ValueError(f"quantize_weights: bits is {bits!r}; expected 8 or 4")
    if not isinstance(group_size, int) or group_size < _SMALLEST_GROUP or group_size % 2:
        raise ValueError(f"quantize_weights: group_size is {group_size!r}; expected an even number of 8 or more")
    # Layers that share a weight then share its codes.
    sharing: dict[int, list[Linear | Embedding]] = {}
    for layer in model.modules():
        if isinstance(layer, (Linear, Embedding)) and type(layer) in (Linear, Embedding):
            sharing.setdefault(id(layer.weight), []).append(layer)
    for layers in sharing.values():
        inputs = layers[0].weight.shape[-1]
        sizes = [size for size in range(_SMALLEST_GROUP, min(group_size, inputs) + 1, 2) if inputs % size == 0]
        if not sizes:
            continue
        codes, scales = _core.quantize_groups(layers[0].weight, bits, sizes[-1])
        codes.stop_grad().sync()  # A layer at a time, so that each float weight goes before the next codes come.
        scales.stop_grad().sync()
        for layer in layers:
            del layer.weight
            layer.__class__ = QuantizedLinear if isinstance(layer, Linear) else QuantizedEmbedding
            layer.register_buffer("codes", codes)
            layer.register_buffer("scales", scales)
    return model
