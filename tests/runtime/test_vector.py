import numpy as np
import pytest

from oddrow.runtime import vector as v
from oddrow.runtime.jit import kernel

LANES = 16
reverse = v.shuffler(range(LANES - 1, -1, -1))


@kernel
def arithmetic(first, second, out):
    a, b = v.load(first, 0, LANES), v.load(second, 0, LANES)
    total = a * b
    total += 2
    v.store(out, 0, total - abs(-a))
    v.store(out, LANES, v.select((a > b) & ~(a == 3), a, 7))
    v.store(out, 2 * LANES, v.minimum(a, b) + v.maximum(a, 0))
    v.store(out, 3 * LANES, reverse(a, b) + v.splat(first[1], LANES))
    v.prefetch(first, (1000,))
    bits = v.mask_bits(a <= b)
    return bits, v.lowest_bit(bits), v.lane_sum(a)


@kernel
def conversions(values, whole, bits, fused):
    a = v.load(values, 0, LANES)
    v.store(whole, 0, v.convert(v.convert(v.convert(a, np.float64), np.int32), np.int64) >> 1)
    v.store(bits, 0, v.reinterpret(a, np.int32))
    v.store(fused, 0, v.multiply_add(a, 2, a) / 4)


@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_operators_work_lane_by_lane(dtype):
    a, b = np.random.default_rng(0).integers(-9, 9, (2, LANES)).astype(dtype)
    out = np.empty((4, LANES), dtype)
    bits, lowest, total = arithmetic(a, b, out)
    expected = [a * b + 2 - abs(a), np.where((a > b) & (a != 3), a, 7), np.minimum(a, b) + a.clip(0), a[::-1] + a[1]]
    np.testing.assert_array_equal(out, expected)
    assert [bool(bits >> lane & 1) for lane in range(LANES)] == list(a <= b)
    assert (lowest, total) == (np.argmax(a <= b), a.sum())


def test_conversions_match_numpy():
    values = np.arange(-8, 8, dtype=np.float32) * 1.5
    whole, bits, fused = np.empty(LANES, np.int64), np.empty(LANES, np.int32), np.empty_like(values)
    conversions(values, whole, bits, fused)
    np.testing.assert_array_equal(whole, values.astype(np.int64) >> 1)
    np.testing.assert_array_equal(bits, values.view(np.int32))
    np.testing.assert_array_equal(fused, values * 0.75)


@kernel
def across_lanes(matrix, cells, products):
    picked = v.gather(matrix, v.count_from(2, LANES), 1)
    pairs = v.load(cells, 0, LANES)
    v.store(products, 0, v.pair_products(pairs, pairs + 1))
    return v.lane_min(picked), v.lane_max(picked), v.lane_sum(v.square_root(picked))


def test_gathers_folds_and_pair_products_match_numpy():
    matrix = np.random.default_rng(0).uniform(size=(40, 3))[::2]
    cells, products = np.arange(-8, 8, dtype=np.int16) * 3000, np.empty(LANES // 2, np.int32)
    picked = matrix[2 : 2 + LANES, 1]
    assert across_lanes(matrix, cells, products) == pytest.approx((picked.min(), picked.max(), np.sqrt(picked).sum()))
    np.testing.assert_array_equal(products, (cells.astype(int) * (cells + 1)).reshape(-1, 2).sum(axis=1))


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_aligned_empty_starts_on_a_cache_line(size):
    array = v.aligned_empty(size, np.float32)
    assert (array.ctypes.data % 64, array.shape) == (0, (size,))


@kernel
def reordered(values, order, out):
    v.store(out, 0, v.permute(v.load(values, 0, LANES), v.load(order, 0, LANES)))
    return v.bit_count(v.mask_bits(v.load(values, 0, LANES) > 4))


def test_lanes_are_permuted_and_counted():
    values, order = np.random.default_rng(0).integers(LANES, size=(2, LANES), dtype=np.int32)
    out = np.empty_like(values)
    assert reordered(values, order, out) == (values > 4).sum()
    np.testing.assert_array_equal(out, values[order])
