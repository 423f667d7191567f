#pragma once

#include <ferry/allocator.hpp>

FERRY_EXPORT namespace ferry::detail {

/// A user's allocator with its type erased. A block keeps one, since it may outlive its owner.
class source {
public:
    source() = default;
    source(const source&) = delete;
    source& operator=(const source&) = delete;
    virtual ~source() = default;

    /// Whether it takes a stream. Only then is `s` below ever anything but null.
    [[nodiscard]] virtual bool stream_ordered() const noexcept = 0;
    virtual void* allocate(std::size_t n, const stream* s) = 0;
    virtual void deallocate(void* data, std::size_t n, const stream* s) = 0;
    virtual bool resize_in_place(void* data, std::size_t n, std::size_t new_n) = 0;
};

template <class A> class source_for final : public source {
    using T = typename A::value_type;
    static constexpr bool takes_stream = requires(A& a, T* p, std::size_t n, const stream& s) {
        { a.allocate(n, s) } -> std::same_as<T*>;
        a.deallocate(p, n, s);
    };

public:
    explicit source_for(const A& allocator) : allocator_(allocator) {}

    static source* make(const void* allocator) {
        return new source_for(*static_cast<const A*>(allocator));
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
    A allocator_;
};

/// How an owner gets memory: from ferry directly, or from a user's allocator.
struct recipe {
    placement place;
    source* (*make_source)(const void*) = nullptr;
    const void* allocator = nullptr;
};

template <class T, space S> recipe recipe_for(const basic_allocator<T, S>& allocator) noexcept {
    return {{S, allocator.device(), sizeof(T), alignof(T)}};
}

template <class A> recipe recipe_for(const A& allocator) noexcept {
    using T = typename A::value_type;
    return {{declared_space<A>, current_device, sizeof(T), alignof(T)},
            &source_for<A>::make,
            __builtin_addressof(allocator)};
}

} // namespace ferry::detail
