"""The back end on CUDA tensors. PyTorch cannot use the shim, so most of these need `--device cuda`."""

import copy

import pytest

import jute as jt

from .support import assert_trains_alike, compiled, counted

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional


@pytest.fixture(autouse=True)
def real_gpu(request, monkeypatch):
    if request.config.option.device != "cuda" or not torch.cuda.is_available():
        pytest.skip("PyTorch needs a real GPU")
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    with jt.flag_scope(use_cuda=0):
        yield


class Block(nn.Module):
    def __init__(self, is_causal):
        super().__init__()
        self.norm, self.project, self.is_causal = nn.LayerNorm(64), nn.Linear(64, 192), is_causal

    def forward(self, x):
        heads = self.project(self.norm(x)).unflatten(2, (3, 2, 32)).permute(2, 0, 3, 1, 4)
        mask = None if self.is_causal else x[:, None, None, :, 0].detach() > -1
        attended = F.scaled_dot_product_attention(*heads, mask, is_causal=self.is_causal)
        return x + attended.transpose(1, 2).flatten(2)


def convolutions():
    layers = nn.Conv2d(3, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(16, 8, 3)
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 4))


MODELS = {
    "mlp": (lambda: nn.Sequential(nn.Linear(32, 64), nn.GELU(), nn.Linear(64, 8)), (16, 32)),
    "convolutions": (convolutions, (4, 3, 16, 16)),
    "causal attention": (lambda: Block(True), (2, 72, 64)),
    "masked attention": (lambda: Block(False), (2, 72, 64)),
}


@pytest.fixture(params=MODELS)
def example(request):
    build, shape = MODELS[request.param]
    return build().cuda(), torch.randn(shape, device="cuda")


@torch.no_grad()
def test_inference(example):
    model, x = example
    call = compiled(model.eval())
    for _ in range(5):  # Later calls replay a CUDA graph.
        x = torch.randn_like(x)
        result, fallbacks = counted("torch_fallbacks", call, x)
        torch.testing.assert_close(result, model(x), rtol=1e-4, atol=1e-4)
        assert fallbacks == 0


def test_training(example):
    assert_trains_alike(*example)


def test_bfloat16_autocast(example):
    model, x = example
    twin, outcomes = copy.deepcopy(model), []
    fallbacks = jt.stats()["torch_fallbacks"]
    for module, call in (model, model), (twin, compiled(twin)):
        with torch.autocast("cuda", torch.bfloat16):
            result = call(x)
        result.float().sin().mean().backward()
        outcomes.append((result, torch.cat([p.grad.flatten() for p in module.parameters()])))
    for expected, found in zip(*outcomes, strict=True):
        assert found.dtype == expected.dtype and (found - expected).norm() < 0.05 * expected.norm()
    assert jt.stats()["torch_fallbacks"] == fallbacks


def test_a_side_stream_is_followed_with_no_wait():
    call, weight = compiled(lambda x, weight: (x @ weight).relu() + 1), torch.eye(256, device="cuda")
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        stream.wait_stream(torch.cuda.default_stream())
        for step in range(6):
            x = torch.empty_like(weight)
            torch.cuda._sleep(200_000_000)
            result = call(x.fill_(step), weight)
            del x
            torch.full_like(weight, -5)  # This takes the input's memory.
            result = result * 2
            assert step < 5 or not stream.query()
            assert result.unique().tolist() == [2 * (step + 1)]


def test_a_graph_mixes_devices():
    def function(x, scale, on_host):
        return x * (scale + 1) + on_host.exp().cuda(), (x.sum(0).cpu() - on_host).relu()

    arguments = torch.randn(3, 4, device="cuda"), torch.tensor(2.0), torch.randn(4)
    for use_cuda in 0, 1:
        with jt.flag_scope(use_cuda=use_cuda):
            torch.testing.assert_close(compiled(function)(*arguments), function(*arguments))


def test_tf32_follows_pytorch(monkeypatch):
    call, x = compiled(lambda x: x @ x), torch.randn(512, 512, device="cuda")
    errors = []
    for allowed in False, True:
        monkeypatch.setattr(torch.backends.cuda.matmul, "allow_tf32", allowed)
        errors.append((call(x) - x.double() @ x.double()).abs().max())
    assert errors[0] < 1e-3
    assert errors[1] > 1e-3 or torch.cuda.get_device_capability() < (8, 0)


def test_an_index_out_of_range_is_an_assertion_on_the_device(run_python):
    program = """
        import torch
        from jute._torch import backend
        call = torch.compile(lambda x, ids: x[ids] + 1, backend=backend)
        for last in 3, 4:
            print(call(torch.zeros(4, device="cuda"), torch.tensor([-4, last], device="cuda")).tolist(), flush=True)
    """
    done = run_python(program, check=False)
    assert done.stdout.splitlines()[0] == "[1.0, 1.0]"
    assert done.returncode != 0 and "assert" in done.stderr
