"""Wrong answers that users of lazy and fusing runtimes meet. Each case stands for a kind of fault."""

import copy
import operator
import pickle

import numpy as np
import pytest

import jute as jt
from jute import nn

from .support import (
    INF,
    NAN,
    check,
    noise,
    run,
    softmax_of,
    stored,
)


class TestAliasing:
    def test_a_pending_reader_keeps_the_value_from_before_a_write(self):
        a = noise(6, 40)
        x = stored(a)
        before = x * 3
        x[2] = 100.0
        x.sync()
        check(before, a * 3)
        a[2] = 100
        check(x, a)

    def test_a_shift_onto_itself_reads_the_old_rows(self):
        a = noise(300, 70)
        x = stored(a)
        x[2:] = x[:-2]
        check(x, np.concatenate([a[:2], a[:-2]]))

    def test_a_numpy_buffer_can_be_refilled_before_the_sync(self):
        buffer = np.empty(5000, np.float32)
        total = jt.zeros(5000)
        for fill in (1, 20, 300):
            buffer[:] = fill
            total = total + jt.array(buffer)
        check(total, np.full(5000, 321))

    def test_chained_integer_subscripts_write_through(self):
        grid = jt.zeros((4, 5))
        grid[3][1] = 8.0
        expected = np.zeros((4, 5))
        expected[3, 1] = 8
        check(grid, expected)


class TestNumerics:
    def test_a_long_mean_does_not_drift(self):
        image = np.full((3, 700, 900), 0.7, np.float32)
        check(jt.array(image).mean(), np.float32(0.7))

    def test_layer_norm_of_data_far_from_zero(self):
        a = noise(4, 256) + np.float32(3000)
        wide = a.astype(np.float64)
        expected = (wide - wide.mean(1, keepdims=True)) / np.sqrt(wide.var(1, keepdims=True) + 1e-5)
        check(nn.LayerNorm(256)(jt.array(a)), expected, atol=1e-2)

    def test_softmax_gives_masked_places_exactly_zero(self):
        a = noise(3, 200)
        a[0, :150] = a[1, 1:] = a[2, ::2] = -INF
        check(nn.softmax(jt.array(a), dim=-1), softmax_of(a), atol=0)

    def test_softmax_of_huge_scaled_scores_is_finite(self):
        # If a * s - max(a * s) becomes an FMA, the top score does not cancel, and exp overflows.
        a = noise(16, 48) * np.float32(1e12)
        check(nn.softmax(jt.array(a) * 0.37, dim=-1), np.eye(48)[a.argmax(1)])

    def test_max_and_min_keep_a_nan_wherever_it_stands(self):
        a = noise(4, 67)
        a[0, 0] = a[1, 30] = a[2, 66] = NAN
        check(jt.array(a).max(1), a.max(1))
        check(jt.array(a).min(1), a.min(1))

    def test_algebra_that_fails_for_nan_and_infinity_is_not_applied(self):
        x = jt.array(np.float32([NAN, INF, 0, 5]))
        check(x - x, [NAN, NAN, 0, 0])
        check(x * 0, [NAN, NAN, 0, 0])
        check(x / x, [NAN, NAN, NAN, 1])
        check(x != x, [True, False, False, False])

    def test_a_float16_sum_goes_past_2048(self):
        check(jt.array(np.ones(6000, np.float16)).sum(), 6000)


class TestGradients:
    def test_a_value_used_at_two_broadcast_shapes(self):
        z = jt.array(np.float32([0.5]))
        shared = z.sin()
        loss = (shared * 3).sum() + (shared + jt.zeros((7, 11))).sum()
        check(jt.grad(loss, z), 80 * np.cos(0.5))

    def test_repeated_rows_of_a_lookup_add_up(self):
        ids, weights = np.int32([4, 1, 4, 4, 0] * 400), noise(2000, 6)
        table = jt.array(noise(5, 6, seed=1))
        expected = np.zeros((5, 6))
        np.add.at(expected, ids, weights)
        check(jt.grad((table[jt.array(ids)] * jt.array(weights)).sum(), table), expected, atol=1e-3)

    def test_tied_maxima_share_the_gradient(self):
        x = jt.array(np.float32([[2, 9, 9, 9], [6, 1, 6, 0]]))
        check(jt.grad(x.max(1).sum(), x), [[0, 1 / 3, 1 / 3, 1 / 3], [0.5, 0, 0.5, 0]])

    def test_the_maximum_of_a_computed_value_is_found_again(self):
        # The gradient compares a value with its maximum, so a recomputed value must round alike.
        a, b, c, d = (noise(40, 37, seed=seed) for seed in range(4))
        x = jt.array(a)
        loss = (x * jt.array(b) + jt.array(c) * jt.array(d)).max(1).sum()
        loss.sync()
        check(jt.grad(loss, x), np.eye(37)[(a * b + c * d).argmax(1)] * b)

    def test_powers_and_products_at_zero_and_below(self):
        x = jt.array(np.float32([-2, 0, 3]))
        check(jt.grad((x**3).sum(), x), [12, 0, 27])
        check(jt.grad(x.prod(), x), [0, -6, 0])


