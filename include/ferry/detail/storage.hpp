#pragma once

#include <ferry/detail/erased_allocator.hpp>
#include <ferry/detail/region.hpp>

namespace ferry::inline FERRY_ABI::detail {

/// The part of an owner that needs no types. Sizes are in elements.
class storage : public block_waiter {
public:
    storage() noexcept = default;
    /// A null `value` leaves the elements uninitialised.
    storage(const allocation_spec& spec, const count& n, const void* value, const stream& s);
    /// Takes over a block that holds `n` elements.
    storage(block* memory, std::size_t n, std::size_t element_size) noexcept;

    storage(storage&& other) noexcept { swap(other); }
    storage& operator=(storage&& other) noexcept {
        storage(std::move(other)).swap(*this);
        return *this;
    }
    ~storage() {
        if (block_ != nullptr) release();
    }

    void swap(storage& other) noexcept {
        std::swap(data_, other.data_);
        std::swap(size_, other.size_);
        std::swap(capacity_, other.capacity_);
        std::swap(block_, other.block_);
        std::swap(busy_, other.busy_);
    }

    [[nodiscard]] void* data() const noexcept { return data_; }
    [[nodiscard]] std::size_t size() const noexcept { return size_; }
    [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }
    [[nodiscard]] block* get() const noexcept { return block_; }

    /// `current_device` while it has neither memory nor a stream.
    [[nodiscard]] int device() const noexcept;

    void reserve(const allocation_spec& spec, count n, const stream& s);
    void resize(const allocation_spec& spec, count n, const void* value, const stream& s);
    void resize_discard(const allocation_spec& spec, count n, const stream& s);
    void shrink_to_fit(const allocation_spec& spec, const stream& s, call_site site);
    [[nodiscard]] storage clone(const allocation_spec& spec, stream_ref s, call_site site) const;

    /// Counts the work queued on `s` so far as initialisation, which other streams wait for.
    void initialised_on(stream_ref s, call_site site) const;

    void set_label(space where, std::string_view label);
    [[nodiscard]] std::string_view label() const noexcept;

private:
    struct change;
    void apply(const allocation_spec& spec, const change& wanted, const stream& s);
    void hold(block* memory, std::size_t n, std::size_t element_size) noexcept;
    void release() noexcept;

    void* data_ = nullptr;
    std::size_t size_ = 0;
    std::size_t capacity_ = 0;
};

/// Orders the stream, or with none the host, after all work on an owner's memory, which from now
/// on is freed only after any work at all. Gives its device.
int export_memory(const region& whole, stream_ref consumer, call_site site);

/// Tracks memory that is ready in the order of `s`, and calls `deleter(context)` after its uses.
/// If it throws, it has not called the deleter.
storage import_memory(const region& whole, void* context, void (*deleter)(void*), const stream& s,
                      call_site site);

} // namespace ferry::inline FERRY_ABI::detail
