// Memory that other code allocated: claims about it, locking its pages, and passing it to and from
// another library.

#include "memory/foreign.hpp"
#include "api/entry.hpp"
#include "memory/allocate.hpp"
#include "transfer/operand.hpp"
#include "transfer/symbols.hpp"

#include <ferry/foreign.hpp>
#include <gsl/util>

namespace ferry::inline FERRY_ABI::detail {
namespace {

class page_lock final : public external_owner {
public:
    static void unlock(typed_pointer start) noexcept {
        retry_once([&] { driver().memory->unregister_host(start); });
    }
    [[nodiscard]] bool locks_pages() const noexcept override { return true; }
    void deallocate(const block& memory) override { unlock(memory.base); }
};

class imported_memory final : public external_owner {
public:
    imported_memory(void* context, void (*deleter)(void*)) noexcept
        : context_(context), deleter_(deleter) {}
    void deallocate(const block& /*memory*/) override { deleter_(context_); }

private:
    void* context_;
    void (*deleter_)(void*);
};

/// What is really at a range that the host can read.
operand look_at(region range) {
    driver();
    range.owner = nullptr;
    range.where = space::host;
    return resolve(range, "the range");
}

} // namespace

std::size_t checked_count(count n, std::size_t element_size) {
    const call in("view", n.site);
    byte_size(n, element_size);
    return n.value;
}

void check_claim(const region& claimed, call_site site) {
    constexpr std::array names{"", "as_pinned", "as_device", "as_managed"};
    const entry in(names.at(static_cast<std::size_t>(claimed.where)), site);
    (void)resolve(claimed, "the memory");
}

void* symbol_address(const void* symbol, std::size_t bytes, runtime_lookup find, int device,
                     call_site site) {
    const entry in("as_symbol", site);
    return address_of_variable(symbol, bytes, find, device);
}

bool is_page_locked(const region& range, call_site site) {
    const entry in("is_pinned", site);
    if (rows_of(range).width == 0) return false;
    return (range.where == space::host ? look_at(range) : resolve(range, "the range")).at.where ==
           space::pinned;
}

storage lock_pages(const region& range, call_site site) {
    const entry in("pin", site);
    const std::size_t bytes = rows_of(range).width;
    if (bytes == 0) return {};
    const int device = resolve_device(current_device);
    const std::array<footprint, 1> pages{range_at(range.data, bytes)};
    const host_range_locks::guard against_copies(pages, true);
    const operand found = look_at(range);
    if (!found.pageable() || found.partly_locked) {
        const char* const already = found.at.where == space::managed ? "managed" : "pinned";
        fail(errc::misuse, "the range is already ", already, ", wholly or in part. Use as_",
             already, '.');
    }
    const typed_pointer start{found.at.address, space::pinned, device};
    std::unique_ptr<external_owner> owner = std::make_unique<page_lock>();
    try {
        driver().memory->register_host(start, bytes);
    } catch (const error& refused) {
        if (refused.code() != errc::backend || host_can_write(pages[0].bounds())) throw;
        fail(errc::misuse,
             "the range is read-only, as a constant table or a read-only mapping is, and "
             "the driver locks only writable pages. copy() takes it without pin().");
    }
    const auto undo = gsl::finally([&] {
        if (owner) page_lock::unlock(start);
    });
    return {adopt_block(owner, start, bytes, nullptr, nullptr).release(), range.extents[0],
            range.element_size};
}

int export_memory(const region& whole, stream_ref consumer, call_site site) {
    const entry in("to_dlpack", site);
    if (whole.owner == nullptr || whole.where == space::host) return 0;
    const call_stream held(consumer);
    stream_state* const stream = held;
    if (stream != nullptr && stream->capturing())
        refuse_capture("an export", "Export before the capture.");
    come_after_uses(*whole.owner, stream);
    whole.owner->exported = true;
    return whole.owner->device();
}

storage import_memory(const region& whole, void* context, void (*deleter)(void*), const stream& s,
                      call_site site) {
    const entry in("from_dlpack", site);
    const operand found = resolve(whole, "the tensor");
    const typed_pointer start{found.at.address, whole.where, found.at.device};
    stream_arena* const home = found.plain() ? nullptr : home_of(s);
    stream_state* ready_on = home != nullptr ? &home->stream() : nullptr;
    // Told of no stream, a producer orders the default one.
    if (home == nullptr && !found.plain()) ready_on = &default_stream(resolve_device(start.device));

    std::unique_ptr<external_owner> owner = std::make_unique<imported_memory>(context, deleter);
    owned_block memory = adopt_block(owner, start, found.bytes, home, ready_on);
    memory->exported = home == nullptr && !found.plain(); // as for a span with no stream
    return {memory.release(), 0, 1};
}

} // namespace ferry::inline FERRY_ABI::detail
