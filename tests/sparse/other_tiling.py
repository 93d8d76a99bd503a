"""Checks the convolution against its twin with another CPU's tiles. `test_tiles.py` runs it in a process of its own."""

import re
import sys
from unittest import mock

import llvmlite.binding as llvm
import torch
from numba.core import codegen


def check_against_twin(lanes):
    from fewclick.sparse import cpu, reference
    from fewclick.sparse.topology import Links

    torch.manual_seed(0)
    # Every panel width, several panels, and every height of tile.
    for vectors, inputs in enumerate([31, 1, 2, 17, 48, 32, 23, 130, 8], start=1):
        for rows, outputs in ((1, vectors * lanes - 1), (230, vectors * lanes)):
            links = Links(torch.randint(-20, 40, (rows, 3), dtype=torch.int32).clamp(min=-1))
            x, weight, grad = torch.randn(40, inputs), torch.randn(3, inputs, outputs), torch.randn(rows, outputs)
            expected = reference.convolve(x, weight.requires_grad_(), links, grad)
            expected.backward(grad)
            weight_grad, weight = weight.grad, weight.detach()
            for found, twin in (
                (cpu.convolve(x, weight, links, False, grad), expected),
                (cpu.convolve(x, weight.flip(0).mT.contiguous().mT, links, True, grad), expected),
                (cpu.weight_gradient(x, grad, links), weight_grad),
            ):
                torch.testing.assert_close(found, twin, rtol=1e-4, atol=1e-4)


def check_aarch64():
    from fewclick.sparse.cpu import convolution

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    try:
        machine = llvm.Target.from_triple("aarch64-unknown-linux-gnu").create_target_machine(features="+neon")
    except RuntimeError:  # this llvmlite was built without it
        return
    for kernel in (convolution._convolve, convolution._correlate):
        (source,) = kernel.__wrapped__.inspect_llvm().values()
        module = llvm.parse_assembly(source)
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        for function in module.functions:
            if not function.is_declaration and "@llvm.x86." in str(function):  # Numba's own reference counting
                function.linkage = "available_externally"
        assert re.search(r"fmla\s+v\d+\.4s", machine.emit_assembly(module))


if __name__ == "__main__":
    feature = sys.argv[1]
    # Only the choice of tiles sees this feature; the code is still compiled for the host.
    with mock.patch.object(codegen, "get_host_cpu_features", return_value=f"+{feature}"):
        from fewclick.geometry.simd import LANES, REGISTERS
    assert {"neon": (4, 32), "avx2": (8, 16), "avx512f": (16, 32)}[feature] == (LANES, REGISTERS)
    check_against_twin(LANES)
    if feature == "neon":
        check_aarch64()
