import numba
import numpy as np
import pytest

from fewclick.geometry.simd import INDEX, LANES, emitted, register_file


@pytest.mark.parametrize(
    ("features", "expected"),
    [
        ("+sse2,+avx,+avx2,+avx512f,+fma", (16, 32)),
        ("+sse2,+avx,+avx2,-avx512f,+fma", (8, 16)),
        ("+sse2,-avx,-avx512f,+avxvnni", (4, 16)),
        ("+fp-armv8,+neon", (4, 32)),
        ("", (4, 16)),
    ],
)
def test_register_file(features, expected):
    assert register_file(features) == expected


@emitted
def _add_scaled_rows(e, out, x, rows, scales, skipped):
    """out[i] += scales[i] · x[rows[i]] unless rows[i] is `skipped`. Returns the number of rows added."""
    b, count = e.builder, e.variable(INDEX(0))
    with e.loop(INDEX(0), e.size(rows, 0)) as (i, _):
        row = e.index(rows.data, i)
        with e.when(row, "!=", skipped):
            b.store(e.plus(b.load(count), 1), count)
            scale = e.splat(b.load(e.offset(scales.data, i)))
            with e.loop(INDEX(0), e.size(x, 1), LANES) as (column, _):
                source, target = e.offset(e.row(x, row), column), e.offset(e.row(out, i), column)
                e.store(e.multiply_add(scale, e.load(source), e.load(target)), target)
    return b.load(count)


@emitted
def _clamp(e, value, low, high):
    return e.least(e.builder.neg(e.least(e.builder.neg(value), e.builder.neg(low))), high)


@numba.njit
def add_scaled_rows(out, x, rows, scales, skipped):
    return _add_scaled_rows((out, x, rows, scales, skipped))


@numba.njit
def clamp(value, low, high):
    return _clamp((value, low, high))


def test_emitted_code_on_unaligned_rows():
    rng = np.random.default_rng(0)
    x, out = (rng.integers(-9, 9, 5 * 3 * LANES + 1).astype(np.float32)[1:].reshape(5, -1) for _ in range(2))
    rows, scales = np.array([4, -1, 0, 4, -1], np.int32), np.arange(2, 7, dtype=np.float32)
    expected = out + (scales * (rows >= 0))[:, None] * x[rows]
    assert add_scaled_rows(out, x, rows, scales, np.int8(-1)) == 3
    np.testing.assert_array_equal(out, expected)


def test_integers_are_signed_and_64_bits_wide():
    assert [clamp(value, -5, 2**40) for value in (-9, -2, 2**35, 2**50)] == [-5, -2, 2**35, 2**40]


def test_strided_arrays_are_refused():
    x = np.zeros((2, 2 * LANES), np.float32)[:, ::2]
    with pytest.raises(numba.TypingError, match="_add_scaled_rows"):
        add_scaled_rows(x.copy(), x, np.zeros(2, np.int32), np.ones(2, np.float32), -1)
