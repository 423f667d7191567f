#pragma once

#include <ferry/allocator.hpp>

namespace ferry::inline FERRY_ABI::detail {

/// A user's allocator with its type erased. A block keeps one, since it may outlive its owner.
class erased_allocator {
public:
    erased_allocator() = default;
    erased_allocator(erased_allocator&&) = delete;
    virtual ~erased_allocator() = default;

    /// Whether it takes a stream. Only then is `s` below ever anything but null.
    [[nodiscard]] virtual bool stream_ordered() const noexcept = 0;
    virtual void* allocate(std::size_t n, const stream* s) = 0;
    virtual void deallocate(void* data, std::size_t n, const stream* s) = 0;
    virtual bool resize_in_place(void* data, std::size_t n, std::size_t new_n) = 0;
};

template <class Alloc> class erased_allocator_for final : public erased_allocator {
    using T = typename Alloc::value_type;
    static constexpr bool takes_stream = requires(Alloc& a, T* p, std::size_t n, const stream& s) {
        { a.allocate(n, s) } -> std::same_as<T*>;
        a.deallocate(p, n, s);
    };

public:
    explicit erased_allocator_for(const Alloc& allocator) : allocator_(allocator) {}

    static erased_allocator* make(const void* allocator) {
        return new erased_allocator_for(*static_cast<const Alloc*>(allocator));
    }

    [[nodiscard]] bool stream_ordered() const noexcept override { return takes_stream; }

    void* allocate(std::size_t n, [[maybe_unused]] const stream* s) override {
        if constexpr (takes_stream) {
            if (s != nullptr) return allocator_.allocate(n, *s);
        }
        return allocator_.allocate(n);
    }

    void deallocate(void* data, std::size_t n, [[maybe_unused]] const stream* s) override {
        if constexpr (takes_stream) {
            if (s != nullptr) return void(allocator_.deallocate(static_cast<T*>(data), n, *s));
        }
        allocator_.deallocate(static_cast<T*>(data), n);
    }

    bool resize_in_place(void* data, std::size_t n, std::size_t new_n) override {
        [[maybe_unused]] T* const p = static_cast<T*>(data);
        if constexpr (requires { allocator_.try_expand(p, n, new_n); }) {
            if (new_n > n) return allocator_.try_expand(p, n, new_n);
        }
        if constexpr (requires { allocator_.try_shrink(p, n, new_n); }) {
            if (new_n < n) return allocator_.try_shrink(p, n, new_n);
        }
        return false;
    }

private:
    Alloc allocator_;
};

/// How an owner gets memory: from ferry directly, or from a user's allocator.
struct allocation_spec {
    allocation_params params;
    erased_allocator* (*erase)(const void*) = nullptr;
    const void* allocator = nullptr;
};

template <class T, space Space>
allocation_spec spec_for(const basic_allocator<T, Space>& allocator) noexcept {
    return {{Space, allocator.device(), sizeof(T), alignof(T)}};
}

template <class Alloc> allocation_spec spec_for(const Alloc& allocator) noexcept {
    using T = typename Alloc::value_type;
    return {{declared_space<Alloc>, current_device, sizeof(T), alignof(T)},
            &erased_allocator_for<Alloc>::make,
            __builtin_addressof(allocator)};
}

} // namespace ferry::inline FERRY_ABI::detail
