"""Fills a folder for `ferry-bench --pytorch DIR`, on a GPU host with PyTorch and a C++ compiler.

It builds allocator.cpp, and records the allocations of a few training steps of a small transformer.
"""

import importlib
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

torch: Any = importlib.import_module("torch")


def build_allocator(target: Path) -> None:
    extension: Any = importlib.import_module("torch.utils.cpp_extension")
    libraries = Path(torch.__file__).parent / "lib"
    subprocess.run(
        ["c++", "-std=c++20", "-O2", "-shared", "-fPIC", "-w", "-o", str(target)]
        + [f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"]
        + [f"-I{path}" for path in extension.include_paths("cuda")]
        + [str(Path(__file__).with_name("allocator.cpp"))]
        + [f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lc10_cuda", "-lc10"],
        check=True,
    )


def train() -> None:
    layer = torch.nn.TransformerEncoderLayer(512, 8, batch_first=True, device="cuda")
    model = torch.nn.TransformerEncoder(layer, 6)
    optimizer = torch.optim.AdamW(model.parameters())
    for length in (256, 384, 192, 512):
        optimizer.zero_grad()
        model(torch.randn(32, length, 512, device="cuda")).square().mean().backward()
        optimizer.step()


def record_trace() -> str:
    """A line for each event: a slot, and its new size, which is 0 for a free."""
    torch.cuda.memory._record_memory_history(context=None, max_entries=1_000_000)
    train()
    slots: dict[int, int] = {}
    lines = []
    for event in torch.cuda.memory._snapshot()["device_traces"][0]:
        if event["action"] in ("alloc", "free_requested"):
            slot = slots.setdefault(event["addr"], len(slots))
            lines.append(f"{slot} {event['size'] if event['action'] == 'alloc' else 0}\n")
    return "".join(lines)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit("usage: prepare.py DIR")
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(Path(__file__).with_name("peers.py"), folder)
    build_allocator(folder / "allocator.so")
    (folder / "trace.txt").write_text(record_trace())


if __name__ == "__main__":
    main()