class TestIndexing:
    def test_slices_with_negative_steps_and_ends_out_of_range(self):
        a = np.arange(11, dtype=np.int32)
        x = jt.array(a)
        for key in np.s_[::-1, 8:2:-3, -2::-4, 40:3:-2, 5:-40:-1, -40:40:3, 2:2:5, 3:8:-2]:
            check(x[key], a[key])

    def test_negative_entries_of_an_index_array_count_from_the_end(self):
        a, ids = noise(9, 4), np.int32([-1, 0, -9, 4, -3])
        check(jt.array(a)[jt.array(ids)], a[ids])

    def test_a_write_through_a_mask_made_from_the_same_var(self):
        a = noise(13, 9)
        x = stored(a)
        x[x < 0] = x[x < 0] * -10
        check(x, np.where(a < 0, a * -10, a))

    def test_a_scatter_add_loses_no_duplicate(self):
        ids = np.random.default_rng(0).integers(0, 3, 300_000).astype(np.int32)
        counts = jt.zeros(3, dtype="int32").scatter(0, jt.array(ids), jt.array(np.ones_like(ids)), reduce="add")
        check(counts, np.bincount(ids))


class TestEmpty:
    def test_a_product_over_an_empty_inner_axis_is_zero(self):
        stored(np.full((6, 5), 9, np.float32))  # Leaves a used block for the allocator to hand out.
        check(jt.matmul(jt.zeros((6, 0)), jt.zeros((0, 5))), np.zeros((6, 5)))

    def test_a_mask_that_selects_nothing_gives_zero_loss_and_gradient(self):
        x = jt.array(noise(12))
        chosen = x[x > 1000]
        loss = (chosen * chosen).sum()
        check(chosen, np.zeros(0))
        check(loss, 0)
        check(jt.grad(loss, x), np.zeros(12))

    def test_rows_are_appended_to_an_empty_start(self):
        a = noise(6, 3)
        rows = jt.zeros((0, 3))
        for start, stop in ((0, 0), (0, 2), (2, 2), (2, 6)):
            rows = jt.concat([rows, jt.array(a[start:stop])], dim=0)
        check(rows, a)


class TestRandom:
    def test_draws_do_not_depend_on_the_order_of_reading(self):
        jt.set_global_seed(21)
        first, second = jt.rand(50), jt.rand(50)
        in_order = first.numpy(), second.numpy()
        jt.set_global_seed(21)
        first, second = jt.rand(50), jt.rand(50)
        check(second, in_order[1], rtol=0, atol=0)
        check(first, in_order[0], rtol=0, atol=0)
        assert not np.array_equal(*in_order)

    def test_a_new_seed_leaves_pending_draws_alone(self):
        jt.set_global_seed(5)
        expected = jt.randn(30).numpy()
        jt.set_global_seed(5)
        pending = jt.randn(30)
        jt.set_global_seed(6)
        check(pending, expected, rtol=0, atol=0)

    def test_dropout_uses_one_mask_forward_and_backward(self):
        x = jt.array(np.ones((40, 50), np.float32))
        y = nn.dropout(x.transpose(), 0.5, is_train=True)
        forward = y.numpy()
        check(jt.grad(y.sum(), x), forward.T)
        assert 0.4 < (forward == 0).mean() < 0.6


class TestFusion:
    def test_reshapes_and_transposes_between_two_reductions(self):
        a = noise(6, 10, 14)
        got = jt.array(a).permute(2, 0, 1).reshape(21, 8, 5).max(1).transpose().reshape(7, 15).sum(0)
        expected = a.transpose(2, 0, 1).reshape(21, 8, 5).max(1).T.reshape(7, 15).sum(0)
        check(got, expected, atol=1e-5)

    def test_a_square_value_reduced_along_both_axes(self):
        a = noise(19, 19)
        x, wide = jt.array(a).exp(), np.exp(a.astype(np.float64))
        got = x / x.sum(1, keepdims=True) - x.transpose() / x.sum(0, keepdims=True) + x.max(1)
        check(got, wide / wide.sum(1, keepdims=True) - wide.T / wide.sum(0, keepdims=True) + wide.max(1))

    def test_a_value_used_twice_at_every_level_is_not_expanded(self, tmp_path):
        def program():
            x = jt.array(np.float32([1, -3, 0.5]))
            for _ in range(48):
                x = (x + x) * 0.5
            return x.numpy().tolist()

        assert run(program, tmp_path) == [1, -3, 0.5]

    def test_matmul_of_slices_and_of_broadcast_batches(self):
        a, b, c = noise(9, 9), noise(2, 1, 5, 7, seed=1), noise(1, 3, 7, 1, seed=2)
        x = jt.array(a)
        check(jt.matmul(x[1:6, 2:8], x[3:, 8:]), a[1:6, 2:8] @ a[3:, 8:], atol=1e-5)
        check(jt.matmul(jt.array(b), jt.array(c)), b @ c, atol=1e-5)


