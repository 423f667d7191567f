#pragma once

// Stream capture for streams made of threads.

#include <ferry/space.hpp>

#include <algorithm>
#include <functional>
#include <map>
#include <memory>

namespace ferry::inline FERRY_ABI::detail {

/// One capture. Its work stands in the order in which it was queued, which is one that its streams
/// and events allow.
struct recording {
    std::uint64_t id = 0;
    std::vector<std::function<void()>> work;
    std::vector<std::shared_ptr<void>> kept; ///< Until it and its launches are gone.
    bool invalidated = false;
    bool open = true;
};

/// Where a stream or an event stands in a capture.
class capture_point {
public:
    capture_point() = default;
    explicit capture_point(const std::shared_ptr<recording>& in) : in_(in) {}

    /// Null if it is in none.
    [[nodiscard]] std::shared_ptr<recording> capture() const {
        auto open = in_.lock();
        return open && open->open ? open : nullptr;
    }

    void add(const void* stream, std::function<void()> work) {
        capture()->work.push_back(std::move(work));
        after_[stream] = capture()->work.size();
    }

    void follow(const capture_point& earlier) {
        if (!capture()) *this = earlier;
        for (const auto& [stream, last] : earlier.after_)
            after_[stream] = std::max(after_[stream], last);
    }

    [[nodiscard]] bool follows(const capture_point& other) const {
        return std::ranges::all_of(other.after_, [&](const auto& theirs) {
            return after_.contains(theirs.first) && after_.at(theirs.first) >= theirs.second;
        });
    }

private:
    std::weak_ptr<recording> in_;
    std::map<const void*, std::size_t> after_; ///< Each stream's last work before this point.
};

} // namespace ferry::inline FERRY_ABI::detail
