#include <ferry/shared.hpp>

#include "api/entry.hpp"
#include "memory/shareable.hpp"
#include "streams/deferred_frees.hpp"

#include <gsl/util>

namespace ferry::inline FERRY_ABI {
namespace detail {
namespace {

struct opened_memory final : external_owner {
    void deallocate(const block& memory) override { ctx().shareable->destroy(memory.base.address); }
};

} // namespace

void* allocate_shareable(const allocation_params& params, count n) {
    const allocator_entry in("shareable_allocator", n.site, params.device);
    const std::size_t bytes = byte_size(n, params.element_size);
    return bytes != 0 ? ctx().shareable->create(in.device, bytes).address : nullptr;
}

void release_shareable(void* data) noexcept {
    clean_up([data] { ctx().shareable->destroy(data); });
}

shared_handle share_memory(const region& whole, call_site site) {
    const entry in("share", site);
    const std::size_t bytes = whole.extents[0] * whole.element_size;
    if (bytes == 0) fail(errc::misuse, "the span is empty, so there is no memory to share.");
    descriptor name = ctx().shareable->share(whole.data, bytes);
    come_after_uses(*whole.owner, nullptr);
    return {name.release(), bytes, whole.element_size};
}

storage open_shared_memory(const shared_handle& handle, std::size_t element_size, call_site site) {
    const entry in("open_shared", site);
    if (handle.descriptor() < 0) fail(errc::misuse, "the handle is empty, or has been moved from.");
    if (handle.element_size() != element_size) {
        fail(errc::size_mismatch, "the shared elements have ", handle.element_size(),
             " bytes, but this type has ", element_size, '.');
    }
    if (handle.bytes() == 0 || handle.bytes() % element_size != 0) {
        fail(errc::size_mismatch, "the handle has ", handle.bytes(), " bytes, which no span of ",
             element_size, "-byte elements has. Pass on the numbers that share() gave.");
    }
    std::unique_ptr<external_owner> owner = std::make_unique<opened_memory>();
    const typed_pointer start = ctx().shareable->open(handle.descriptor(), handle.bytes());
    const auto undo = gsl::finally([&] {
        if (owner) ctx().shareable->destroy(start.address);
    });
    return {adopt_block(owner, start, handle.bytes(), nullptr, nullptr).release(),
            handle.bytes() / element_size, element_size};
}

} // namespace detail

shared_handle::shared_handle(int descriptor, detail::count bytes, detail::count element_size) {
    const detail::call in("shared_handle", bytes.site);
    if (!detail::is_open(descriptor)) {
        detail::fail(errc::misuse, "descriptor ", descriptor,
                     " is not open in this process. Send it ",
                     "over a Unix socket as SCM_RIGHTS, and not as a number.");
    }
    bytes_ = detail::byte_size(bytes, 1);
    element_size_ = detail::byte_size(element_size, 1);
    descriptor_ = descriptor;
}

shared_handle::~shared_handle() { const detail::descriptor closed(descriptor_); }

} // namespace ferry::inline FERRY_ABI
