#pragma once

/// Gives the pointer for a library that queues its work on `s`.
inline int* pointer_for(ferry::pinned_span<int>& counter, [[maybe_unused]] const ferry::stream& s) {
    return counter.data();
}
