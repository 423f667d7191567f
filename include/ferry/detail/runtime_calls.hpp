#pragma once

// A kernel or a `__device__` variable is known only to the copy of the CUDA runtime that its own
// program or library was linked with, which need not be ferry's. So the caller's code hands these
// two functions over. They are weak, and null in a program without that runtime.

#include <ferry/detail/config.hpp>

namespace ferry::inline FERRY_ABI::detail {

/// Gives a cudaError_t.
using runtime_lookup = unsigned (*)(void** found, const void* symbol);

[[gnu::weak]] unsigned runtime_find_kernel(void**, const void*) __asm__("cudaGetFuncBySymbol");
[[gnu::weak]] unsigned runtime_find_symbol(void**, const void*) __asm__("cudaGetSymbolAddress");

} // namespace ferry::inline FERRY_ABI::detail
