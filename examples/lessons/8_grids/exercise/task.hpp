#pragma once

/// Copies the last column onto the first.
inline void wrap_around(ferry::device_grid<int, 2>& g) {
    ferry::copy(g.slice(0, ferry::all), g.slice(g.extent(0) - 1, ferry::all));
}
