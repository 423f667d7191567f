// Device memory in two processes.

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>

#include "../../examples/apps/two_processes/socket.hpp"

#include "support/prelude.hpp"

TEST_SUITE_BEGIN("sharing" * doctest::skip(!has_extensions()));

namespace {

using shareable = ferry::shareable_span<int>;
constexpr std::size_t n = 1'000'003;

/// A new process of this test inherits the second end.
struct connection {
    connection() { REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()) == 0); }
    connection(connection&&) = delete;
    ~connection() { close(ends[0]), close(ends[1]); }

    [[nodiscard]] std::vector<std::string> environment() const {
        return {"FERRY_TEST_SOCKET=" + std::to_string(ends[1])};
    }
    static int inherited() { return static_cast<int>(setting("FERRY_TEST_SOCKET", 0)); }

    std::array<int, 2> ends{};
};

void send(int socket, const ferry::shared_handle& handle) {
    send_message(socket, {handle.descriptor(), handle.bytes(), handle.element_size()});
}

ferry::shared_handle receive(int socket) {
    const message got = receive_message(socket);
    return {got.descriptor, got.bytes, got.element_size};
}

} // namespace

TEST_CASE("the memory outlives the process that made it, even if that is killed") {
    const connection pair;
    const auto child = rerun(pair.environment());
    if (!child) {
        const ferry::stream s;
        shareable made(n, s);
        ferry::copy(made, counting(n), s);
        send(connection::inherited(), ferry::share(made));
        return void(std::raise(SIGKILL));
    }
    REQUIRE(child->status == 128 + SIGKILL);
    CHECK(contents(ferry::open_shared<int>(receive(pair.ends[0]))) == counting(n));
}

TEST_CASE("what another process wrote stays when it is killed") {
    if (connection::inherited() != 0) {
        shareable opened = ferry::open_shared<int>(receive(connection::inherited()));
        const ferry::device_view<int> view = opened.view();
        add_tracked(view, 1, {});
        (void)std::raise(SIGKILL);
    }
    const connection pair;
    const shareable mine(n, 41);
    send(pair.ends[0], ferry::share(mine));
    REQUIRE(rerun(pair.environment()).value_or(rerun_result{}).status == 128 + SIGKILL);
    CHECK(all_equal(contents(mine), 42));
}

TEST_CASE("share waits for the span's work, and only the maker counts the memory") {
    const std::size_t before = in_use(ferry::space::device);
    const ferry::stream s = free_stream();
    shareable made(n, 1, s);
    hold held(s);
    launch_add(made.on(s), 1, s);
    held.release_soon();
    const ferry::shared_handle handle = ferry::share(made);
    CHECK(s.done());
    shareable opened = ferry::open_shared<int>(handle);
    CHECK(in_use(ferry::space::device) == before + made.size_bytes());
    made.reset();
    CHECK(in_use(ferry::space::device) == before);
    CHECK(ferry::open_shared<int>(ferry::share(opened)).read(n - 1) == 2);
    opened.resize(2 * n, 5);
    CHECK(opened.read(0) + opened.read(n) == 7);
}

TEST_CASE("a closed or foreign descriptor, or a wrong size, is refused") {
    shareable made(n);
    const ferry::shared_handle handle = ferry::share(made);
    const auto with = [&](int descriptor, std::size_t bytes) {
        return ferry::open_shared<int>({descriptor, bytes, sizeof(int)});
    };
    const int closed = dup(0);
    close(closed);
    CHECK_REFUSED(misuse, "is not open", with(closed, 4));
    CHECK_REFUSED(misuse, "descriptor is not one that share() gave",
                  with(open("/proc/self/exe", O_RDONLY), 4));
    CHECK_REFUSED(misuse, "descriptor is not one that share() gave",
                  with(open("/dev/null", O_RDONLY), 4));
    CHECK_REFUSED(misuse, "iB is not one that share() gave",
                  with(dup(handle.descriptor()), 64 * MiB));
    CHECK_REFUSED(size_mismatch, "no span", with(dup(handle.descriptor()), 7));
    CHECK_REFUSED(size_mismatch, "have 4 bytes, but this type has 8",
                  ferry::open_shared<double>(handle));
    CHECK_REFUSED(misuse, "is empty", ferry::open_shared<int>({}));
    CHECK_REFUSED(misuse, "is empty", ferry::share(shareable()));
    made.resize(1);
    CHECK_REFUSED(misuse, "shrink_to_fit", ferry::share(made));
}

TEST_CASE("a shareable span is not unmapped under work that ferry never saw") {
    const ferry::stream s = free_stream();
    shareable x(100);
    hold held(s);
    launch_add(x.view(), 1, s);
    held.release_soon();
    x.reset();
    CHECK(held.released());
}
