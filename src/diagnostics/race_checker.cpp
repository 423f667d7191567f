// Finds two uses of the same bytes, one a write, with no order between them.
//
// Every use gets a number. A clock holds, for each stream, the last of its uses that is known to
// come before some point, and waits and events merge clocks. All host threads share one clock,
// since ferry cannot see how they are ordered with each other.

#include "diagnostics/diagnostics.hpp"
#include "runtime/immortal.hpp"
#include "transfer/overlap.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <unordered_map>

namespace ferry::detail {
namespace {

using stream_id = std::uint64_t;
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

struct stream_state {
    stream_facts facts{};
    clock after;
    /// The uses that the host has not waited for, oldest first, by span.
    std::unordered_map<const void*, std::deque<use>> open;
    bool gone = false;
};

class race_checker {
public:
    void operator()(const memory_used& used) {
        if (used.stream != nullptr && used.stream->is_foreign) return;
        const call& now = *call::current();
        use next{++uses_,     used.span,      used.name, used.address, used.rows,
                 used.writes, used.by_kernel, now.name,  now.site,     nullptr};
        if (used.stream == nullptr) return refuse_races(next, {}, nullptr);

        stream_state& mine = at_tail(*used.stream);
        refuse_races(next, mine.after, &mine);
        mine.after[used.stream->id] = next.number;
        next.before = std::make_shared<clock>(mine.after);
        std::deque<use>& history = mine.open[used.span];
        // A loop repeats its uses, and only the last of each matters.
        const auto recent = history.end() - std::min<std::ptrdiff_t>(std::ssize(history), 8);
        history.erase(
            std::remove_if(recent, history.end(), [&](const use& u) { return u.repeats(next); }),
            history.end());
        history.push_back(std::move(next));
        streams_of_[used.span].insert(used.stream->id);
    }

    void operator()(const span_awaited& waited) {
        clock all;
        for (const stream_id id : users_of(waited.span)) {
            const auto& history = streams_.at(id).open.at(waited.span);
            // A declaration covers its stream's work up to the wait.
            const bool declared = std::ranges::any_of(history, &use::by_kernel);
            merge(all, declared ? streams_.at(id).after : *history.back().before);
        }
        pass(all, waited.by);
    }

    void operator()(const span_settled& settled) {
        for (const stream_id id : users_of(settled.span)) forget(id, settled.span);
    }

    void operator()(const stream_awaited& waited) {
        pass(clock(at_tail(waited.stream).after), nullptr);
    }

    void operator()(const stream_gone& gone) {
        const auto found = streams_.find(gone.stream.id);
        if (found == streams_.end()) return;
        found->second.gone = true;
        if (found->second.open.empty()) streams_.erase(found);
    }

    void operator()(const event_recorded& e) { events_[e.event] = at_tail(e.stream).after; }
    void operator()(const event_awaited& e) { pass(events_[e.event], e.by); }
    void operator()(const event_gone& e) { events_.erase(e.event); }

    template <class Other> void operator()(const Other& /*unrelated*/) {}

    std::mutex mutex;

private:
    /// Entries for streams with nothing open say nothing, and are dropped to keep clocks small.
    void merge(clock& into, const clock& from) const {
        for (const auto& [id, number] : from) into[id] = std::max(into[id], number);
        std::erase_if(into, [&](const auto& entry) {
            const auto found = streams_.find(entry.first);
            return found == streams_.end() || found->second.open.empty();
        });
    }

    /// The stream, once it has taken in what the default stream's rule puts before its next work.
    stream_state& at_tail(const stream_facts& facts) {
        stream_state& mine = streams_[facts.id];
        mine.facts = facts;
        if (facts.non_blocking) return mine;
        for (const auto& [id, other] : streams_) {
            if (id != facts.id && other.facts.device == facts.device && !other.facts.non_blocking &&
                (facts.is_default || other.facts.is_default)) {
                merge(mine.after, other.after);
            }
        }
        return mine;
    }

    /// Puts a stream, or with none the host, after the clock. What the host has seen end is over.
    void pass(const clock& point, const stream_facts* by) {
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
        stream_state& user = streams_.at(id);
        user.open.erase(span);
        if (user.gone && user.open.empty()) streams_.erase(id);
        streams_of_[span].erase(id);
        if (streams_of_[span].empty()) streams_of_.erase(span);
    }

    void refuse_races(const use& next, const clock& after, const stream_state* on) const {
        for (const stream_id id : users_of(next.span)) {
            const stream_state& other = streams_.at(id);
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

    std::uint64_t uses_ = 0;
    std::map<stream_id, stream_state> streams_;
    std::unordered_map<const void*, std::set<stream_id>> streams_of_;
    std::unordered_map<const void*, clock> events_;
};

} // namespace

void check_order(const record& entry) {
    auto& checker = immortal<race_checker>();
    const std::scoped_lock held(checker.mutex);
    std::visit(checker, entry);
}

} // namespace ferry::detail
