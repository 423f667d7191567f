#pragma once

inline int first_of(const ferry::managed_span<int>& m) { return m[0]; }
