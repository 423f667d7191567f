// Finds two uses of the same bytes, one a write, with no order between them.
//
// Every use gets a number. A clock holds, for each stream, the last of its uses that is known to
// come before some point, and waits and events merge clocks. All host threads share one clock,
// since ferry cannot see how they are ordered with each other.
//
// In a capture a stream has a history of its own, which is judged only against that capture's. The
// graph keeps the uses, and repeats them at each launch.

#include "diagnostics/diagnostics.hpp"
#include "transfer/copy/copy.hpp"

#include <ferry/detail/sources.hpp>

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

enum class user : std::uint8_t { call, kernel, declared_kernel };

struct use {
    std::uint64_t number;
    const void* span;
    std::string name;
    const std::byte* address;
    shape rows;
    bool writes;
    user by;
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
    std::uint64_t capture = 0;
};

struct graph_history {
    std::unordered_map<const void*, std::vector<use>> uses; ///< By span.
    clock last_launch;
};

/// Tells a stream's history in a capture from its real one.
constexpr stream_id in_capture = stream_id{1} << 63;

class race_checker final : public observer {
    void copying(const copy_task& task, const stream_state* stream) override {
        access(task.src, "the source", reversed(task.rows), false, user::call, stream);
        access(task.dst, "the destination", task.rows, true, user::call, stream);
    }
    void copied(const copy_task& task, stream_state* stream) override {
        if (stream != nullptr && task.rows.width != 0 && task.must_complete())
            stream_awaited(*stream);
    }
    void scattering(const index_list& indices) override {
        std::vector<std::size_t> rows(indices.memory.extents[0]);
        indices.widen(indices.memory.data, 0, rows.size(), rows.data());
        std::unordered_map<std::size_t, std::size_t> first_at(rows.size());
        for (std::size_t i = 0; i < rows.size(); ++i) {
            const std::size_t first = first_at.try_emplace(rows[i], i).first->second;
            if (first == i) continue;
            fail(errc::misuse, "race: indices[", first, "] and indices[", i, "] are both ", rows[i],
                 ", and scatter writes in no order. Remove one.");
        }
    }

    void filling(const operand& target, const shape& rows, const stream_state* stream) override {
        access(target, "the destination", rows, true, user::call, stream);
    }
    void declaring(const operand& used, const shape& rows, bool writes,
                   stream_state& stream) override {
        access(used, "the span", rows, writes, user::declared_kernel, &stream);
    }
    void declaration_ended(const operand& used, const stream_state& stream) override {
        const std::scoped_lock held(mutex_);
        stream_history& mine = at_tail(stream);
        if (!mine.open.contains(used.owner)) return;
        for (use& earlier : mine.open.at(used.owner)) {
            if (earlier.by == user::declared_kernel) earlier.by = user::kernel;
        }
        mine.open.at(used.owner).back().before = std::make_shared<clock>(mine.after);
    }
    void launching(const operand& used, const shape& rows, bool writes,
                   const stream_state* stream) override {
        access(used, "an argument", rows, writes, user::kernel, stream);
    }

    void capture_began(std::uint64_t graph) override {
        const std::scoped_lock held(mutex_);
        graphs_[graph];
    }
    void capture_ended(std::uint64_t graph) override {
        const std::scoped_lock held(mutex_);
        clock all;
        for (auto& [id, history] : streams_) {
            if (history.capture == graph) all[id] = uses_;
        }
        pass(all, nullptr);
        for (const auto& [id, number] : all) streams_.erase(id);
    }
    void graph_destroyed(std::uint64_t graph) override {
        const std::scoped_lock held(mutex_);
        graphs_.erase(graph);
    }
    void graph_launching(std::uint64_t id, const stream_state* stream) override {
        if (stream != nullptr && !is_judged(*stream)) return;
        const std::scoped_lock held(mutex_);
        graph_history& graph = graphs_[id];
        pass(graph.last_launch, stream);
        for (const auto& [span, uses] : graph.uses) {
            for (use next : uses) {
                next.name += text(" (captured at ", next.site, ')');
                next.by = user::call;
                next.call = call::current()->name;
                next.site = call::current()->site;
                add(std::move(next), stream);
            }
        }
        if (stream != nullptr) graph.last_launch = at_tail(*stream).after;
    }

