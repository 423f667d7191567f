// No public call counts these, so this file steps between ferry and its back end.

#include "runtime/platform.hpp"

namespace {

using namespace ferry::detail;

struct counting_pool final : pool_ops {
    std::unique_ptr<pool_ops> real = std::move(driver().pool);
    std::atomic<std::size_t> calls = 0;

    void* allocate_async(stream_handle s, std::size_t bytes, unsigned pool) override {
        return ++calls, real->allocate_async(s, bytes, pool);
    }
    void free_async(stream_handle s, void* address) override {
        ++calls, real->free_async(s, address);
    }
    std::size_t pool_reserved(int device) override { return real->pool_reserved(device); }
    void pool_trim(int device) override { real->pool_trim(device); }
};

} // namespace

std::size_t pool_calls() {
    static const counting_pool* const counter = [] {
        auto made = std::make_unique<counting_pool>();
        return static_cast<counting_pool*>((driver().pool = std::move(made)).get());
    }();
    return counter->calls;
}
