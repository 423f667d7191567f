"""Draws the copies, kernels and waits of a FERRY_TRACE file: draw.py run.json > timeline.svg"""

import json
import sys
from pathlib import Path
from typing import Any

KINDS = {
    "host_to_device": ("upload", "#2a7ab0"),
    "kernel": ("kernel", "#d9822b"),
    "device_to_host": ("download", "#3f9b55"),
    "wait": ("the host waits", "#b5b5b5"),
}
LEFT, WIDTH, ROW = 140, 640, 34


def draw(events: list[dict[str, Any]]) -> str:
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    slices = [e for e in events if e["name"] in KINDS]
    work = [e for e in slices if e["name"] != "wait"]
    start = min(e["ts"] for e in work)
    end = max(e["ts"] + e["dur"] for e in work)
    slices = [e for e in slices if e["ts"] < end and e["ts"] + e["dur"] > start]
    tracks = sorted({e["tid"] for e in slices})

    def x(time: float) -> float:
        return float(LEFT + WIDTH * (min(max(time, start), end) - start) / (end - start))

    def box(left: float, top: float, width: float, height: float, colour: str) -> str:
        return f"<rect x='{left:.1f}' y='{top}' width='{width:.1f}' height='{height}' fill='{colour}'/>"

    bottom = ROW * len(tracks) + 24
    parts = [box(0, 0, LEFT + WIDTH + 20, bottom + 12, "white")]
    for row, track in enumerate(tracks):
        parts.append(f"<text x='8' y='{ROW * row + 26}'>{names[track]}</text>")
    for e in slices:
        left = x(e["ts"])
        width = max(x(e["ts"] + e["dur"]) - left - 0.5, 1)
        parts.append(box(left, ROW * tracks.index(e["tid"]) + 10, width, 24, KINDS[e["name"]][1]))
    for i, (label, colour) in enumerate(KINDS.values()):
        parts.append(box(LEFT + 110 * i, bottom - 11, 12, 12, colour))
        parts.append(f"<text x='{LEFT + 110 * i + 17}' y='{bottom}'>{label}</text>")
    length = f"{(end - start) / 1000:.1f} ms in all"
    parts.append(f"<text x='{LEFT + WIDTH}' y='{bottom}' text-anchor='end'>{length}</text>")
    size = f"width='{LEFT + WIDTH + 20}' height='{bottom + 12}'"
    head = f"<svg xmlns='http://www.w3.org/2000/svg' {size} font-family='sans-serif' font-size='13'>"
    return "\n".join([head, *parts, "</svg>"])


if __name__ == "__main__":
    print(draw(json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))))
