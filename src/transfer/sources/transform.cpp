#include "transfer/sources/dense.hpp"
#include "transfer/sources/sources.hpp"

namespace ferry::inline FERRY_ABI::detail {
namespace {

class function_side final : public dense_side {
public:
    function_side(const element_loop& loop, std::size_t element_size)
        : dense_side({.is_source = loop.is_source,
                      .unit = element_size,
                      .effort = ceil_div(loop.element_size, element_size),
                      .concurrent = loop.concurrent}),
          loop_(loop) {}

private:
    void exchange_flat(std::span<std::byte> buffer, std::size_t offset) const override {
        loop_.run(loop_.state, offset / is.unit, buffer.size() / is.unit, buffer.data());
    }

    const element_loop& loop_;
};

} // namespace

void run_transform(const region& memory, const element_loop& loop, stream_state* stream) {
    if (const std::size_t n = elements_in(memory); n != loop.size) {
        fail(errc::size_mismatch, "sizes differ: the destination holds ",
             loop.is_source ? n : loop.size, " elements, the source ",
             loop.is_source ? loop.size : n, '.');
    }
    const function_side side(loop, memory.element_size);
    if (loop.memory == nullptr) return run_dense_copy(memory, side, stream);
    const std::string_view role = role_of(!loop.is_source);
    run_dense_copy(memory, side, stream, {{*loop.memory, role, !loop.is_source, true}});
}

} // namespace ferry::inline FERRY_ABI::detail
