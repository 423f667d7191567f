#include "memory/arena/arena.hpp"

#include "memory/index.hpp"
#include "memory/upstream.hpp"
#include "streams/deferred_frees.hpp"

namespace ferry::inline FERRY_ABI::detail {
namespace {

constexpr bool any(const segment& /*idle*/) noexcept { return true; }

std::size_t rounded(std::size_t bytes) noexcept { return round_up(bytes, backend_alignment); }

} // namespace

static_assert(std::size_t{1} << min_bits_of(0) == backend_alignment);

arena::~arena() {
    Expects(segments_.empty());
    for (block* const record : spare_records_) discard(record);
}

block_ptr arena::split(std::size_t bytes) {
    bytes = rounded(bytes);
    if (spare_records_.empty()) [[unlikely]] {
        spare_records_.reserve(threshold::spare_records);
        spare_records_.push_back(make_block(where_, device_).release());
    }
    heap::range* const range = heaps_[tier_of(bytes)].allocate(bytes);
    if (range == nullptr) return nullptr;
    segment& whole = *range->whole;
    block* const memory = whole.start_at(range->offset) = spare_records_.back();
    spare_records_.pop_back();
    memory->from = origin::arena;
    memory->range = range;
    memory->base.address = whole.address + range->offset;
    memory->reserved.store(bytes, std::memory_order_relaxed);
    memory->is_zero = range->offset >= whole.zero_from;
    whole.zero_from = std::max(whole.zero_from, range->offset + bytes);
    whole.idle_since.reset();
    return block_ptr(memory);
}

block* arena::merge(block* memory) noexcept {
    segment& whole = *memory->range->whole;
    whole.start_at(memory->range->offset) = nullptr;
    heaps_[whole.tier].deallocate(memory->range);
    // Whoever still holds the record must never see it change.
    if (closed_ || !memory->is_reusable() || spare_records_.size() == spare_records_.capacity())
        return memory;
    memory->state.store(block_state::cached, std::memory_order_release);
    spare_records_.push_back(memory);
    return nullptr;
}

void arena::discard(block* record) noexcept {
    if (record != nullptr) forget_block(record);
}

block_ptr arena::allocate_anew(std::size_t bytes, bool exact) {
    bytes = rounded(bytes);
    const unsigned tier = tier_of(bytes);
    const bool releases = may_release();
    std::vector<block_ptr> spare;
    lock held(lock_);
    const std::size_t before = heaps_[tier].held();
    if (releases) evict(spare, 0, [&](const segment& idle) { return idle.tier == tier; });
    const std::size_t roomy =
        segment_bytes({bytes, heaps_[tier].held(), before - heaps_[tier].held(),
                       std::exchange(last_miss_[tier], bytes) == bytes});
    held.unlock();
    release(spare);

    block_ptr memory = exact ? nullptr : obtain(std::max(roomy, min_segment_bytes_), tier);
    if (!memory && releases) {
        take_idle(spare);
        release(spare);
    }
    if (!memory) memory = obtain(bytes, tier);
    if (!memory) return nullptr;

    // From here, dropping it unused must wait for its allocation.
    memory->step(block_state::cached, block_state::pending);
    const std::size_t size = memory->reserved;
    std::unique_ptr<segment> made(new segment{shared_from_this(), memory.get(),
                                              memory->base.address, tier,
                                              std::vector<block*>(size >> min_bits_of(tier))});
    made->zero_from = memory->is_zero ? 0 : size;
    made->last_use = UINT64_MAX;
    segment& whole = *made;
    ctx().index->set_segment(*memory, std::move(made));
    held.lock();
    segments_.reserve(std::bit_ceil(segments_.size() + 1));
    whole.first = heaps_[tier].add_segment(&whole, size);
    segments_.push_back(&whole);
    (void)memory.release(); // NOLINT(bugprone-unused-return-value): `segments_` has it
    return split(bytes);
}

void arena::evict_at(std::size_t i, std::vector<block_ptr>& out) {
    segment& gone = *segments_[i];
    out.emplace_back().reset(gone.memory);
    heaps_[gone.tier].remove_segment(gone.first);
    segments_[i] = segments_.back();
    segments_.pop_back();
}

void arena::take_idle(std::vector<block_ptr>& out) {
    const std::scoped_lock held(lock_);
    evict(out, 0, any);
}

void arena::merge_unused(block* unused) noexcept {
    const std::shared_ptr<arena> owner = unused->range->whole->owner;
    unused->uses.forget();
    unused->home.reset(); // a spare record would keep that stream alive
    lock held(owner->lock_);
    block* const record = owner->merge(unused);
    held.unlock();
    discard(record);
}

void arena::put_back(block* unused) noexcept {
    const std::shared_ptr<arena> owner = unused->range->whole->owner;
    merge_unused(unused);
    ignore_errors([&] { owner->release_excess(); });
}

void arena::deallocate(block_ptr memory, stream_id stream) {
    Expects(memory->is(block_state::pending));
    if (memory->uses.empty()) return put_back(memory.release());
    const std::shared_ptr<arena> self = shared_from_this(); // another thread may take the block
    std::vector<stream_point> uses = memory->uses.outstanding();
    if (pending_.add(std::move(memory), stream)) {
        merge_all(pending_.take_finished(stream, true));
        release_excess();
    }
    if (is_overfull(0)) collect_later(std::move(uses), stream);
}

void arena::collect_later(std::vector<stream_point> uses, stream_id stream) {
    ctx().deferred_frees->add_blocking(stream,
                                       [self = shared_from_this(), uses = std::move(uses), stream] {
                                           wait_passively(uses);
                                           merge_all(self->pending_.take_finished(stream, false));
                                           self->release_excess();
                                       });
}

block_ref arena::find(const segment& within, std::size_t offset) {
    const std::scoped_lock held(lock_);
    const std::size_t last = std::min(offset >> min_bits_of(within.tier), within.starts.size() - 1);
    // The walk is short, since no block but a huge one is more than 256 stretches long.
    for (std::size_t i = last + 1; i-- != 0;) {
        block* const found = within.starts[i];
        if (found == nullptr || found->range->offset > offset) continue;
        return block_ref(offset - found->range->offset < found->range->bytes ? found : nullptr);
    }
    return nullptr;
}

void arena::for_each(const segment& within, const std::function<void(block&)>& visit) {
    const std::scoped_lock held(lock_);
    for (block* const found : within.starts) {
        if (found != nullptr) visit(*found);
    }
}

} // namespace ferry::inline FERRY_ABI::detail
