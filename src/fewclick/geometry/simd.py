"""Vector code for the host, written as LLVM IR: Numba cannot hold a tile of sums in registers by itself."""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, codegen
from numba.extending import intrinsic

Value = Any  # an llvmlite value, or Numba's view of an array's fields


def register_file(cpu_features: str) -> tuple[int, int]:
    """Float32 lanes in a vector register, and the number of registers, for LLVM's list of CPU features."""
    features = set(cpu_features.split(","))
    if "+avx512f" in features:
        return 16, 32
    if "+avx" in features:
        return 8, 16
    return (4, 32) if "+neon" in features else (4, 16)


# Numba keys its cache by these same features, so code tiled for one CPU is never loaded on another.
LANES, REGISTERS = register_file(
    codegen.get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES
)
INDEX = ir.IntType(64)


class Emitter:
    """Loads, stores and loops over C-contiguous arrays. Offsets are 64-bit."""

    def __init__(self, builder: ir.IRBuilder) -> None:
        self.builder = builder

    def plus(self, value: Value, constant: int) -> Value:
        return self.builder.add(value, INDEX(constant))

    def least(self, a: Value, b: Value) -> Value:
        return self.builder.select(self.builder.icmp_signed("<", a, b), a, b)

    def size(self, array: Value, axis: int) -> Value:
        return self.builder.extract_value(array.shape, axis)

    def offset(self, pointer: Value, by: Value | int) -> Value:
        return self.builder.gep(pointer, [INDEX(by) if isinstance(by, int) else by])

    def row(self, matrix: Value, index: Value) -> Value:
        return self.offset(matrix.data, self.builder.mul(index, self.size(matrix, 1)))

    def index(self, pointer: Value, at: Value | int) -> Value:
        return self.builder.sext(self.builder.load(self.offset(pointer, at)), INDEX)

    def load(self, pointer: Value, lanes: int = LANES) -> Value:
        vector = ir.VectorType(pointer.type.pointee, lanes)
        return self.builder.load(self.builder.bitcast(pointer, vector.as_pointer()), align=4)

    def store(self, vector: Value, pointer: Value) -> None:
        self.builder.store(vector, self.builder.bitcast(pointer, vector.type.as_pointer()), align=4)

    def prefetch(self, pointer: Value) -> None:
        flag, address = ir.IntType(32), self.builder.bitcast(pointer, cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        to_read, into_every_cache, as_data = flag(0), flag(3), flag(1)
        function = self.builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        self.builder.call(function, [address, to_read, into_every_cache, as_data])

    def splat(self, scalar: Value, lanes: int = LANES) -> Value:
        first = self.builder.insert_element(ir.VectorType(scalar.type, lanes)(None), scalar, ir.IntType(32)(0))
        return self.builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), lanes)(None))

    def multiply_add(self, a: Value, b: Value, c: Value) -> Value:
        return self._call("fmuladd", [a, b, c])

    def minimum(self, a: Value, b: Value) -> Value:
        """Of floats that are not NaN. Storing a `select` instead can become a masked store, which AMD does slowly."""
        return self._call("minnum", [a, b], ("nnan", "nsz"))

    def maximum(self, a: Value, b: Value) -> Value:
        return self._call("maxnum", [a, b], ("nnan", "nsz"))

    def _call(self, operation: str, vectors: list[Value], flags: tuple[str, ...] = ()) -> Value:
        vector = vectors[0].type
        name, kind = f"llvm.{operation}.v{vector.count}{vector.element.intrinsic_name}", [vector] * len(vectors)
        function = cgutils.get_or_insert_function(self.builder.module, ir.FunctionType(vector, kind), name)
        return self.builder.call(function, vectors, fastmath=flags)

    def variable(self, initial: Value) -> Value:
        """A slot that LLVM promotes to a register."""
        return cgutils.alloca_once_value(self.builder, initial)

    def loop(self, start: Value, stop: Value, step: int = 1) -> Any:
        """`with emitter.loop(...) as (index, _)`."""
        return cgutils.for_range_slice(self.builder, start, stop, INDEX(step))

    def when(self, a: Value, comparison: str, b: Value | int) -> Any:
        return self.builder.if_then(self.builder.icmp_signed(comparison, a, INDEX(b) if isinstance(b, int) else b))


def emitted(emit: Callable[..., Value]) -> Callable[..., Any]:
    """Make `emit(emitter, *arguments)` callable from Numba as `emit(arguments)`, with one tuple of arguments.

    Arrays arrive as their fields and integers as 64-bit values. It may return one such integer.
    """

    def typer(_typing_context: Any, arguments: Any) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, _signature: Any, values: Any) -> Value:
            unpacked = [
                context.make_array(kind)(context, builder, value)
                if isinstance(kind, numba.types.Array)
                else context.cast(builder, value, kind, numba.int64)
                for kind, value in zip(arguments, cgutils.unpack_tuple(builder, values[0]), strict=True)
            ]
            result = emit(Emitter(builder), *unpacked)
            return INDEX(0) if result is None else result

        contiguous = all(kind.layout == "C" for kind in arguments if isinstance(kind, numba.types.Array))
        return (numba.int64(arguments), generate) if contiguous else None

    typer.__name__ = emit.__name__
    callable_from_numba: Callable[..., Any] = intrinsic(typer)
    return callable_from_numba
