"""The kernel for rows whose lists differ in length."""

from fewclick.core.arrays import Array
from fewclick.geometry.jit import serial


@serial
def walk_rows(data: Array, at: int, count: int, parts: Array, big_endian: bool, sizes: Array) -> int:
    for row in range(count):
        start = at
        for part in range(len(parts)):
            length_size, length = parts[part, 0], 0
            if at + length_size > len(data):
                return len(data) + 1
            for byte in range(length_size):
                length = min(length, len(data)) << 8 | data[at + (byte if big_endian else length_size - 1 - byte)]
            at += length_size + parts[part, 1] * (length if length_size else 1)
        if len(sizes):
            sizes[row] = at - start
    return at
