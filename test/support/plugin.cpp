// Uses each kind of memory and thread that ferry keeps, for the test that unloads it.

#include <ferry/ferry.hpp>

#include <vector>

namespace {
ferry::device_span<int>
    global; // made before ferry's first use, and so destroyed after its handlers
} // namespace

extern "C" [[gnu::visibility("default")]] bool use_ferry() {
    const ferry::stream s;
    std::vector<int> values(std::size_t{8} << 20, 1);
    global = ferry::to_device(values, s);
    ferry::pinned_span<int> pinned(values.size(), s);
    ferry::fill(ferry::as_grid(global, {1000}, {2}), 2, s);
    ferry::copy(pinned, global, s);
    s.enqueue([dropped = global.clone(s)] {});
    ferry::copy(values, global, s);
    s.synchronize();
    return pinned[0] == 2 && values[1] == 1;
}
