#include "memory/stream_cache.hpp"

#include "memory/supply.hpp"
#include "runtime/driver.hpp"

#include <limits>

namespace ferry::detail {
namespace {

/// The budget is this fraction of the device: 2.5 GiB of 80, enough for eight busy streams.
constexpr std::size_t budget_share = 32;
/// A block above this fraction of the budget goes straight to the driver's pool.
constexpr std::size_t largest_share = 4;
/// A cache that has served nothing for so long is the first to lose its credit.
constexpr std::chrono::milliseconds idle_after{50};

constexpr std::size_t everything = std::numeric_limits<std::size_t>::max();

} // namespace

class stream_cache::budget {
public:
    explicit budget(int device) : total(capacity_of(device) / budget_share), free_(total) {}

    [[nodiscard]] bool caches(std::size_t bytes) const noexcept {
        return bytes <= std::min(total / largest_share, size_class::largest);
    }

    void enrol(const std::shared_ptr<stream_cache>& cache) {
        const std::scoped_lock held(mutex_);
        if (members_.size() == members_.capacity()) {
            std::erase_if(members_, [](const auto& member) { return member.expired(); });
            members_.reserve(2 * members_.size());
        }
        members_.push_back(cache);
    }

    [[nodiscard]] std::vector<std::shared_ptr<stream_cache>> members() {
        std::vector<std::shared_ptr<stream_cache>> alive;
        const std::scoped_lock held(mutex_);
        for (const auto& member : members_) {
            if (auto cache = member.lock()) alive.push_back(std::move(cache));
        }
        return alive;
    }

    /// Takes credit, from other caches if it must.
    bool withdraw(std::size_t bytes) {
        if (try_withdraw(bytes)) return true;
        reclaim(bytes);
        return try_withdraw(bytes);
    }
    void deposit(std::size_t bytes) noexcept { free_ += bytes; }

    /// The driver's pool keeps a block until the host has waited for its free. This notes frees
    /// on a stream that the host may never wait for again.
    void watch_frees(const timeline& line) {
        if (line.capturing()) return;
        auto event = std::make_unique<native_event>(line.device());
        event->record(line.handle());
        const std::scoped_lock held(mutex_);
        while (!frees_.empty() && frees_.front()->done()) {
            frees_.front()->synchronize();
            frees_.pop_front();
        }
        frees_.push_back(std::move(event));
    }

    void await_frees() {
        std::unique_lock held(mutex_);
        const auto events = std::exchange(frees_, {});
        held.unlock();
        for (const auto& event : events) event->synchronize();
    }

    const std::size_t total;

private:
    bool try_withdraw(std::size_t bytes) noexcept {
        for (std::size_t left = free_; left >= bytes;) {
            if (free_.compare_exchange_weak(left, left - bytes)) return true;
        }
        return false;
    }

    /// Idle caches lose everything. After them the richest pays, which may be the one that asks.
    void reclaim(std::size_t bytes) {
        const clock::time_point now = clock::now();
        std::shared_ptr<stream_cache> richest;
        std::size_t most = 0;
        for (const auto& cache : members()) {
            std::unique_lock held(cache->lock_);
            if (std::exchange(cache->takes_seen_, cache->takes_) != cache->takes_) {
                cache->seen_at_ = now;
            }
            const bool idle = now - cache->seen_at_ >= idle_after;
            const std::size_t credit = cache->credit_;
            held.unlock();
            if (idle && credit != 0) {
                cache->shed(everything);
            } else if (credit > most) {
                most = credit;
                richest = cache;
            }
        }
        if (richest && free_ < bytes) richest->shed(bytes);
    }

