"""The innermost loops of convolution: gather, multiply and scatter, fused in one tile of vector registers.

Output channels are cut into panels of up to `PANEL_VECTORS` vectors. A tile is one panel wide, and as many rows
tall as the remaining registers allow.
"""

from collections.abc import Callable

from fewclick.geometry.simd import INDEX, LANES, REGISTERS, Emitter, Value, emitted

PANEL_VECTORS = 4 if REGISTERS >= 32 else 2
PANEL = PANEL_VECTORS * LANES
_MOST_PAIR_ROWS = 8  # each needs a general register for its address
_FLOATS_IN_A_LINE = 16
PAIRS_AHEAD = 2 * _MOST_PAIR_ROWS
"""`multiply_pairs` reads this far past its last pair, to prefetch. Any address is safe for that."""


def _rows_that_fit(vectors: int) -> int:
    return (REGISTERS - vectors - 1) // vectors


def _accumulate(
    e: Emitter,
    targets: list[Value],
    vectors: int,
    steps: tuple[Value, Value],
    operands: Callable[[Value], tuple[list[Value], Value]],
) -> None:
    """For each step, targets[r][:] += scalars[r] · panel[:], where `operands(step)` points to scalars and panel."""
    b = e.builder
    places = [[e.offset(target, LANES * v) for v in range(vectors)] for target in targets]
    sums = [[e.variable(e.load(place)) for place in row] for row in places]
    with e.loop(*steps) as (step, _):
        scalars, panel = operands(step)
        loaded = [e.load(e.offset(panel, LANES * v)) for v in range(vectors)]
        for scalar, row in zip(scalars, sums, strict=True):
            spread = e.splat(b.load(scalar))
            for vector, total in zip(loaded, row, strict=True):
                b.store(e.multiply_add(spread, vector, b.load(total)), total)
    for place_row, row in zip(places, sums, strict=True):
        for place, total in zip(place_row, row, strict=True):
            e.store(b.load(total), place)


def _for_panels(e: Emitter, out: Value, emit: Callable[[int, Value, Value], None]) -> None:
    """`emit(vectors, start, stop)` for the columns of all whole panels, and then for a narrower last one."""
    width = e.size(out, 1)
    rest = e.builder.srem(width, INDEX(PANEL))
    whole = e.builder.sub(width, rest)
    with e.when(whole, ">", 0):
        emit(PANEL_VECTORS, INDEX(0), whole)
    for vectors in range(1, PANEL_VECTORS):
        with e.when(rest, "==", vectors * LANES):
            emit(vectors, whole, width)


@emitted
def prefetch_slice(e: Emitter, matrix: Value, index: Value, count: Value) -> None:
    """Of `count` equal slices of rows. It need not exist."""
    b = e.builder
    size = e.plus(b.udiv(b.mul(e.size(matrix, 0), e.size(matrix, 1)), count), 1)
    with e.loop(b.mul(index, size), b.mul(e.plus(index, 1), size), _FLOATS_IN_A_LINE) as (at, _):
        e.prefetch(e.offset(matrix.data, at))


@emitted
def multiply_pairs(e: Emitter, x: Value, weight: Value, out: Value, pairs: Value, start: Value, stop: Value) -> None:
    """out[target] += x[source] @ weight for pairs[start:stop], whose targets all differ."""

    def emit(vectors: int, first_column: Value, last_column: Value) -> None:
        rows = min(_rows_that_fit(vectors), _MOST_PAIR_ROWS)
        with e.loop(start, stop, rows) as (first, _):
            # A short last tile repeats its last pair, and so stores the same sum twice.
            tile = [e.row(pairs, e.least(e.plus(first, r), e.plus(stop, -1))) for r in range(rows)]
            inputs = [e.row(x, e.index(pair, 0)) for pair in tile]
            outputs = [e.row(out, e.index(pair, 1)) for pair in tile]
            for coming in range(rows, 2 * rows):
                e.prefetch(e.row(x, e.index(e.row(pairs, e.plus(first, coming)), 0)))
            with e.loop(first_column, last_column, PANEL) as (column, _):
                _accumulate(
                    e,
                    [e.offset(row, column) for row in outputs],
                    vectors,
                    (INDEX(0), e.size(x, 1)),
                    lambda c: ([e.offset(row, c) for row in inputs], e.offset(e.row(weight, c), column)),
                )

    _for_panels(e, out, emit)


@emitted
def correlate_pairs(
    e: Emitter, x: Value, grad: Value, out: Value, pairs: Value, side: Value, start: Value, stop: Value
) -> None:
    """out += x[pairs[start:stop, side]].T @ grad[pairs[start:stop, 1 − side]]."""
    b, channels = e.builder, e.size(x, 1)

    def emit_tile(vectors: int, rows: int, first: Value, column: Value) -> None:
        def operands(step: Value) -> tuple[list[Value], Value]:
            pair = e.row(pairs, step)
            inputs = e.offset(e.row(x, e.index(pair, side)), first)
            grads = e.row(grad, e.index(pair, b.sub(INDEX(1), side)))
            return [e.offset(inputs, r) for r in range(rows)], e.offset(grads, column)

        targets = [e.offset(e.row(out, e.plus(first, r)), column) for r in range(rows)]
        _accumulate(e, targets, vectors, (start, stop), operands)

    def emit(vectors: int, first_column: Value, last_column: Value) -> None:
        heights = [rows for rows in (16, 8, 6, 4, 1) if rows <= _rows_that_fit(vectors)]
        done = INDEX(0)
        for rows in heights:
            whole = b.sub(channels, b.srem(b.sub(channels, done), INDEX(rows)))
            if rows == 6:  # two tiles of 4 beat one of 6 and a rest of 2, whose few sums wait on each other
                whole = b.select(b.icmp_signed("==", e.plus(whole, 2), channels), e.plus(whole, -6), whole)
                whole = b.select(b.icmp_signed("<", whole, done), done, whole)
            with e.loop(done, whole, rows) as (first, _), e.loop(first_column, last_column, PANEL) as (column, _):
                emit_tile(vectors, rows, first, column)
            done = whole

    _for_panels(e, out, emit)
