"""Times safetensors and PyTorch on the jobs of the rows file, transform and gather.

ferry-bench runs this with a folder for its file, and reads a name and the seconds from each line.
"""

import importlib
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

torch: Any = importlib.import_module("torch")
safetensors: Any = importlib.import_module("safetensors.torch")


def report(name: str, work: Callable[[], object], runs: int = 5) -> None:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    print(name, statistics.median(times))


def files(folder: Path) -> None:
    tensors = {"w": torch.rand(2**29, device="cuda")}
    paths = [folder / f"{i}.safetensors" for i in range(3)]
    fresh = iter(paths)
    report("save", lambda: safetensors.save_file(tensors, next(fresh)), len(paths))
    report("load", lambda: safetensors.load_file(paths[0], device="cuda"), 3)
    for path in paths:
        path.unlink()


def conversion() -> None:
    doubles = torch.rand(2**26, dtype=torch.float64)
    floats = torch.empty(2**26, device="cuda")
    pinned = torch.empty(2**26, pin_memory=True)
    report("transform", lambda: floats.copy_(doubles))
    report("transform_pinned", lambda: floats.copy_(pinned.copy_(doubles)))


def rows() -> None:
    table = torch.ones(2**22, 128)
    indices = torch.randint(2**22, (2**19,))
    chosen = torch.empty(2**19, 128, device="cuda")
    pinned = torch.empty(2**19, 128, pin_memory=True)
    report("gather", lambda: chosen.copy_(table[indices]))
    report("gather_pinned", lambda: chosen.copy_(torch.index_select(table, 0, indices, out=pinned)))


if __name__ == "__main__":
    files(Path(sys.argv[1]))
    conversion()
    rows()