    std::atomic<std::size_t> free_;
    std::mutex mutex_;
    std::vector<std::weak_ptr<stream_cache>> members_;
    std::deque<std::unique_ptr<native_event>> frees_;
};

std::shared_ptr<stream_cache> stream_cache::make(std::shared_ptr<timeline> line) {
    auto cache = std::make_shared<stream_cache>(std::move(line));
    cache->budget_.enrol(cache);
    return cache;
}

stream_cache::stream_cache(std::shared_ptr<timeline> line)
    : line_(std::move(line)), budget_(per_device<budget>(line_->device())),
      usable_(has_pool(line_->device())) {}

block_ptr stream_cache::take(std::size_t room, std::size_t bytes) {
    block_ptr memory;
    const bool cacheable = budget_.caches(room);
    if (cacheable) {
        const size_class wanted(room);
        room = wanted.bytes;
        const std::scoped_lock held(lock_);
        ++takes_;
        memory = shelf_.take(wanted);
        if (!memory && shelf_.parked_bytes() != 0) {
            shelf_.reap();
            memory = shelf_.take(wanted);
        }
        if (memory) in_use_ += bytes;
    }
    if (!memory) {
        memory = supply_from_pool(*line_, room);
        if (!memory) return nullptr;
        memory->home = shared_from_this(); // a cached block keeps it; `close` breaks the cycle
        memory->recycled = cacheable;
        const std::scoped_lock held(lock_);
        in_use_ += bytes;
        used_pool_ = true;
    }
    memory->uses.clear();
    memory->uses.reborn(line_);
    return memory;
}

inline bool stream_cache::shelve(block_ptr& memory, bool busy) {
    if (closed_ || shelf_.bytes() + memory->reserved > credit_) return false;
    shelf_.store(std::move(memory), busy);
    return true;
}

void stream_cache::give(block_ptr memory) noexcept {
    bool busy = false;
    const bool sealed = quietly([&] { busy = memory->uses.seal(line_.get()); });
    std::size_t request = 0;
    quietly([&] {
        const std::scoped_lock held(lock_);
        in_use_ -= memory->bytes;
        if (!sealed || !memory->recycled || shelve(memory, busy) || closed_) return;
        // Asking for a little extra keeps a growing cache away from the shared budget.
        request = memory->reserved + std::min(credit_ / 8, budget_.total / 64);
    });
    if (!memory) return;

    const std::shared_ptr<stream_cache> self = shared_from_this(); // the block may hold the last
    quietly([&] {
        if (request == 0 || !budget_.withdraw(request)) return;
        const std::scoped_lock held(lock_);
        if (closed_) return budget_.deposit(request);
        credit_ += request;
        shelve(memory, busy);
    });
    if (memory && sealed) return_to_pool(*memory, *line_);
    if (memory && line_->closed()) quietly([&] { budget_.watch_frees(*line_); });
    memory.reset();
}

void stream_cache::disown(const block& memory) noexcept {
    const std::scoped_lock held(lock_);
    in_use_ -= memory.bytes;
}

void stream_cache::shed(std::size_t bytes) noexcept {
    block* evicted = nullptr;
    {
        // Held through the driver's calls, since after `close` a borrowed handle may be gone.
        const std::scoped_lock held(lock_);
        const std::size_t keep = credit_ - std::min(credit_, bytes);
        while (shelf_.bytes() > keep) {
            block_ptr memory =
                shelf_.ready_bytes() != 0 ? shelf_.evict_ready() : shelf_.evict_parked();
            return_to_pool(*memory, *line_);
            memory->next = evicted;
            evicted = memory.release();
        }
        budget_.deposit(std::exchange(credit_, keep) - keep);
    }
    while (evicted != nullptr) surrender{}(std::exchange(evicted, evicted->next));
}

void stream_cache::close() noexcept {
    std::unique_lock held(lock_);
    closed_ = true;
    const bool used_pool = used_pool_;
    held.unlock();
    shed(everything);
    if (used_pool) quietly([&] { budget_.watch_frees(*line_); });
    line_->close();
}

void stream_cache::flush_all(int device) {
    auto& shared = per_device<budget>(device);
    for (const auto& cache : shared.members()) {
        cache->shed(everything);
        const std::scoped_lock held(cache->lock_);
        if (cache->used_pool_ && !cache->closed_) shared.watch_frees(cache->line());
    }
    shared.await_frees();
}

std::size_t stream_cache::in_use_on(int device) {
    std::size_t total = 0;
    for (const auto& cache : per_device<budget>(device).members()) {
        const std::scoped_lock held(cache->lock_);
        total += cache->in_use_;
    }
    return total;
}

} // namespace ferry::detail
