#pragma once

#include "backend/backend.hpp"

#include <functional>

namespace ferry::detail {

/// Streams made of host threads, with CUDA's ordering rules. Work really runs later.
class thread_streams : public stream_ops {
public:
    /// Queues any work, which must not throw.
    virtual status submit(stream_handle s, std::function<void()> work) noexcept = 0;
    /// Makes every later wait give this status, as after a kernel's fault.
    virtual void fault(status what) noexcept = 0;
};

std::unique_ptr<thread_streams> make_thread_streams(int devices, int (*current_device)());

} // namespace ferry::detail
