#include "memory/uses.hpp"

#include <algorithm>

namespace ferry::detail {

ticket stream_use::until(use_scope which) const {
    const bool ongoing = open || (declared && which == use_scope::for_life);
    return ongoing ? std::max(queued, line->latest()) : queued;
}

bool stream_use::over() const {
    return (!declared || line->closed()) && line->poll(until(use_scope::for_life));
}

void stream_use::close() {
    queued = until(use_scope::since_last_wait);
    open = false;
}

void use_list::clear() noexcept {
    uses_.clear();
    birth_.at = 0;
    captured_birth_.reset();
    kept_by_sweep_ = 0;
    busy_ = false;
}

stream_use& use_list::entry_for(timeline& line) {
    const auto found =
        std::ranges::find(uses_, &line, [](const stream_use& u) { return u.line.get(); });
    if (found != uses_.end()) return *found;
    sweep(uses_, kept_by_sweep_);
    return uses_.emplace_back(stream_use{line.shared_from_this()});
}

void use_list::note(timeline& line, ticket at) {
    const std::scoped_lock held(mutex_);
    stream_use& entry = entry_for(line);
    entry.queued = std::max(entry.queued, at);
    set_busy(true);
}

void use_list::declare(timeline& line, bool open) {
    const std::scoped_lock held(mutex_);
    stream_use& entry = entry_for(line);
    entry.declared = true;
    entry.open = entry.open || open;
    set_busy(true);
}

void use_list::inherit_declarations(const use_list& other) {
    const std::scoped_lock held(other.mutex_); // nobody else has seen this one yet
    for (const stream_use& u : other.uses_) {
        if (u.declared) entry_for(*u.line).declared = true;
    }
}

void use_list::born(timeline& line, ticket at) {
    const std::scoped_lock held(mutex_);
    birth_ = {line.shared_from_this(), at};
    set_busy(true);
}

void use_list::born_now(timeline& line) {
    if (line.capturing()) {
        captured_birth_ = std::make_unique<captured_point>(line);
    } else {
        born(line, line.mark());
    }
}

std::vector<moment> use_list::outstanding(use_scope which) const {
    std::vector<moment> result;
    const auto add = [&](const std::shared_ptr<timeline>& line, ticket at) {
        if (at != 0 && !line->known_done(at)) result.push_back({line, at});
    };
    const std::scoped_lock held(mutex_);
    add(birth_.line, birth_.at);
    for (const stream_use& u : uses_) add(u.line, u.until(which));
    return result;
}

void use_list::await_each(use_scope which) {
    come_after(outstanding(which), nullptr);
    const std::scoped_lock held(mutex_);
    // Another thread may have queued more meanwhile.
    set_busy(std::ranges::any_of(uses_, &stream_use::busy));
}

void use_list::await_and_close() {
    std::unique_lock held(mutex_);
    for (stream_use& u : uses_) u.close();
    held.unlock();
    await(use_scope::since_last_wait);
    held.lock();
    std::erase_if(uses_, [](const stream_use& u) { return !u.declared && !u.busy(); });
}

bool use_list::seal_each(const timeline* ordered, bool anchor) {
    if (birth_.at != 0 && birth_.line.get() != ordered) note(*birth_.line, birth_.at);
    birth_.at = 0;
    std::erase_if(uses_, [&](const stream_use& u) { return u.line.get() == ordered; });
    for (stream_use& u : uses_) {
        u.queued = u.until(use_scope::for_life);
        if (anchor) u.line->anchor(u.queued);
        u.open = u.declared = false;
    }
    std::erase_if(uses_, [](const stream_use& u) { return u.line->known_done(u.queued); });
    return !uses_.empty();
}

bool use_list::finished() {
    while (!uses_.empty() && uses_.back().line->poll(uses_.back().queued)) uses_.pop_back();
    return uses_.empty();
}

} // namespace ferry::detail
