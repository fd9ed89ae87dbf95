"""Compares `torch.compile(backend="jute")` with eager PyTorch, and names each fallback.

`operators` takes PyTorch's own table of operators in float32, with gradients. It needs expecttest, and leaves out the
inputs that the back end aot_eager gets wrong too. `models` takes architectures of timm and transformers.

Where Dynamo breaks the graph, part of the work reaches no back end. That has a verdict of its own.
"""

import argparse
import logging
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch._dynamo.utils import counters
from torch.utils._pytree import tree_leaves

from jute._torch import backend
from torch_models import first_output, image_model, relative_error, text_model

IMAGE_MODELS = """
    resnet18 mobilenetv3_small_050 vit_tiny_patch16_224 convnext_atto efficientnet_b0 regnety_002 densenet121 vgg11
    swin_tiny_patch4_window7_224 mixer_s32_224 poolformer_s12 mobilevit_xxs ghostnet_050 levit_128s pit_ti_224
    xcit_nano_12_p16_224 inception_v3 repvgg_a0 edgenext_xx_small pvt_v2_b0
"""
TEXT_MODELS = """
    BertModel GPT2LMHeadModel LlamaForCausalLM T5ForConditionalGeneration DistilBertModel RobertaModel
    Qwen2ForCausalLM GPTNeoXForCausalLM MistralForCausalLM ElectraModel
"""

#: A name, and a function that raises if jute is wrong and returns whether it compared anything.
Check = tuple[str, Callable[[], bool]]


class Fallbacks(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.names: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        self.names.add(record.getMessage().split()[0])


def results_and_gradients(function: Callable[..., Any], sample: Any) -> Any:
    arguments = sample.input, sample.args, sample.kwargs
    torch.manual_seed(0)
    results = function(*arguments)
    inputs, outputs = (
        [x for x in tree_leaves(tree) if isinstance(x, torch.Tensor) and x.requires_grad]
        for tree in (arguments, results)
    )
    if not (inputs and outputs):
        return results
    upstream = [torch.linspace(-1, 2, x.numel()).reshape(x.shape).to(x.dtype) for x in outputs]
    return results, torch.autograd.grad(outputs, inputs, upstream, allow_unused=True, materialize_grads=True)


def check_operator(operator: Any, count: int, dtype: Any) -> bool:
    def call(first: Any, args: Any, kwargs: Any) -> Any:
        return operator.op(first, *args, **kwargs)

    def compare(sample: Any, compiler: Any) -> None:
        torch.compiler.reset()
        results = results_and_gradients(torch.compile(call, backend=compiler), sample)
        torch.testing.assert_close(results, results_and_gradients(call, sample), rtol=1e-3, atol=1e-4, equal_nan=True)

    has_gradient = operator.supports_autograd and dtype in operator.supported_backward_dtypes("cpu")
    samples = list(operator.sample_inputs("cpu", dtype, requires_grad=has_gradient))
    has_compared = False
    for sample in samples[:: -max(len(samples) // count, 1)][:count]:
        try:
            compare(sample, backend)
        except Exception as error:
            try:
                compare(sample, "aot_eager")
            except Exception:
                continue
            raise error
        has_compared = True
    return has_compared


def operator_checks(count: int, dtype: Any) -> Iterator[Check]:
    from torch.testing._internal import common_methods_invocations as table

    # Dynamo does not trace into this wrapper, so no random operator would be compiled. `compare` seeds them instead.
    table.wrapper_set_seed = lambda function, *args, **kwargs: function(*args, **kwargs)
    # Only PyTorch's own draws can be compared value by value. They count as fallbacks.
    torch._inductor.config.fallback_random = True
    for operator in table.op_db:
        # The `empty` family has no values to compare.
        if dtype in operator.supported_dtypes("cpu") and "empty" not in operator.name:
            yield operator.full_name, partial(check_operator, operator, count, dtype)


def check_model(build: Callable[[], Any]) -> bool:
    torch.compiler.reset()
    torch.manual_seed(0)
    model, arguments = build()
    with torch.no_grad():
        expected = first_output(model.eval()(**arguments))
        error = relative_error(first_output(torch.compile(model, backend=backend)(**arguments)), expected)
    if not error < 1e-3:
        raise AssertionError(f"differs by {error:.1e}")
    return True


def model_checks() -> Iterator[Check]:
    yield from ((name, partial(check_model, partial(image_model, name, 1))) for name in IMAGE_MODELS.split())
    yield from ((name, partial(check_model, partial(text_model, name, 2, 16))) for name in TEXT_MODELS.split())


def verdict_on(check: Callable[[], bool], fallbacks: Fallbacks) -> tuple[str, str]:
    fallbacks.names.clear()
    counters.clear()
    try:
        if not check():
            return "left out", ""
    except Exception as error:
        return "FAILS", " ".join(f"{type(error).__name__}: {error}".split())[:300]
    if fallbacks.names:
        return "agrees with fallbacks", " ".join(sorted(fallbacks.names))
    return "agrees with graph breaks" if counters["graph_break"] or counters["unimplemented"] else "agrees", ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep", choices=["operators", "models"])
    parser.add_argument("only", nargs="*", metavar="NAME", help="by default all")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth")
    parser.add_argument("--first", type=int, default=0, metavar="K", help="start at the Kth, counted from 0")
    parser.add_argument("--samples", type=int, default=5, help="inputs for each operator")
    parser.add_argument("--dtype", default="float32", choices=["float32", "float64", "complex64", "int64"])
    options = parser.parse_intermixed_args()
    warnings.simplefilter("ignore")
    fallbacks, log = Fallbacks(), logging.getLogger("jute.torch")
    log.addHandler(fallbacks)
    log.setLevel(logging.INFO)

    dtype = getattr(torch, options.dtype)
    checks = operator_checks(options.samples, dtype) if options.sweep == "operators" else model_checks()
    verdicts: Counter[str] = Counter()
    chosen = [each for each in checks if not options.only or each[0] in options.only]
    for name, check in chosen[options.first :: options.every]:
        verdict, detail = verdict_on(check, fallbacks)
        verdicts[verdict] += 1
        print(f"{name:40} {verdict} {detail}", flush=True)
    print(", ".join(f"{verdict}: {count}" for verdict, count in verdicts.most_common()))
    return int(not verdicts or "FAILS" in verdicts)


if __name__ == "__main__":
    sys.exit(main())
