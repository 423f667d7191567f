// Stale views, leaks, and the errors that destructors had to ignore.

#include "diagnostics/diagnostics.hpp"
#include "memory/block.hpp"
#include "memory/report.hpp"
#include "streams/deferred_frees.hpp"

namespace ferry::inline FERRY_ABI::detail {
namespace {

class lifetime_checker final : public observer {
    /// A block stays in quarantine for a while. Its addresses cannot be handed out again, so a view
    /// that outlived its owner is still recognised.
    void freeing(block*& memory) override {
        std::unique_lock held(mutex_);
        quarantine_.emplace_back(memory);
        bytes_ += std::exchange(memory, nullptr)->reserved;
        held.unlock();
        free_oldest_while([this] {
            return quarantine_.size() > threshold::quarantine_blocks ||
                   (bytes_ > threshold::quarantine_bytes && quarantine_.size() > 1);
        });
    }

    void trimming() override {
        free_oldest_while([this] { return !quarantine_.empty(); });
    }

    void error_ignored(std::string_view message) override {
        const std::scoped_lock held(mutex_);
        if (ignored_++ == 0) first_ignored_ = message;
    }

    std::string final_report() override {
        std::string lines = live_spans();
        if (!lines.empty()) {
            lines.insert(0, "ferry: these spans were never destroyed. Give each an owner that goes "
                            "out of scope, or call reset().\n");
        }
        const std::scoped_lock held(mutex_);
        if (ignored_ == 0) return lines;
        return text(lines, "ferry: destructors had to ignore ", ignored_,
                    ignored_ == 1 ? " error" : " errors", ". The first: ", first_ignored_, '\n');
    }

    template <class Crowded> void free_oldest_while(const Crowded& crowded) {
        for (std::unique_lock held(mutex_); crowded(); held.lock()) {
            block* const oldest = quarantine_.front().release();
            quarantine_.pop_front();
            bytes_ -= oldest->reserved;
            held.unlock();
            clean_up([oldest] { block_ptr(oldest)->uses.wait_passively(); });
        }
    }

    std::mutex mutex_;
    std::deque<block_ptr> quarantine_;
    std::size_t bytes_ = 0;
    std::size_t ignored_ = 0;
    std::string first_ignored_;
};

} // namespace

std::unique_ptr<observer> make_lifetime_checker() { return std::make_unique<lifetime_checker>(); }

} // namespace ferry::inline FERRY_ABI::detail
