// PyTorch's caching allocator behind four C functions. prepare.py builds this where PyTorch is.

#include <c10/cuda/CUDACachingAllocator.h>

namespace caching = c10::cuda::CUDACachingAllocator;

extern "C" {

void* pytorch_allocate(std::size_t bytes) { return caching::raw_alloc(bytes); }
void pytorch_free(void* memory) { caching::raw_delete(memory); }

/// Returns all its memory to the driver, and forgets its peak.
void pytorch_reset() {
    caching::init(1);
    caching::emptyCache();
    caching::resetPeakStats(0);
}

std::size_t pytorch_peak_reserved() {
    return static_cast<std::size_t>(caching::getDeviceStats(0).reserved_bytes[0].peak);
}
}
