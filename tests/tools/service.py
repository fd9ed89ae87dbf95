"""A small service: `service.py BATCHES PROMPTS` prints its answers for those sizes, and its counters, as JSON."""

import json
import sys

import numpy as np

import jute as jt
from jute import nn


def noise(*shape):
    return jt.array(np.random.default_rng(shape).standard_normal(shape, np.float32) / 4)


def classify(batch):
    features = nn.max_pool2d(nn.relu(nn.conv2d(noise(batch, 3, 12, 12), noise(8, 3, 3, 3), noise(8))), 2)
    return nn.softmax(nn.linear(features.mean([2, 3]), noise(10, 8)), 1)


def continue_text(length):
    x = noise(50, 16)[jt.array(np.arange(length, dtype=np.int32) % 50)] + noise(128, 16)[:length]
    query, key, value = nn.linear(nn.layer_norm(x, 16), noise(48, 16)).reshape(length, 3, 2, 8).permute(1, 2, 0, 3)
    heard = jt.attention.scaled_dot_product_attention(query, key, value, is_causal=True)
    return nn.linear((x + heard.transpose(0, 1).reshape(length, 16))[-1:], noise(50, 16))


if __name__ == "__main__":
    batches, prompts = map(json.loads, sys.argv[1:])
    with jt.no_grad():
        answers = [classify(batch).tolist() for batch in batches] + [continue_text(n).tolist() for n in prompts]
    print(json.dumps({"answers": answers, **jt.stats()}))
