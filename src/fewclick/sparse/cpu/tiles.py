"""The innermost loops of convolution: gather, multiply and scatter, fused in one tile of vector registers.

Output channels are cut into panels of up to `PANEL_VECTORS` vectors. A tile is one panel wide, and as many rows
tall as the remaining registers allow.
"""

from collections.abc import Callable

from fewclick.geometry.simd import INDEX, LANES, REGISTERS, Emitter, Value, emitted

PANEL_VECTORS = 4 if REGISTERS >= 32 else 2
PANEL = PANEL_VECTORS * LANES
_MOST_PAIR_ROWS = 8  # each needs a general register for its address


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


def _for_panel_width(e: Emitter, out: Value, column: Value, emit: Callable[[int], None]) -> None:
    width = e.least(e.builder.sub(e.size(out, 1), column), INDEX(PANEL))
    for vectors in range(1, PANEL_VECTORS + 1):
        with e.when(width, "==", vectors * LANES):
            emit(vectors)


@emitted
def multiply_pairs(
    e: Emitter,
    x: Value,
    packed: Value,
    out: Value,
    pairs: Value,
    offset: Value,
    start: Value,
    stop: Value,
    column: Value,
) -> None:
    """out[target, panel] += x[source] @ weight[offset, :, panel] for pairs[start:stop], whose targets all differ."""
    b, channels = e.builder, e.size(x, 1)
    panel = e.offset(e.row(packed, offset), b.mul(column, channels))

    def emit(vectors: int) -> None:
        rows = min(_rows_that_fit(vectors), _MOST_PAIR_ROWS)
        with e.loop(start, stop, rows) as (first, _):
            # A short last tile repeats its last pair, and so stores the same sum twice.
            tile = [e.row(pairs, e.least(e.plus(first, r), e.plus(stop, -1))) for r in range(rows)]
            inputs = [e.row(x, e.index(pair, 0)) for pair in tile]
            _accumulate(
                e,
                [e.offset(e.row(out, e.index(pair, 1)), column) for pair in tile],
                vectors,
                (INDEX(0), channels),
                lambda c: ([e.offset(row, c) for row in inputs], e.offset(panel, b.mul(c, INDEX(vectors * LANES)))),
            )

    _for_panel_width(e, out, column, emit)


@emitted
def correlate_pairs(
    e: Emitter, x: Value, grad: Value, out: Value, pairs: Value, side: Value, start: Value, stop: Value, column: Value
) -> None:
    """out[:, panel] += x[pairs[start:stop, side]].T @ grad[pairs[start:stop, 1 − side], panel]."""
    b, channels = e.builder, e.size(x, 1)

    def emit_tile(vectors: int, rows: int, first: Value) -> None:
        def operands(step: Value) -> tuple[list[Value], Value]:
            pair = e.row(pairs, step)
            inputs = e.offset(e.row(x, e.index(pair, side)), first)
            grads = e.row(grad, e.index(pair, b.sub(INDEX(1), side)))
            return [e.offset(inputs, r) for r in range(rows)], e.offset(grads, column)

        targets = [e.offset(e.row(out, e.plus(first, r)), column) for r in range(rows)]
        _accumulate(e, targets, vectors, (start, stop), operands)

    def emit(vectors: int) -> None:
        done = INDEX(0)
        for rows in (rows for rows in (16, 8, 6, 4, 2, 1) if rows <= _rows_that_fit(vectors)):
            whole = b.sub(channels, b.srem(b.sub(channels, done), INDEX(rows)))
            with e.loop(done, whole, rows) as (first, _):
                emit_tile(vectors, rows, first)
            done = whole

    _for_panel_width(e, out, column, emit)
