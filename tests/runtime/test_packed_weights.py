"""A convolution's packed weight is kept while the weight is unchanged, on every device."""

import numpy as np
import pytest
import torch

import jute as jt

# The shapes of the weights and the options, for each of the CPU's kernels that packs.
LAYERS = {
    "general": ((24, 16, 3, 3), {"stride": 2}),
    "narrow groups": ((16, 2, 3, 3), {"groups": 8}),
    "few outputs": ((2, 16, 3, 3), {}),
}


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def packings(weight, options=LAYERS["general"][1], side=7, runs=1):
    """Checks `runs` convolutions, and returns how many of them packed the weight."""
    before = jt.stats()["weights_packed"]
    image = noise(2, 16, side, side)
    for _ in range(runs):
        got = jt.nn.conv2d(jt.array(image), weight, **options).numpy()
        wanted = torch.conv2d(torch.tensor(image), torch.tensor(weight.numpy()), **options)
        np.testing.assert_allclose(got, wanted, 1e-4, 1e-4)
    return jt.stats()["weights_packed"] - before


@pytest.fixture
def weight():
    """One that is packed already."""
    weight = jt.array(noise(*LAYERS["general"][0])).stop_grad()
    assert packings(weight, runs=4) == 3
    return weight


class TestPackedWeights:
    @pytest.mark.parametrize("layer", LAYERS)
    def test_images_of_every_size_share_a_packed_weight(self, layer):
        shape, options = LAYERS[layer]
        weight = jt.array(noise(*shape))
        assert packings(weight, options, runs=5) == 3
        assert packings(weight, options, side=9) == 0

    def test_a_weight_that_is_overwritten_is_packed_again(self, weight):
        weight.update(weight * 2).sync()
        assert packings(weight) == 1
        weight[3] = 5
        assert packings(weight.sync(), runs=4) == 3

    def test_a_write_through_lent_memory_is_seen(self, weight):
        weight.data[3] = 5
        assert packings(weight, runs=4) == 3
        lent = weight.data
        for value in range(5):
            lent[2] = value
            packings(weight)

    def test_a_write_by_custom_code_is_seen(self, weight):
        source = "in0_p[0] = 5;"
        kernel = f"__global__ void change(float* in0_p) {{ {source} }} change<<<1, 1>>>(in0_p);"
        jt.code([1], "float32", [weight], cpu_src=source, cuda_src=kernel).sync()
        assert weight.numpy().flat[0] == 5 and packings(weight) == 1

    def test_parts_of_one_weight_are_packed_apart(self):
        both = jt.array(noise(48, 16, 3, 3))
        for start in [0, 24] * 4:
            packings(both[start : start + 24])

    def test_a_copy_goes_with_its_weight_or_at_gc(self, weight):
        before = jt.stats()["live_bytes"]
        jt.gc()
        assert before - jt.stats()["live_bytes"] >= weight.nbytes
        assert packings(weight, runs=4) == 3
        before = jt.stats()["live_bytes"]
        weight.update(jt.zeros(weight.shape))
        assert before - jt.stats()["live_bytes"] >= 2 * weight.nbytes


@pytest.mark.usefixtures("gpu")
class TestPackedWeightsOnTheGpu(TestPackedWeights):
    pass
