#pragma once

/// Gives the first element, as the work queued on the span leaves it.
inline int first_of(const ferry::managed_span<int>& m) { return m.unsynchronized()[0]; }
