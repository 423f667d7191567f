#include "transfer/operand.hpp"

#include "base/os.hpp"
#include "memory/index.hpp"
#include "runtime/settings.hpp"
#include "transfer/symbols.hpp"

namespace ferry::inline FERRY_ABI::detail {
namespace {

/// Whether a plain range that no driver has been asked about may really be a GPU's.
bool is_suspect(const std::byte* address) {
    return !host_can_read(address) && (ctx().forked || ctx().platform->gpu_works(true));
}

bool satisfies(space actual, space claimed) {
    if (claimed == space::host) return actual != space::device;
    return actual == claimed || (claimed == space::device && actual != space::host);
}

[[noreturn, gnu::cold]] void throw_wrong_space(const operand& found, std::string_view role) {
    if (found.plain()) {
        fail(errc::wrong_space, role, " looks like host memory but points into device ",
             found.at.device, ". Wrap it in as_device(pointer, n).");
    }
    fail(errc::wrong_space, role, " claims to be ", name_of(found.claimed), " memory but is ",
         found.pageable()
             ? "pageable host memory, or has been freed. Pass host memory as a "
               "plain range, or pin() it."
             : text(name_of(found.at.where), " memory. Use as_", name_of(found.at.where), '.'));
}

[[noreturn, gnu::cold]] void throw_stale(const block& gone, std::string_view role) {
    if (gone.as_segment() != nullptr) {
        fail(errc::misuse, role,
             " is a view of a span whose owner is gone, or has moved it by a "
             "resize. FERRY_CHECK=1 names the span.");
    }
    fail(errc::misuse, role, " is a view of ", name_span(gone.label(), "a span", gone.where()),
         ", ", made_at{gone.made_at}, ", whose ",
         gone.ended_by() == nullptr
             ? "owner is gone. Keep the owner alive for as long as the view is used."
             : text("memory was moved by ", gone.ended_by(), " at ", gone.ended_at(),
                    ". Take the view again after that call."));
}

/// A plain range may run past `end` if that is only where the locked or external part of it stops.
void check_end(operand& found, const std::byte* end, bool of_a_part, std::string_view role) {
    if (end == nullptr || found.at.address + found.bytes <= end ||
        !satisfies(found.at.where, found.claimed))
        return;
    if (!found.plain() || !of_a_part) {
        fail(errc::out_of_range, found.name(role), " runs ", found.at.address + found.bytes - end,
             " bytes past the end of its allocation.");
    }
    found.partly_locked = found.at.where != space::host;
    found.at.where = space::host;
}

} // namespace

std::string operand_info::name(std::string_view role) const {
    return name_span(owner != nullptr ? owner->label() : std::string_view(), role, claimed);
}

bool operand::reachable() const {
    const auto locked = [](const block_ref& part) { return part->where() == space::pinned; };
    if (!pageable() || partly_locked) return true;
    return ctx().index->has_external() &&
           std::ranges::any_of(ctx().index->external_within(touched()), locked);
}

shape rows_of(const region& r) noexcept {
    if (r.rank == 1 && r.strides[0] == r.element_size) return shape(r.extents[0] * r.element_size);
    shape rows(r.element_size);
    for (int i = 0; i < r.rank; ++i) rows.push({r.extents[i], r.strides[i], r.strides[i]});
    return simplified(rows);
}

shape packing_of(const region& r) noexcept {
    shape rows(r.element_size);
    for (int i = 0; i < r.rank; ++i) rows.push({r.extents[i], 0, r.strides[i]});
    return into_dense(rows);
}

operand resolve(const region& r, const shape& rows, std::string_view role) {
    // A source is only ever read.
    auto* const start = const_cast<std::byte*>(static_cast<const std::byte*>(r.data)); // NOLINT
    const std::size_t bytes = reach(rows);
    operand result{{{start, r.where, 0}, r.owner, r.where, false, bytes}};
    if (r.owner != nullptr && r.where != space::host) {
        result.at.device = r.owner->device();
        return result;
    }

    result.looked_up = ctx().index->find(result.range());
    block* const found = result.looked_up.get();
    if (bytes == 0) {
        // Where one block ends and the next begins, an empty view could belong to either.
        const auto ends_here = [&](const block_ref& before) {
            return before && before->is(block_state::live) &&
                   std::atomic_ref(before->data).load() + std::atomic_ref(before->bytes) == start;
        };
        const bool certain = found != nullptr && found->is(block_state::live) &&
                             (start != found->base.address ||
                              !ends_here(ctx().index->find({bits_of(start) - 1, bits_of(start)})));
        if (result.owner == nullptr && certain) result.owner = found;
        if (result.owner != nullptr) result.at.device = result.owner->device();
        return result;
    }
    if (start == nullptr) fail(errc::out_of_range, role, " is a null pointer with a size.");

    if (found != nullptr) {
        if (!found->is(block_state::live) && found->from != origin::external)
            throw_stale(*found, role);
        result.owner = found;
        result.at = {start, found->where(), found->device()};
        check_end(result, found->data + found->bytes, found->from == origin::external, role);
    }
    if (found == nullptr && result.plain() && (r.find_symbol != nullptr || ctx().settings->check))
        refuse_device_variable(start, r.find_symbol, role);
    // Anyone may have locked host memory, even ferry's. Plain memory alone starts no driver.
    const bool unsure = found == nullptr || found->where() == space::host;
    if (unsure && (!result.plain() || driver_in_use() || (found == nullptr && is_suspect(start)))) {
        const pointer_info asked = driver().memory->locate(start);
        result.at = {start, asked.where, asked.device};
        result.partly_locked = result.partly_locked || asked.locked_elsewhere;
        // One allocation to the user may be several mappings to the driver.
        const bool goes_on = asked.where == space::device && asked.end != nullptr &&
                             start + bytes > asked.end &&
                             driver().memory->locate(start + bytes - 1).where == space::device;
        if (!goes_on) check_end(result, asked.end, true, role);
    }
    if (!satisfies(result.at.where, r.where)) throw_wrong_space(result, role);
    if (result.pageable()) result.partly_locked = result.reachable();
    return result;
}

void require_distinct(const shape& written) {
    if (!is_nested(written))
        fail(errc::overlap, "the strides of the destination make its elements overlap.");
}

} // namespace ferry::inline FERRY_ABI::detail
