"""Passes tensors between ferry and PyTorch and CuPy, each side on a stream of its own.

Usage: python3 dlpack_check.py path/to/libdlpack_bridge.so
"""

import ctypes
import importlib
import importlib.util
import sys
from collections.abc import Callable
from typing import Any

SKIPPED = 77
CUDA_DEVICE_0 = (2, 0)
FRESH = b"dltensor_versioned"
TAKEN = b"used_dltensor_versioned"
POINTER = ctypes.c_void_p


def declare(library: ctypes.CDLL, name: str, result: Any, *arguments: Any) -> Any:
    function = getattr(library, name)
    function.restype = result
    function.argtypes = arguments
    return function


PYTHON = ctypes.pythonapi
new_capsule = declare(PYTHON, "PyCapsule_New", ctypes.py_object, POINTER, ctypes.c_char_p, POINTER)
open_capsule = declare(PYTHON, "PyCapsule_GetPointer", POINTER, ctypes.py_object, ctypes.c_char_p)
rename_capsule = declare(PYTHON, "PyCapsule_SetName", ctypes.c_int, ctypes.py_object, ctypes.c_char_p)


class Bridge:
    """A DLPack producer and consumer, over the functions in dlpack_bridge.cu."""

    def __init__(self, path: str) -> None:
        library = ctypes.CDLL(path)
        self._export = declare(library, "bridge_export", POINTER, POINTER)
        self._sum = declare(library, "bridge_first_row_sum", ctypes.c_float, POINTER)
        self._stream = declare(library, "bridge_stream", POINTER)
        self.bytes_in_use = declare(library, "bridge_bytes_in_use", ctypes.c_size_t)

    def __dlpack_device__(self) -> tuple[int, int]:
        return CUDA_DEVICE_0

    def __dlpack__(self, *, stream: int | None = None, **_: object) -> Any:
        # The protocol's 1 and 2 are CUDA's own handles for the two default streams.
        return new_capsule(self._export(None if stream == -1 else stream), FRESH, None)

    def first_row_sum(self, tensor: Any) -> float:
        capsule = tensor.__dlpack__(stream=self._stream(), max_version=(1, 0))
        pointer = open_capsule(capsule, FRESH)
        rename_capsule(capsule, TAKEN)
        return float(self._sum(pointer))


def check(name: str, bridge: Bridge, from_dlpack: Callable[[Any], Any]) -> bool:
    expected = [[10.0 * i + j for j in range(4)] for i in range(3)]
    right = True
    for _ in range(2):  # the first round loads the library's kernels, which waits for the device
        tensor = from_dlpack(bridge)
        doubled = tensor * 2
        right = right and bridge.bytes_in_use() > 0 and (doubled / 2).tolist() == expected
        right = right and bridge.first_row_sum((from_dlpack(bridge) + 1).T) == 33
        del tensor
        right = right and bridge.bytes_in_use() == 0
    print(f"{'right' if right else 'WRONG'}: tensors go to {name} and come from it")
    return right


def main() -> int:
    if not all(importlib.util.find_spec(name) for name in ("torch", "cupy")):
        print("skipped: it needs PyTorch and CuPy")
        return SKIPPED
    torch = importlib.import_module("torch")
    cupy = importlib.import_module("cupy")
    if not torch.cuda.is_available():
        print("skipped: there is no GPU")
        return SKIPPED
    bridge = Bridge(sys.argv[1])
    with torch.cuda.stream(torch.cuda.Stream()):
        right = check("PyTorch", bridge, torch.from_dlpack)
    with cupy.cuda.Stream(non_blocking=True):
        right = check("CuPy", bridge, cupy.from_dlpack) and right
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main())
