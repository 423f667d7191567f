#include "memory/quarantine.hpp"

#include "runtime/immortal.hpp"

#include <deque>

namespace ferry::detail::quarantine {
namespace {

constexpr std::size_t most_bytes = GiB;
constexpr std::size_t most_blocks = 4096;

struct ward {
    std::mutex mutex;
    std::deque<block_ptr> blocks;
    std::size_t bytes = 0;
};

template <class Crowded> void discharge_while(const Crowded& crowded) {
    auto& all = immortal<ward>();
    for (std::unique_lock held(all.mutex); crowded(all); held.lock()) {
        block_ptr oldest = std::move(all.blocks.front());
        all.blocks.pop_front();
        all.bytes -= oldest->reserved;
        held.unlock();
        oldest->uses.await(use_scope::for_life);
    }
}

} // namespace

void admit(block_ptr memory) {
    auto& all = immortal<ward>();
    {
        const std::scoped_lock held(all.mutex);
        all.blocks.push_back(std::move(memory));
        all.bytes += all.blocks.back()->reserved;
    }
    discharge_while([](const ward& w) {
        return w.blocks.size() > most_blocks || (w.bytes > most_bytes && w.blocks.size() > 1);
    });
}

void flush() {
    discharge_while([](const ward& w) { return !w.blocks.empty(); });
}

} // namespace ferry::detail::quarantine
