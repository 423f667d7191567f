#include "memory/shelf.hpp"

namespace ferry::detail {

void shelf::park(block_ptr memory) {
    parked_.push_back(std::move(memory));
    parked_bytes_ += parked_.back()->reserved;
}

void shelf::reap() {
    const auto reap_from = [this](std::size_t i) {
        while (i < parked_.size() && parked_[i]->uses.finished()) {
            parked_bytes_ -= parked_[i]->reserved;
            put(std::move(parked_[i]));
            parked_.erase(parked_.begin() + static_cast<std::ptrdiff_t>(i));
        }
    };
    // Blocks mostly finish in order. The roaming probe finds those behind a stalled stream's.
    reap_from(0);
    if (parked_.size() < 2) return;
    reap_from(1 + next_probe_++ % (parked_.size() - 1));
}

std::vector<moment> shelf::oldest_uses() const {
    if (parked_.empty()) return {};
    return parked_.front()->uses.outstanding(use_scope::for_life);
}

block_ptr shelf::evict_ready() noexcept {
    return pop(*std::ranges::min_element(
        bins_, {}, [](const bin& b) { return std::pair(b.top == nullptr, b.asked); }));
}

block_ptr shelf::evict_parked() noexcept {
    if (parked_.empty()) return nullptr;
    block_ptr oldest = std::move(parked_.front());
    parked_.pop_front();
    parked_bytes_ -= oldest->reserved;
    return oldest;
}

} // namespace ferry::detail
