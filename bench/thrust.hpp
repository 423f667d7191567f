#pragma once

// With `pooled` these use ferry::thrust_policy, and otherwise Thrust's own. Include ferry first.

void thrust_sort(int* values, std::size_t n, const ferry::stream& s, bool pooled);
int thrust_reduce(const int* values, std::size_t n, const ferry::stream& s, bool pooled);
