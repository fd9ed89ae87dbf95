"""Defines a new layer from meta-operators. It fuses and has a gradient, with no kernel written for either.

The layer is a convolution that measures distance instead of multiplying: each output is minus the sum of absolute
differences between a patch and a filter.
"""

import jute as jt


def distance_conv(x: jt.Var, filters: jt.Var) -> jt.Var:
    """x [N, C, H, W] and filters [O, C, K, K] give [N, O, H, W], with zeros around the image."""
    batch, channels, height, width = x.shape
    count, _, size, _ = filters.shape
    every_term = [batch, count, height, width, channels, size, size]
    # Neither of these is ever stored: they only say where each term's two operands lie.
    patches = x.reindex(every_term, ["i0", "i4", f"i2+i5-{size // 2}", f"i3+i6-{size // 2}"])
    weights = filters.broadcast(every_term, dims=[0, 2, 3])
    return -(patches - weights).abs().sum([4, 5, 6])


def main() -> None:
    jt.set_global_seed(0)
    x, filters = jt.randn(8, 16, 32, 32).sync(), jt.randn(32, 16, 3, 3).sync()
    before = jt.stats()

    y = distance_conv(x, filters)
    x_gradient, filter_gradient = jt.grad(y.sqr().mean(), [x, filters])
    jt.sync([y, x_gradient, filter_gradient])

    after = jt.stats()
    print(f"output {y.shape}, gradients {x_gradient.shape} and {filter_gradient.shape}")
    print(f"kernels: {after['kernels_launched'] - before['kernels_launched']}")
    print(f"peak memory: {after['peak_bytes'] / 1e6:.1f} MB")
    print(f"storing every term would take: {y.nbytes * filters[0].numel() / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
