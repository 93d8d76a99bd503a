"""Kernels between decimal text and numbers. Each is exact, and leaves the rare hard cases to NumPy."""

import math

import numpy as np

from fewclick.core.arrays import Array
from fewclick.geometry.jit import inner, serial
from fewclick.io.formats.ascii.cells import SPACE, ends_line, line_end, next_cell, next_row, past_empty_cells

READ, HARD, NO_NUMBER, TOO_FEW, TOO_MANY, OPEN_QUOTE = range(6)
CELL_BYTES = 26
MOST_NUMBER_BYTES = 400  # the largest float64 has 309 digits
_QUOTE, _PLUS, _MINUS, _ZERO, _NINE, _E = b'"+-09e'
_LOWER_CASE = 32
_NAN, _INF = (int.from_bytes(word) for word in (b"nan", b"inf"))
_POWERS = 10.0 ** np.arange(23)  # those that a float64 holds exactly
_EXACT, _MOST_DIGITS = 2**53, 19


@inner
def _halves(value: float) -> tuple[float, float]:
    scaled = value * (2**27 + 1)
    high = scaled - (scaled - value)
    return high, value - high


@inner
def _divide(digits: np.uint64, power: float) -> tuple[float, int]:
    """Rounds `digits / power` rightly though `digits` is no float64, by Dekker's exact product; or finds it HARD."""
    low = digits & np.uint64(2047)
    high = float(digits - low)
    guess = (high + float(low)) / power
    product, (a, b), (c, d) = guess * power, _halves(guess), _halves(power)
    rest = (high - product + float(low) - (a * c - product + a * d + b * c + b * d)) / power
    return guess + rest, READ if guess + rest * (1 - 1e-9) == guess + rest * (1 + 1e-9) else HARD


@inner
def _word(data: Array, at: int, stop: int) -> tuple[float, int]:
    """`nan`, `inf` and `infinity`, in any case."""
    word = 0
    for place in range(at, min(at + 3, stop)):
        word = word << 8 | data[place] | _LOWER_CASE
    if word == _NAN and (stop - at == 3 or data[at + 3] == ord("(")):
        return math.nan, READ
    return (math.inf, READ) if word == _INF and stop - at in (3, 8) else (math.nan, NO_NUMBER)


@inner
def _unsigned(data: Array, at: int, stop: int, mark: int) -> tuple[float, int]:
    start, digits, count, point = at, np.uint64(0), 0, -1
    while at < stop:
        byte = data[np.uint64(at)]
        if _ZERO <= byte <= _NINE:
            count += digits != 0 or byte != _ZERO
            digits = digits * np.uint64(10) + np.uint64(byte - _ZERO)
        elif byte == mark and point < 0:
            point = at
        else:
            break
        at += 1
    if at - start == (point >= 0):
        return _word(data, start, stop)
    exponent = 0 if point < 0 else point + 1 - at
    if at + 1 < stop and data[at] | _LOWER_CASE == _E:
        stated, sign = 0, -1 if data[at + 1] == _MINUS else 1
        at += 1 + (at + 2 < stop and (sign < 0 or data[at + 1] == _PLUS))
        while at < stop and _ZERO <= data[at] <= _NINE:
            stated, at = min(stated, 10**6) * 10 + data[at] - _ZERO, at + 1
        exponent += sign * stated
    if at < stop or stop - start >= MOST_NUMBER_BYTES:
        return math.nan, NO_NUMBER
    if count > _MOST_DIGITS or abs(exponent) >= len(_POWERS) or (digits > np.uint64(_EXACT) and exponent > 0):
        return math.nan, HARD
    if digits > np.uint64(_EXACT):
        return _divide(digits, _POWERS[-exponent])
    return float(digits) * _POWERS[exponent] if exponent >= 0 else float(digits) / _POWERS[-exponent], READ


@serial
def parse_rows(
    data: Array,
    at: int,
    delimiter: int,
    header: Array,
    has_counts: bool,
    mark: int,
    ragged: bool,
    strict: Array,
    values: Array,
    worded: Array,
    hard: Array,
) -> tuple[int, int, int, int, int, int]:
    """Fills `values`, columns × rows. An empty cell is NaN, and so is a word, unless its column is `strict`.

    Marks the columns with words in `worded`, and lists the column, row, start and stop of each `hard` number.
    Returns where it stopped, the counts of rows and of hard numbers, the sum of count lines, a fault and its column.
    """
    hards = counted = 0
    for row in range(values.shape[1]):
        first, count = next_row(data, at, delimiter, header, has_counts)
        counted += count
        if first == len(data):
            return at, row, hards, counted, READ, 0
        at = first
        for column in range(len(values)):
            if column and (at == len(data) or ends_line(data[np.uint64(at)])):
                return first, row, hards, counted, TOO_FEW, column
            start, stop, at = next_cell(data, at + (column > 0), delimiter)
            cell = start
            if start == stop and delimiter == SPACE:
                return first, row, hards, counted, TOO_FEW, column
            if start < stop and data[np.uint64(start)] == _QUOTE:
                quotes = 0
                for place in range(start, stop):
                    quotes += data[place] == _QUOTE
                if quotes % 2:
                    return first, row, hards, counted, OPEN_QUOTE, column
                if data[stop - 1] == _QUOTE:
                    start, stop = start + 1, stop - 1
            if start == stop:
                values[column, row] = math.nan
                continue
            sign = data[np.uint64(start)]
            value, outcome = _unsigned(data, start + (sign == _MINUS) + (sign == _PLUS), stop, mark)
            values[column, row] = -value if sign == _MINUS else value
            if outcome == HARD:
                hard[hards, 0], hard[hards, 1], hard[hards, 2], hard[hards, 3] = column, row, start, stop
                hards += 1
            elif outcome == NO_NUMBER:
                if strict[column]:
                    return cell, row, hards, counted, NO_NUMBER, column
                worded[column] = True
        at = line_end(data, at) if ragged else past_empty_cells(data, at, delimiter)
        if at < len(data) and not ends_line(data[at]):
            return first, row, hards, counted, TOO_MANY, 0
    return at, values.shape[1], hards, counted, READ, 0


@serial
def print_numbers(values: Array, single: bool, mark: int, cells: Array) -> None:
    """Each value with the fewest decimals that give it back, as a float32 if `single`. Hard ones are left empty."""
    for row in range(len(values)):
        size = abs(values[row])
        for decimals in range(len(_POWERS)):
            whole = np.rint(size * _POWERS[decimals])
            if not whole < _EXACT:
                break
            back = whole / _POWERS[decimals]
            if back != size and not (single and np.float32(back) == size):
                continue
            digits, length = np.uint64(whole), decimals + 1
            while length < len(_POWERS) and whole >= _POWERS[length]:
                length += 1
            cells[row, 0], at = _MINUS, length + (decimals > 0) + np.signbit(values[row])
            for place in range(length):
                if place == decimals > 0:
                    at -= 1
                    cells[row, at] = mark
                at -= 1
                cells[row, at], digits = np.uint64(_ZERO) + digits % np.uint64(10), digits // np.uint64(10)
            break
