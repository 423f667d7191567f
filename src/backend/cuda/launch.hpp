#pragma once

#include "backend/cuda/devices.hpp"

namespace ferry::detail::gpu {

/// Chooses a kernel, its word and its grid for a job. The stream's device must be current.
class launcher {
public:
    launcher(const device_state& device, stream_handle s) noexcept : device_(device), stream_(s) {}

    status copy(std::byte* dst, const std::byte* src, const shape& rows) const noexcept;
    status fill(std::byte* dst, const shape& rows,
                std::span<const std::byte> pattern) const noexcept;
    status copy(std::span<const piece> pieces, const piece* table,
                std::byte* scratch) const noexcept;

private:
    template <class Arguments>
    status launch(std::size_t which, std::size_t blocks, Arguments& arguments) const noexcept;

    const device_state& device_;
    stream_handle stream_;
};

} // namespace ferry::detail::gpu
