// Memory that other code allocated: claims about it, and locking its pages.

#include "api/entry.hpp"
#include "memory/blocks.hpp"
#include "runtime/driver.hpp"
#include "transfer/layout.hpp"
#include "transfer/operand.hpp"

#include <ferry/foreign.hpp>
#include <ferry/pin.hpp>

namespace ferry::detail {
namespace {

class page_lock final : public lender {
    void take_back(const block& memory) override {
        quietly_with_retry([&] { check(driver().memory->unlock_pages(memory.base)); });
    }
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
    const entry in(names[static_cast<std::size_t>(claimed.where)], site);
    (void)resolve(claimed, "the memory");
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
    const operand found = look_at(range);
    if (!found.pageable() || found.partly_locked) {
        fail(errc::misuse, "the range is already ",
             found.at.where == space::managed ? "managed" : "pinned",
             ", wholly or in part. Use as_",
             found.at.where == space::managed ? "managed" : "pinned", '.');
    }
    const place start{found.at.address, space::pinned, resolve_device(current_device)};
    auto unlocker = std::make_unique<page_lock>();
    check(driver().memory->lock_pages(start, bytes));
    return {adopt_block(std::move(unlocker), start, bytes, nullptr).release(), range.extents[0],
            range.element_size};
}

} // namespace ferry::detail
