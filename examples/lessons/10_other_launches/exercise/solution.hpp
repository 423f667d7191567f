#pragma once

inline int* pointer_for(ferry::pinned_span<int>& counter, [[maybe_unused]] const ferry::stream& s) {
    return counter.on(s).data();
}
