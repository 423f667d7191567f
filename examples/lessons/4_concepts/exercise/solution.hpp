#pragma once

template <ferry::memory Memory> constexpr bool needs_download() {
    return ferry::device_memory<Memory>;
}
