#pragma once

/// Whether the host has to copy such memory before it can read it.
template <ferry::memory Memory> constexpr bool needs_download() {
    return !ferry::host_memory<Memory>;
}
