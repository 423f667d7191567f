#pragma once

// This header is optional, and is not in the module.

#include <ferry/ferry.hpp>

#include <thrust/execution_policy.h>
#include <thrust/system/cuda/execution_policy.h>

namespace ferry::inline FERRY_ABI {
namespace detail {

struct thrust_temporaries {
    using value_type = char;

    [[nodiscard]] char* allocate(std::size_t n) const {
        return device_allocator<char>().allocate({n, site}, *home);
    }
    void deallocate(char* data, std::size_t n) const noexcept {
        device_allocator<char>().deallocate(data, n, *home);
    }

    const stream* home;
    call_site site;
};

} // namespace detail

/// `thrust::cuda::par.on(s)`, with the algorithm's temporaries from the stream's pool. It borrows
/// the stream.
[[nodiscard]] inline auto thrust_policy(const stream& s, call_site site = {}) {
    return thrust::cuda::par(detail::thrust_temporaries{&s, site}).on(s.native(site));
}
void thrust_policy(const stream&&, call_site = {}) = delete; // ferry: name the stream

} // namespace ferry::inline FERRY_ABI
