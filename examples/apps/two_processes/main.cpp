// One process loads a table onto the GPU, shares it, and is killed. The other goes on using it,
// with no copy.

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <ranges>

#include "socket.hpp"

import ferry;

namespace {

constexpr int n = 1'000'000;

void produce(int socket) {
    ferry::shareable_span<int> table(n, ferry::no_init);
    ferry::transform(table, std::views::iota(0, n), [](int i) { return 2 * i; });
    const ferry::shared_handle handle = ferry::share(table);
    send_message(socket, {handle.descriptor(), handle.bytes(), handle.element_size()});
    (void)std::raise(SIGKILL);
}

bool consume(int socket, pid_t producer) {
    const message got = receive_message(socket); // which is also the order between the two
    const auto table = ferry::open_shared<int>({got.descriptor, got.bytes, got.element_size});
    waitpid(producer, nullptr, 0);
    return table.size() == n && table.read(n - 1) == 2 * (n - 1);
}

} // namespace

int main() try {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()) != 0) return 1;
    const pid_t producer = fork(); // before CUDA starts, which a child cannot inherit
    if (producer < 0) return 1;
    close(ends[producer == 0 ? 0 : 1]);
    if (!ferry::gpu_available()) ferry::use_backend("cpu");
    if (producer == 0) produce(ends[1]);

    const bool right = consume(ends[0], producer);
    std::puts(right ? "The producer is dead, and its table is intact." : "WRONG RESULT");
    return right ? 0 : 1;
} catch (const std::exception& e) {
    std::puts(e.what());
    return 1;
}
