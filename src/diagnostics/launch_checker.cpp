// A refused `<<<>>>` does nothing, and says so only to cudaGetLastError.

#include "diagnostics/diagnostics.hpp"
#include "streams/host_functions.hpp"

#include <cstdio>

namespace ferry::inline FERRY_ABI::detail {
namespace {

/// The runtime keeps an error for each thread. These are this thread's last `on`, and whether the
/// error that it holds now has been seen.
constinit thread_local call_site last_declared = call_site::unknown();
constinit thread_local bool seen = false;

/// The error is the user's to read, so it stays, and the user's call goes on.
void look() {
    if (!driver_in_use() || in_host_function()) return;
    const std::string error = driver().kernels->unread_error();
    if (std::exchange(seen, !error.empty()) || error.empty() || last_declared.file == nullptr)
        return;
    (void)std::fputs(text(last_declared, ": on: CUDA has since refused a call (", error,
                          "), and nothing has read that with cudaGetLastError. If it was a launch, "
                          "the kernel did not run: check its sizes, or use ferry::launch.\n")
                         .c_str(),
                     stderr);
}

class launch_checker final : public observer {
    void call_began() override {
        if (last_declared.file != nullptr) look();
    }
    void declaring(const operand& /*used*/, const shape& /*rows*/, bool /*writes*/,
                   stream_state& /*stream*/) override {
        look();
        last_declared = call::current()->site;
    }
    void exiting() override { call_began(); }
};

} // namespace

std::unique_ptr<observer> make_launch_checker() { return std::make_unique<launch_checker>(); }

} // namespace ferry::inline FERRY_ABI::detail
