// The life of the context: its first use, fork, exit, and the unloading of a plugin.

#include "api/entry.hpp"
#include "base/os.hpp"
#include "base/thread_group.hpp"
#include "diagnostics/diagnostics.hpp"
#include "memory/capture.hpp"
#include "memory/device_memory.hpp"
#include "memory/foreign.hpp"
#include "memory/growable.hpp"
#include "memory/index.hpp"
#include "memory/shareable.hpp"
#include "memory/upstream.hpp"
#include "runtime/copy_pool.hpp"
#include "runtime/settings.hpp"
#include "streams/deferred_frees.hpp"
#include "transfer/symbols.hpp"

#include <cstdio>
#include <cstdlib>

namespace ferry::inline FERRY_ABI::detail {

constinit std::atomic<context*> the_context = nullptr;

namespace {

/// Where a program and its libraries each link ferry, they share the context that one of them made.
constinit context* made_here = nullptr;
constinit bool unloading = false;

/// The old object's locks and threads stayed in the parent, so it must not be destroyed.
template <class T> void abandon_and_renew(std::unique_ptr<T>& part) {
    (void)part.release(); // NOLINT(bugprone-unused-return-value)
    part = std::make_unique<T>();
}

void start_child() {
    context& all = *made_here;
    all.index->after_fork(true);
    abandon_and_renew(all.copy_threads);
    abandon_and_renew(all.threads);
    if (all.driver.exchange(nullptr) == nullptr) return;
    all.forked = true;
    for (auto& one : all.observers) (void)one.release(); // NOLINT(bugprone-unused-return-value)
    all.observers.clear();
}

/// It is registered again after the driver's own handler, so that it runs before that one.
void stop_using_driver() {
    context& all = *made_here;
    if (all.exiting.exchange(true) || all.forked || call::interrupted()) return;
    ignore_errors([&] {
        all.deferred_frees->wait_for_all();
        notify(&observer::exiting);
    });
}

void register_exit_handler() { (void)std::atexit(stop_using_driver); }

/// `exit` runs the atexit handlers before this, and `dlclose` after it.
[[gnu::destructor]] void tell_unloading_from_exit() {
    unloading = made_here != nullptr && !made_here->exiting;
}

/// Runs after the destructors of static objects, so a global span is not taken for a leak.
[[gnu::destructor(101)]] void finish() {
    if (made_here == nullptr || made_here->forked || call::interrupted()) return;
    ignore_errors([] {
        for (const auto& one : made_here->observers)
            (void)std::fputs(one->final_report().c_str(), stderr);
    });
    // At exit other threads may still be in ferry, and the system takes everything back anyway.
    if (!unloading) return made_here->threads->detach();
    made_here->shortage->set(nullptr);
    ignore_errors(trim_all);
    delete made_here;
    the_context = nullptr;
}

} // namespace

context::context()
    : default_streams_gate(std::make_unique<capture_gate>()),
      host_ranges(std::make_unique<host_range_locks>()),
      growable(std::make_unique<growable_ranges>()),
      shareable(std::make_unique<shareable_mappings>()),
      captures(std::make_unique<capture_registry>()), foreign(std::make_unique<foreign_uses>()),
      index(std::make_unique<block_index>()),
      host_functions(std::make_unique<host_function_order>()),
      deferred_frees(std::make_unique<deferred_free_queues>()),
      shortage(std::make_unique<shortage_hook>()), symbols(std::make_unique<symbol_table>()),
      copy_threads(std::make_unique<copy_pool>()),
      platform(std::make_unique<detail::platform>(register_exit_handler)),
      threads(std::make_unique<thread_group>()), settings(std::make_unique<detail::settings>()),
      counters(std::make_unique<memory_counters>()) {}

/// What holds streams and events goes first, while the back end and its threads are still there.
context::~context() {
    captures.reset();
    observers.clear();
    memory.clear();
    growable.reset();
    shareable.reset();
    foreign.reset();
    streams.clear();
    copy_threads->shutdown();
    threads->join();
}

context& create_context() {
    static context& once = []() -> context& {
        the_context = made_here = new context;
        at_fork([] { made_here->index->before_fork(); },
                [] { made_here->index->after_fork(false); }, start_child);
        register_exit_handler();
        return *made_here;
    }();
    return once;
}

void start_context() {
    [[maybe_unused]] static const bool once = [&all = ctx()] {
        all.settings->read_environment();
        const settings& asked = *all.settings;
        std::unique_ptr<observer> tracer = asked.trace.empty() ? nullptr : make_tracer(asked.trace);
        // The synchronizer is first, so that the others see work that is done.
        if (asked.sync) all.observers.push_back(make_synchronizer());
        if (tracer) all.observers.push_back(std::move(tracer));
        if (asked.profile) all.observers.push_back(make_profiler());
        for (const auto make : {make_race_checker, make_contents_checker, make_lifetime_checker,
                                make_launch_checker}) {
            if (asked.check) all.observers.push_back(make());
        }
        all.exact_allocations = asked.check;
        return all.started = true;
    }();
}

} // namespace ferry::inline FERRY_ABI::detail