class TestIntegers:
    def test_quotient_and_remainder_describe_one_division(self):
        a, b = np.int32([-9, 9, -9, 9, -8, 2**30 + 1]), np.int32([4, -4, -4, 4, 2, 3])
        quotient, remainder = (jt.array(a) // jt.array(b)).numpy(), (jt.array(a) % jt.array(b)).numpy()
        np.testing.assert_array_equal(quotient * b + remainder, a)
        assert (np.abs(remainder) < np.abs(b)).all()

    def test_division_by_zero_does_not_end_the_process(self, tmp_path):
        def program():
            a, b = jt.array(np.int32([12, 5, 14])), jt.array(np.int32([4, 0, 5]))
            return (a // b).numpy()[::2].tolist(), (a % b).numpy()[::2].tolist()

        assert run(program, tmp_path) == [[3, 2], [0, 4]]

    @pytest.mark.parametrize("compare", [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge])
    def test_uint64_and_signed_integers_compare_by_value(self, compare):
        unsigned, signed = [0, 5, 2**63, 2**64 - 1], [-(2**63), -1, 0, 5, 2**63 - 1]
        x, y = jt.array(np.uint64(unsigned), "uint64")[:, None], jt.array(signed, "int64")
        assert compare(x, y).tolist() == [[compare(a, b) for b in signed] for a in unsigned]
        assert compare(y, x).tolist() == [[compare(b, a) for b in signed] for a in unsigned]

    def test_narrow_types_wrap_and_round_inside_a_fused_chain(self):
        samples = jt.array(np.int8([100, -70, 7]))
        check((samples + samples).float32(), [-56, 116, 14])
        check(jt.array(np.float32([2049, 0.1])).float16().float32(), np.float16([2049, 0.1]), rtol=0, atol=0)


class TestNumpyInputs:
    def test_views_with_any_strides(self):
        a = noise(6, 5, 4)
        for view in (np.moveaxis(a, 2, 0)[1:3], a[::-1, :, ::-2], np.broadcast_to(a[0, 0], (7, 4))):
            check(jt.array(view) * 2, view * 2)

    def test_big_endian_arrays_are_read_by_value(self):
        for dtype in (">f4", ">i4"):
            check(jt.array(np.array([1, -2, 300], dtype)) * 2, [2, -4, 600])

    def test_a_read_only_array_is_accepted_and_never_written(self):
        a = np.frombuffer(np.float32([1, 2, 3, 4]).tobytes(), np.float32)
        x = stored(a)
        x[1] = 50.0
        check(x, [1, 50, 3, 4])
        assert a.tolist() == [1, 2, 3, 4]


class TestLargeRanges:
    def test_a_reduction_over_more_than_2_to_the_31_places(self, tmp_path):
        def program():
            return jt.index([2**31 + 9], 0, dtype="int64").max().numpy().tolist()

        assert run(program, tmp_path) == [2**31 + 8]

    def test_an_index_expression_that_passes_2_to_the_31_on_the_way(self):
        a = np.arange(101, dtype=np.int32)
        check(jt.array(a).reindex([6000], ["i0*999983%101"]), np.arange(6000, dtype=np.int64) * 999983 % 101)


class TestCopiesAndCheckpoints:
    def test_a_deep_copy_of_a_model_trains_on_its_own(self):
        model = nn.Sequential(nn.Linear(4, 6), nn.ReLU(), nn.Linear(6, 2))
        twin = copy.deepcopy(model)
        x = jt.array(noise(3, 4))
        before = model(x).numpy()
        check(twin(x), before)
        jt.optim.SGD(twin.parameters(), 0.5).step(twin(x).sum())
        assert not np.allclose(twin(x).numpy(), before)
        check(model(x), before)

    @pytest.mark.parametrize("twin_of", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
    def test_weight_decay_leaves_the_statistics_and_frozen_weights_of_a_copy_alone(self, twin_of):
        model = nn.Sequential(nn.Linear(4, 6), nn.BatchNorm(6), nn.Linear(6, 2))
        model[0].weight.stop_grad()
        twins = twin_of(model), twin_of(model.eval()).train()
        for each in model.train(), *twins:
            jt.optim.SGD(each.parameters(), 0.5, weight_decay=0.1).step(each(jt.array(noise(3, 4))).sqr().sum())
        for twin in twins:
            for copied, original in zip(twin.parameters(), model.parameters(), strict=True):
                check(copied, original.numpy())

    def test_pickle_keeps_pending_values_and_wide_dtypes(self):
        for a in (np.float64([1 + 2**-40, 3]), np.int64([2**40 + 1, -5])):
            back = pickle.loads(pickle.dumps(-jt.array(a, dtype=a.dtype.name)))
            assert str(back.dtype) == a.dtype.name
            check(back, -a, rtol=0, atol=0)

    def test_a_checkpoint_is_saved_over_the_file_it_came_from(self, tmp_path):
        a, path = noise(300, 40), str(tmp_path / "state.pkl")
        jt.save({"kept": jt.array(a), "changed": jt.array(a)}, path)
        state = jt.load(path)
        state["changed"] = state["changed"] * 2
        jt.save(state, path)
        check(jt.array(jt.load(path)["kept"]), a)
        check(jt.array(jt.load(path)["changed"]), a * 2)
        check(jt.array(state["kept"]), a)
