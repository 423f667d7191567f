// The cpu back end: devices emulated on the host. Its copies are here.

#include "backend/cpu/memory.hpp"

#include <cstring>
#include <vector>

namespace ferry::detail {
namespace {

/// Like CUDA's driver, it buffers a small pageable source, and waits for a larger one.
constexpr std::size_t buffered_bytes = MiB;

class cpu_copies final : public copy_ops {
public:
    explicit cpu_copies(thread_streams& streams) : streams_(streams) {}

    status copy(copy_kind /*kind*/, typed_pointer dst, typed_pointer src, std::size_t bytes,
                stream_handle s) noexcept override {
        if (src.where == space::host && bytes <= buffered_bytes) {
            return later(s, [&] {
                return [dst, buffer = std::vector(src.address, src.address + bytes)] {
                    std::memcpy(dst.address, buffer.data(), buffer.size());
                };
            });
        }
        const status queued = copy_strided(dst.address, src.address, shape(bytes), s);
        return queued.ok() && src.where == space::host ? streams_.synchronize_stream(s) : queued;
    }

    status copy_strided(std::byte* dst, const std::byte* src, const shape& rows,
                        stream_handle s) noexcept override {
        return later(s, [&] { return [=] { copy_rows(dst, src, rows); }; });
    }

    status fill(typed_pointer dst, const shape& rows, std::span<const std::byte> pattern,
                stream_handle s) noexcept override {
        return later(s, [&] {
            return [dst, rows, kept = std::vector(pattern.begin(), pattern.end())] {
                fill_rows(dst.address, rows, kept);
            };
        });
    }

    status copy_pieces(std::span<const piece> pieces, const piece* table, std::byte* scratch,
                       stream_handle s) noexcept override {
        return later(s, [&] {
            const auto by_value = table == nullptr ? pieces : pieces.first(0);
            return [=, kept = std::vector(by_value.begin(), by_value.end()), n = pieces.size()] {
                for (const piece& p : std::span(table == nullptr ? kept.data() : table, n)) {
                    std::memcpy(p.to(scratch), p.from(scratch), p.bytes);
                }
            };
        });
    }

private:
    /// Queues the work that `prepare` returns. Preparing it may run out of memory.
    template <class Prepare> status later(stream_handle s, const Prepare& prepare) noexcept {
        return guarded("submit", [&] {
            return streams_.submit(s, prepare(), thread_streams::runner::stream);
        });
    }

    thread_streams& streams_;
};

} // namespace

backend open_cpu(const cpu_options& options, thread_group& threads) {
    auto streams = make_thread_streams(options.devices, [] { return 0; }, threads);
    auto memory = std::make_unique<cpu::memory>(options, *streams);
    auto pool = std::make_unique<cpu::pool>(options.devices, *memory, *streams);
    auto virtual_memory = std::make_unique<cpu::virtual_memory>(*memory);
    auto copies = std::make_unique<cpu_copies>(*streams);
    return {.name = "cpu",
            .device_count = options.devices,
            .native_streams = false,
            .emulated = true,
            .memory = std::move(memory),
            .streams = std::move(streams),
            .copies = std::move(copies),
            .pool = std::move(pool),
            .virtual_memory = std::move(virtual_memory)};
}

} // namespace ferry::detail
