#include "memory/arena/pending.hpp"

namespace ferry::inline FERRY_ABI::detail {

bool pending_blocks::add(block_ptr memory, stream_id stream) {
    const std::scoped_lock held(mutex_);
    queue& own = queues_[stream];
    const std::size_t size = own.blocks.emplace_back(std::move(memory))->reserved;
    own.bytes += size;
    bytes_ += size;
    return ++added_ % threshold::blocks_per_collection == 0;
}

void pending_blocks::collect(stream_id stream, std::vector<block_ptr>& out) {
    const auto found = queues_.find(stream);
    if (found == queues_.end()) return;
    auto& [blocks, bytes, probes] = found->second;
    // If a later one is over, the stream knows without asking that the earlier ones are too.
    if (blocks.size() > 2) (void)blocks[blocks.size() * 3 / 4]->uses.finished();
    // The roaming probe finds those behind a stalled one.
    for (const bool front : {true, false}) {
        if (!front && blocks.size() < 2) break;
        const std::size_t i = front ? 0 : 1 + probes++ % (blocks.size() - 1);
        while (i < blocks.size() && blocks[i]->uses.finished()) {
            const std::size_t size = out.emplace_back(std::move(blocks[i]))->reserved;
            blocks.erase(blocks.begin() + static_cast<std::ptrdiff_t>(i));
            bytes -= size;
            bytes_ -= size;
        }
    }
    if (blocks.empty()) queues_.erase(found);
}

std::vector<block_ptr> pending_blocks::take_finished(stream_id stream, bool and_others) {
    std::vector<block_ptr> finished;
    if (bytes_ == 0) return finished;
    const std::scoped_lock held(mutex_);
    collect(stream, finished);
    while (and_others && !queues_.empty()) {
        const auto next = queues_.upper_bound(last_probed_);
        last_probed_ = (next != queues_.end() ? next : queues_.begin())->first;
        if (last_probed_ != stream) collect(last_probed_, finished);
        if (queues_.contains(last_probed_)) break;
    }
    return finished;
}

void pending_blocks::take_all(std::vector<block_ptr>& out) {
    const std::scoped_lock held(mutex_);
    bytes_ = 0;
    for (auto& entry : std::exchange(queues_, {}))
        std::ranges::move(entry.second.blocks, std::back_inserter(out));
}

pending_blocks::backlog pending_blocks::backlog_of(stream_id stream) {
    const std::scoped_lock held(mutex_);
    const auto own = queues_.find(stream);
    if (own == queues_.end() || own->second.blocks.empty()) return {};
    return {own->second.bytes, own->second.blocks.front()->uses.outstanding()};
}

} // namespace ferry::inline FERRY_ABI::detail
