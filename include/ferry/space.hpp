#pragma once

// The words that the interface and the back ends share. There is no template here.

#include <ferry/detail/config.hpp>

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// Where memory lives.
enum class space : std::uint8_t {
    host,    ///< Plain, pageable host memory. A GPU cannot reach it.
    pinned,  ///< Page-locked host memory, which the host and every GPU can reach.
    device,  ///< One GPU's memory. The host cannot reach it.
    managed, ///< Pages that move to whoever touches them.
};

/// The direction of a copy, as the driver is told it.
enum class copy_kind : std::uint8_t {
    host_to_host,
    host_to_device,
    device_to_host,
    device_to_device,
    automatic, ///< A side is managed, so only the driver knows where its pages are.
};

/// Hints about managed pages. "The device" is the one that the memory was made on.
enum class advice : std::uint8_t {
    none,               ///< Takes back all earlier advice.
    read_mostly,        ///< Each reader keeps a copy; a write is slow.
    prefer_host,        ///< The pages stay on the host where they can.
    prefer_device,      ///< The pages stay on the device where they can.
    accessed_by_host,   ///< The host keeps them mapped, wherever they are.
    accessed_by_device, ///< The device keeps them mapped, wherever they are.
};

/// Stands for the calling thread's current device wherever a device number is expected.
inline constexpr int current_device = -1;

/// The most axes that a grid may have.
inline constexpr int max_rank = 6;

} // namespace ferry::inline FERRY_ABI
