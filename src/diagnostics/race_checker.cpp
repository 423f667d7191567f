// Finds two uses of the same bytes, one a write, with no order between them.
//
// Every use gets a number. A clock holds, for each stream, the last of its uses that is known to
// come before some point, and waits and events merge clocks. All host threads share one clock,
// since ferry cannot see how they are ordered with each other.

#include "diagnostics/diagnostics.hpp"
#include "transfer/copy/copy.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <unordered_map>

namespace ferry::inline FERRY_ABI::detail {
namespace {

/// Uses are numbered over all streams, so a clock never has to outlive a stream's last use.
using clock = std::map<stream_id, std::uint64_t>;

struct use {
    std::uint64_t number;
    const void* span;
    std::string name;
    const std::byte* address;
    shape rows;
    bool writes;
    bool by_kernel;
    const char* call;
    call_site site;
    std::shared_ptr<const clock> before; ///< What comes before it.

    [[nodiscard]] bool repeats(const use& other) const {
        return address == other.address && writes == other.writes &&
               rows.width == other.rows.width &&
               std::ranges::equal(rows.axes(), other.rows.axes(), {}, &axis::extent,
                                  &axis::extent) &&
               std::ranges::equal(rows.axes(), other.rows.axes(), {}, &axis::dst_stride,
                                  &axis::dst_stride);
    }
};

struct stream_history {
    int device = 0;
    bool is_default = false;
    bool non_blocking = false;
    clock after;
    /// The uses that the host has not waited for, oldest first, by span.
    std::unordered_map<const void*, std::deque<use>> open;
    bool gone = false;
};

class race_checker final : public observer {
    void copying(const copy_task& task, const stream_state* stream) override {
        access(task.src, "the source", reversed(task.rows), false, false, stream);
        access(task.dst, "the destination", task.rows, true, false, stream);
    }
    void copied(const copy_task& task, stream_state* stream) override {
        if (stream != nullptr && task.rows.width != 0 && task.must_complete())
            stream_awaited(*stream);
    }
    void filling(const operand& target, const shape& rows, const stream_state* stream) override {
        access(target, "the destination", rows, true, false, stream);
    }
    void declaring(const operand& used, const shape& rows, bool writes,
                   stream_state& stream) override {
        access(used, "the span", rows, writes, true, &stream);
    }

    void block_awaited(const block* memory, const stream_state* by) override {
        const std::scoped_lock held(mutex_);
        clock all;
        for (const stream_id id : users_of(memory)) {
            const auto& history = streams_.at(id).open.at(memory);
            // A declaration covers its stream's work up to the wait.
            const bool declared = std::ranges::any_of(history, &use::by_kernel);
            merge(all, declared ? streams_.at(id).after : *history.back().before);
        }
        pass(all, by);
    }

    void settled(const block& memory) override {
        const std::scoped_lock held(mutex_);
        for (const stream_id id : users_of(&memory)) forget(id, &memory);
    }

    void stream_awaited(const stream_state& stream) override {
        const std::scoped_lock held(mutex_);
        pass(clock(at_tail(stream).after), nullptr);
    }

    void stream_destroyed(const stream_state& stream) override {
        const std::scoped_lock held(mutex_);
        const auto found = streams_.find(stream.id());
        if (found == streams_.end()) return;
        found->second.gone = true;
        if (found->second.open.empty()) streams_.erase(found);
    }

    void event_recorded(const void* event, const stream_state& stream) override {
        const std::scoped_lock held(mutex_);
        events_[event] = at_tail(stream).after;
    }
    void event_awaited(const void* event, const stream_state* by) override {
        const std::scoped_lock held(mutex_);
        pass(events_[event], by);
    }
    void event_destroyed(const void* event) override {
        const std::scoped_lock held(mutex_);
        events_.erase(event);
    }

    /// Some memory is about to be read or written. The destination strides of `rows` apply.
    void access(const operand& used, std::string_view role, const shape& rows, bool writes,
                bool by_kernel, const stream_state* stream) {
        // The user may order a raw or borrowed stream in ways that ferry does not see.
        if (stream != nullptr && (stream->is_raw() || stream->is_borrowed())) return;
        if (used.pageable() || rows.width == 0) return;
        const std::scoped_lock held(mutex_);
        const call& now = *call::current();
        use next{++uses_, used.owner, used.name(role), used.at.address, rows,
                 writes,  by_kernel,  now.name,        now.site,        nullptr};
        if (stream == nullptr) return refuse_races(next, {}, nullptr);

        stream_history& mine = at_tail(*stream);
        refuse_races(next, mine.after, &mine);
        mine.after[stream->id()] = next.number;
        next.before = std::make_shared<clock>(mine.after);
        std::deque<use>& history = mine.open[used.owner];
        // A loop repeats its uses, and only the last of each matters.
        const auto recent = history.end() - std::min<std::ptrdiff_t>(std::ssize(history), 8);
        history.erase(
            std::remove_if(recent, history.end(), [&](const use& u) { return u.repeats(next); }),
            history.end());
        history.push_back(std::move(next));
        streams_of_[used.owner].insert(stream->id());
    }

