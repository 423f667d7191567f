#pragma once

#include "backend/backend.hpp"

#include <functional>

namespace ferry::inline FERRY_ABI::detail {

/// Streams made of host threads, with CUDA's ordering rules. Work really runs later.
class thread_streams : public stream_ops {
public:
    /// Who may run a piece of work: the stream's thread, or also one that is waiting for it, whose
    /// core is awake and has the data near.
    enum class runner : std::uint8_t { stream, stream_or_waiter };

    /// Queues any work, which must not throw.
    virtual void submit(stream_handle s, std::function<void()> work,
                        runner by = runner::stream) = 0;
    /// Makes every later wait fail, as after a kernel's fault.
    virtual void fault() = 0;

    /// It refers to this object. As in CUDA, a call that a capture forbids invalidates it.
    [[nodiscard]] virtual std::unique_ptr<capture_ops> make_capture() = 0;
};

/// Kernels as loops on those streams.
class loop_kernels : public kernel_ops {
public:
    explicit loop_kernels(thread_streams& streams) : streams_(streams) {}

    [[nodiscard]] form takes() const override { return form::host_loop; }
    void run_loop(const std::function<bool()>& loop, stream_handle s) override {
        streams_.submit(s, [this, loop] {
            if (!loop()) streams_.fault();
        });
    }

private:
    thread_streams& streams_;
};

std::unique_ptr<thread_streams> make_thread_streams(int devices, int (*current_device)(),
                                                    thread_group& threads);

} // namespace ferry::inline FERRY_ABI::detail
