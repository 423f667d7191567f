#pragma once

// Memory that has no block, such as Thrust's or a std::vector's. Only its addresses name it.

#include "base/footprint.hpp"
#include "memory/uses.hpp"

#include <gsl/pointers>

#include <condition_variable>
#include <map>

namespace ferry::inline FERRY_ABI::detail {

/// What ferry has queued on such memory. A call with no stream comes after that too (rule 3).
class foreign_uses {
public:
    /// False if a call with no stream comes after the stream's work anyway.
    [[nodiscard]] static bool needed_for(const stream_state& stream) {
        return stream.non_blocking() || driver().device_count > 1;
    }

    void note(const footprint& memory, stream_state& stream, sequence_number at);
    /// Such memory has no owner to end with, so only `end_declaration` or the stream's end ends it.
    void declare(byte_range range, stream_state& stream);
    void end_declaration(byte_range range, stream_state& stream);
    /// Blocks until the work on any part of the memory is done.
    void wait(const footprint& memory);

private:
    struct use : stream_use {
        footprint memory;
    };

    /// One stream's. Ranges that meet are merged, so a loop over new buffers adds few.
    struct declarations : stream_use {
        std::map<std::uintptr_t, std::uintptr_t> ends_by_begin;

        /// Takes the range out. Gives the hull of it and of those that it met.
        byte_range remove(byte_range range, bool keep_rest);
    };

    std::mutex mutex_;
    std::multimap<std::uintptr_t, use> by_start_;
    std::atomic<std::size_t> longest_ = 0;
    std::size_t kept_by_sweep_ = 0;
    std::map<stream_id, declarations> declared_;
    std::size_t declared_kept_ = 0;
};

/// Keeps `pin` from locking or unlocking pages under a copy that has already chosen its route for
/// them. Copies share a range, and only calls on the same bytes ever wait for each other.
class host_range_locks {
public:
    class guard {
    public:
        /// The footprints must outlive it.
        guard(gsl::span<const footprint> memory, bool exclusive);
        guard(guard&&) = delete;
        ~guard();

    private:
        [[nodiscard]] bool conflicts_with(const guard& other) const;

        gsl::span<const footprint> memory_;
        bool exclusive_;
    };

private:
    std::mutex mutex_;
    std::condition_variable released_;
    std::vector<gsl::not_null<const guard*>>
        queue_; ///< Holding or waiting, in the order they came.
};

} // namespace ferry::inline FERRY_ABI::detail
