#include "runtime/copy_pool.hpp"

#include "base/backoff.hpp"
#include "base/call.hpp"
#include "base/os.hpp"
#include "base/thread_group.hpp"
#include "runtime/settings.hpp"

#include <gsl/util>

namespace ferry::inline FERRY_ABI::detail {

/// A helper may keep this after the work is over, but then can begin no part.
struct shared_work::state {
    state(const part_function& function, std::size_t all, std::size_t first, bool after_another)
        : do_part(function), parts(all), in_a_row(after_another), open(first) {}

    bool do_one() noexcept {
        const std::size_t finished = done;
        std::size_t mine = next;
        do {
            if (mine >= open || failed) return false;
        } while (!next.compare_exchange_weak(mine, mine + 1));
        try {
            do_part(mine, mine + 1 - finished);
        } catch (...) {
            if (!failed.exchange(true)) failure = std::current_exception();
        }
        ++done;
        return true;
    }

    const part_function& do_part;
    const std::size_t parts;
    const bool in_a_row; ///< Another copy has just ended, so another may follow.
    /// So that an error on a helper names the user's call.
    const char* const call_name = call::current() != nullptr ? call::current()->name : "";
    const call_site site =
        call::current() != nullptr ? call::current()->site : call_site::unknown();
    std::atomic<bool> failed = false;
    std::exception_ptr failure;        ///< The first. It may be read once no part is in progress.
    std::atomic<unsigned> invited = 0; ///< Changed under the pool's lock.
    std::atomic<unsigned> helping = 0;
    alignas(cache_line_bytes) std::atomic<std::size_t> open;
    std::atomic<std::size_t> next = 0;
    alignas(cache_line_bytes) std::atomic<std::size_t> done = 0;
};

unsigned threads_for(std::size_t wanted) {
    const auto allowed = gsl::narrow_cast<unsigned>(ctx().settings->copy_threads.load());
    if (wanted <= 1 || allowed == 1) return 1;
    return gsl::narrow_cast<unsigned>(std::min<std::size_t>({wanted, allowed, usable_cores()}));
}

shared_work::shared_work(unsigned threads, std::size_t parts, std::size_t open,
                         part_function do_part)
    : do_part_(std::move(do_part)), max_helpers_(threads - 1),
      state_(std::make_shared<state>(do_part_, parts, open, !ctx().copy_threads->follows_pause())) {
    if (max_helpers_ != 0) ctx().copy_threads->invite(state_, max_helpers_);
}

shared_work::~shared_work() { stop(); }

void shared_work::stop() noexcept {
    if (std::exchange(stopped_, true)) return;
    const std::size_t begun = state_->next.exchange(state_->parts);
    ctx().copy_threads->withdraw(state_);
    for (backoff patience; state_->done != begun;) patience.wait();
    ctx().copy_threads->note_copy();
}

bool shared_work::has_failed() const noexcept { return state_->failed; }

void shared_work::finish() {
    stop();
    if (has_failed()) std::rethrow_exception(std::exchange(state_->failure, nullptr));
}

void shared_work::open_below(std::size_t part) noexcept {
    Expects(part <= state_->parts);
    if (state_->open != part) state_->open = part;
}

bool shared_work::do_one() noexcept { return state_->do_one() && (++own_parts_, true); }

bool shared_work::was_helped() const noexcept { return own_parts_ < state_->parts * 3 / 4; }

std::size_t shared_work::parts_in_progress() const noexcept {
    const std::size_t done = state_->done;
    return state_->next - done;
}

void shared_work::ask_for_help() {
    const unsigned helping = state_->helping;
    if (state_->invited != 0 || helping >= max_helpers_ ||
        state_->next + std::size_t{2} * (helping + 1) > state_->open)
        return;
    ctx().copy_threads->invite(state_, std::min(helping + 1, max_helpers_ - helping));
}

bool copy_pool::follows_pause() const noexcept {
    return clock::now() - last_copy_.load() > threshold::spin_time;
}

bool copy_pool::would_miss(std::size_t bytes) const noexcept {
    return bytes <= 2 * missed_bytes_ &&
           clock::now() - last_miss_.load() < threshold::busy_host_time;
}

void copy_pool::note_unhelped(std::size_t bytes) noexcept {
    missed_bytes_ = bytes;
    last_miss_ = clock::now();
}

void copy_pool::shutdown() noexcept {
    stopping_ = true;
    ++invitations_;
    invitations_.notify_all();
}

void copy_pool::invite(const work_ptr& work, unsigned helpers) {
    Expects(work->invited == 0);
    {
        const std::scoped_lock held(mutex_);
        succeeds([&] { // if a thread cannot start, the others do its share
            for (; helpers_ < helpers; ++helpers_)
                ctx().threads->spawn("ferry-copy", [this] { serve(); });
        });
        inviting_.push_back(work);
        work->invited = helpers;
        invitations_ += helpers;
    }
    wake_some();
}

/// Helpers wake each other in a tree, which spares the caller most of the system calls.
void copy_pool::wake_some() noexcept {
    constexpr unsigned fan_out = 3;
    for (unsigned i = 0; i < fan_out && i < invitations_; ++i) invitations_.notify_one();
}

void copy_pool::withdraw(const work_ptr& work) noexcept {
    if (work->invited == 0) return;
    const std::scoped_lock held(mutex_);
    std::erase(inviting_, work);
    invitations_ -= work->invited.exchange(0);
}

copy_pool::work_ptr copy_pool::accept() {
    // All the helpers come at once, and one that slept on the lock would miss a short copy.
    const std::unique_lock held(mutex_, std::try_to_lock);
    if (!held || inviting_.empty()) return nullptr;
    work_ptr work = inviting_.front();
    ++work->helping;
    --invitations_;
    if (--work->invited == 0) inviting_.erase(inviting_.begin());
    return work;
}

void copy_pool::help(shared_work::state& work) {
    if (work.next < work.parts) wake_some();
    const call in(work.call_name, work.site);
    backoff idle;
    for (backoff turn; work.next < work.parts;) {
        if (work.do_one()) {
            idle.reset();
        } else if (idle.waited() > threshold::helper_patience) {
            break;
        }
        // If the core is wanted, it goes between two parts and not in the middle of one.
        if (turn.waited() < threshold::helper_turn) continue;
        std::this_thread::yield();
        turn.reset();
    }
    --work.helping;
}

void copy_pool::serve() {
    never_preempt_others();
    for (clock::time_point awake_until; !stopping_;) {
        if (const work_ptr work = invitations_ != 0 ? accept() : nullptr) {
            help(*work);
            const bool more_may_come = work->in_a_row && work->next >= work->parts;
            awake_until = more_may_come ? clock::now() + threshold::spin_time : clock::time_point();
        } else if (clock::now() < awake_until) {
            std::this_thread::yield();
        } else {
            invitations_.wait(0);
        }
    }
}

} // namespace ferry::inline FERRY_ABI::detail
