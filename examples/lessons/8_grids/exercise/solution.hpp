#pragma once

inline void wrap_around(ferry::device_grid<int, 2>& g) {
    ferry::copy(g.slice(ferry::all, 0), g.slice(ferry::all, g.extent(1) - 1));
}
