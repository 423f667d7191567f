#pragma once

// What a copy meets in a real program.

#include "baselines.hpp"

#include "harness.hpp"

/// Takes the start of some host memory out of every cache: as much as any cache could hold.
void evict(const void* start, std::size_t size);

/// Computes for the 2 ms that lie between two copies.
void other_work();

/// Threads that compute for as long as they exist, on all cores but `spared`.
std::vector<std::jthread> busy_threads(unsigned spared);

/// Another thread keeps the GPU full, with kernels of that length whose blocks take 100 us.
std::jthread busy_device(int kernel_ms, bool blocking = false);
