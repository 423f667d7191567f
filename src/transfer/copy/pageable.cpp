// Pageable memory as the host side of a copy.

#include "memory/pages.hpp"
#include "runtime/copy_pool.hpp"
#include "transfer/copy/copy.hpp"
#include "transfer/copy/staging.hpp"

namespace ferry::inline FERRY_ABI::detail {
namespace {

class pageable_side final : public host_side {
public:
    explicit pageable_side(const copy_task& task)
        : host_side({task.src.pageable()}),
          whole(*this, is.is_source ? task.dst.at : task.src.at, task.rows),
          start_(is.is_source ? task.src.at.address : task.dst.at.address) {}

    bool exchange(std::byte* buffer, std::size_t offset, const shape& rows,
                  bool is_cold) const override {
        return is.is_source ? copy_rows_on_host(buffer, start_ + offset, rows, is_cold)
                            : copy_rows_on_host(start_ + offset, buffer, rows, is_cold);
    }

    const staging_task whole;

private:
    std::byte* start_;
};

} // namespace

bool copy_staged(const copy_task& task, submission& work) {
    const pageable_side side(task);
    const std::size_t bytes = task.rows.bytes();
    work.drain();
    // The threads share each chunk, and on a fresh huge page each would clear a copy of it.
    if (!side.is.is_source && reach(task.rows) == bytes && bytes >= 2 * huge_page_bytes())
        fault_in(task.dst.at.address, bytes);
    // The driver refuses a range that is partly locked, but not a pageable copy of it.
    return stage({&side.whole, 1}, work, task.dst.partly_locked || task.src.partly_locked);
}

bool copy_packed(const copy_task& task, submission& work) {
    if (!pack(pageable_side(task).whole, work)) return false;
    if (task.rows.width >= threshold::warm_download_bytes) ctx().copy_threads->note_copy();
    return true;
}

} // namespace ferry::inline FERRY_ABI::detail