    void block_awaited(const block* memory, const stream_state* by) override {
        std::vector<std::shared_ptr<stream_state>> standing;
        if (memory != nullptr) standing = memory->uses.declared_streams();
        const std::scoped_lock held(mutex_);
        clock all;
        for (const auto& stream : standing) {
            if (streams_.contains(stream->id())) merge(all, streams_.at(stream->id()).after);
        }
        for (const stream_id id : users_of(memory)) {
            if ((id & in_capture) != 0) continue;
            const auto& history = streams_.at(id).open.at(memory);
            // A declaration covers its stream's later work too.
            const bool declared = std::ranges::count(history, user::declared_kernel, &use::by) != 0;
            merge(all, declared ? streams_.at(id).after : *history.back().before);
        }
        pass(all, by);
    }

    void settled(const block& memory) override {
        const std::scoped_lock held(mutex_);
        for (const stream_id id : users_of(&memory)) forget(id, &memory);
        if (memory.is(block_state::live)) return;
        for (auto& [id, graph] : graphs_) graph.uses.erase(&memory);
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
    void access(const operand& used, std::string_view role, const shape& rows, bool writes, user by,
                const stream_state* stream) {
        if (used.pageable() || rows.width == 0) return;
        const std::uint64_t capture = stream != nullptr ? stream->capture_id() : 0;
        const std::scoped_lock held(mutex_);
        const call& now = *call::current();
        const use next{0,      used.owner, used.name(role), used.at.address, rows,
                       writes, by,         now.name,        now.site,        nullptr};
        const auto graph = graphs_.find(capture);
        if (capture != 0 && graph == graphs_.end()) return; // the user's own capture
        if (stream == nullptr || is_judged(*stream)) add(next, stream);
        if (capture == 0) return;
        std::vector<use>& known = graph->second.uses[used.owner];
        if (known.empty() || !known.back().repeats(next)) known.push_back(next);
    }

    /// The user may order a raw or borrowed stream in ways that ferry does not see.
    static bool is_judged(const stream_state& stream) {
        return !stream.is_raw() && !stream.is_borrowed();
    }

    void add(use next, const stream_state* stream) {
        next.number = ++uses_;
        if (stream == nullptr) return refuse_races(next, {}, nullptr);

        stream_history& mine = at_tail(*stream);
        refuse_races(next, mine.after, &mine);
        const stream_id id = stream->id() | (mine.capture != 0 ? in_capture : 0);
        mine.after[id] = next.number;
        next.before = std::make_shared<clock>(mine.after);
        std::deque<use>& history = mine.open[next.span];
        // A loop repeats its uses, and only the last of each matters.
        const auto recent = history.end() - std::min<std::ptrdiff_t>(std::ssize(history), 8);
        history.erase(
            std::remove_if(recent, history.end(), [&](const use& u) { return u.repeats(next); }),
            history.end());
        streams_of_[next.span].insert(id);
        history.push_back(std::move(next));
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
        const std::uint64_t capture = graphs_.empty() ? 0 : stream.capture_id();
        if (graphs_.contains(capture)) {
            stream_history& recorded = streams_[stream.id() | in_capture];
            recorded.capture = capture;
            recorded.non_blocking = true;
            return recorded;
        }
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
            if (&other == on || other.capture != (on != nullptr ? on->capture : 0)) continue;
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
        const auto what = [](const use& u, const char* otherwise) {
            return u.by == user::call ? otherwise : "kernel";
        };
        const auto may_only_read = [&](user by) {
            return (next.by == by && next.writes) || (earlier.by == by && earlier.writes);
        };
        fail(errc::misuse, "race: this ", what(next, "call"), ' ', verb(next), ' ', next.name,
             " while the ", what(earlier, earlier.call), " at ", earlier.site, " may still be ",
             earlier.writes ? "writing" : "reading",
             " it on another stream. Between the two, call ",
             on_stream ? "this_stream.wait(that_stream)" : "that_stream.synchronize()", '.',
             may_only_read(user::declared_kernel)
                 ? " A kernel that only reads should take read_on(s)."
                 : "",
             may_only_read(user::kernel) ? " Pass what a kernel only reads as const." : "");
    }

    std::mutex mutex_;
    std::uint64_t uses_ = 0;
    std::map<stream_id, stream_history> streams_;
    std::unordered_map<const void*, std::set<stream_id>> streams_of_;
    std::unordered_map<const void*, clock> events_;
    std::map<std::uint64_t, graph_history> graphs_;
};

} // namespace

std::unique_ptr<observer> make_race_checker() { return std::make_unique<race_checker>(); }

} // namespace ferry::inline FERRY_ABI::detail