    /// Entries for streams with nothing open say nothing, and are dropped to keep clocks small.
    void merge(clock& into, const clock& from) const {
        for (const auto& [id, number] : from) into[id] = std::max(into[id], number);
        std::erase_if(into, [&](const auto& entry) {
            const auto found = streams_.find(entry.first);
            return found == streams_.end() || found->second.open.empty();
        });
    }

    /// The stream, once it has taken in what the default stream's rule puts before its next work.
    stream_history& at_tail(const stream_state& stream) {
        stream_history& mine = streams_[stream.id()];
        mine.device = stream.device();
        mine.is_default = stream.is_default();
        mine.non_blocking = stream.non_blocking();
        if (mine.non_blocking) return mine;
        for (const auto& [id, other] : streams_) {
            if (&other != &mine && other.device == mine.device && !other.non_blocking &&
                (mine.is_default || other.is_default)) {
                merge(mine.after, other.after);
            }
        }
        return mine;
    }

    /// Puts a stream, or with none the host, after the clock. What the host has seen end is over.
    void pass(const clock& point, const stream_state* by) {
        if (by != nullptr) return merge(at_tail(*by).after, point);
        for (const auto& [id, number] : point) {
            const auto found = streams_.find(id);
            if (found == streams_.end()) continue;
            std::vector<const void*> over;
            for (auto& [span, history] : found->second.open) {
                while (!history.empty() && history.front().number <= number) history.pop_front();
                if (history.empty()) over.push_back(span);
            }
            for (const void* span : over) forget(id, span);
        }
    }

    [[nodiscard]] std::set<stream_id> users_of(const void* span) const {
        const auto found = streams_of_.find(span);
        return found == streams_of_.end() ? std::set<stream_id>() : found->second;
    }

    void forget(stream_id id, const void* span) {
        stream_history& user = streams_.at(id);
        user.open.erase(span);
        if (user.gone && user.open.empty()) streams_.erase(id);
        streams_of_[span].erase(id);
        if (streams_of_[span].empty()) streams_of_.erase(span);
    }

    void refuse_races(const use& next, const clock& after, const stream_history* on) const {
        for (const stream_id id : users_of(next.span)) {
            const stream_history& other = streams_.at(id);
            if (&other == on) continue;
            const std::uint64_t seen = after.contains(id) ? after.at(id) : 0;
            const std::deque<use>& history = other.open.at(next.span);
            for (std::size_t i = history.size(); i != 0 && history[i - 1].number > seen; --i) {
                const use& earlier = history[i - 1];
                if ((earlier.writes || next.writes) &&
                    overlaps(earlier.address, earlier.rows, next.address, next.rows)) {
                    refuse(next, earlier, on != nullptr);
                }
            }
        }
    }

    [[noreturn]] static void refuse(const use& next, const use& earlier, bool on_stream) {
        const auto verb = [](const use& u) { return u.writes ? "writes" : "reads"; };
        const bool may_only_read =
            (next.by_kernel && next.writes) || (earlier.by_kernel && earlier.writes);
        fail(errc::misuse, "race: this ", next.by_kernel ? "kernel " : "call ", verb(next), ' ',
             next.name, " while the ", earlier.by_kernel ? "kernel" : earlier.call, " at ",
             earlier.site, " may still be ", earlier.writes ? "writing" : "reading",
             " it on another stream. Between the two, call ",
             on_stream ? "this_stream.wait(that_stream)" : "that_stream.synchronize()", '.',
             may_only_read ? " A kernel that only reads should take read_on(s)." : "");
    }

    std::mutex mutex_;
    std::uint64_t uses_ = 0;
    std::map<stream_id, stream_history> streams_;
    std::unordered_map<const void*, std::set<stream_id>> streams_of_;
    std::unordered_map<const void*, clock> events_;
};

} // namespace

std::unique_ptr<observer> make_race_checker() { return std::make_unique<race_checker>(); }

} // namespace ferry::inline FERRY_ABI::detail
