#include "support/system_calls.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>

namespace {

std::function<int(std::string_view)> hook;
std::atomic<bool> is_armed = false;
std::atomic<std::size_t> max_bytes = ~std::size_t{0};

bool fails(std::string_view name) {
    const int error = is_armed ? hook(name) : 0;
    if (error != 0) errno = error;
    return error != 0;
}

const char* name_of_open(int flags) {
    if ((flags & O_TMPFILE) == O_TMPFILE) return "unnamed openat";
    return (flags & O_DIRECT) != 0 ? "direct openat" : "openat";
}

const char* name_of_read(int file) {
    return (fcntl(file, F_GETFL) & O_DIRECT) != 0 ? "direct pread" : "pread";
}

} // namespace

intercepted_calls::intercepted_calls(std::function<int(std::string_view)> before,
                                     std::size_t max_transfer) {
    hook = std::move(before);
    max_bytes = max_transfer;
    is_armed = true;
}

intercepted_calls::~intercepted_calls() {
    is_armed = false;
    max_bytes = ~std::size_t{0};
}

// NOLINTBEGIN(bugprone-macro-parentheses, bugprone-reserved-identifier)
#define WRAP(result, function, name, parameters, ...)                                              \
    extern "C" result __real_##function parameters;                                                \
    extern "C" result __wrap_##function parameters {                                               \
        return fails(name) ? -1 : __real_##function(__VA_ARGS__);                                  \
    }
using text = const char*;
// clang-format off
WRAP(int, openat, name_of_open(flags), (int at, text path, int flags, mode_t mode), at, path, flags, mode)
WRAP(ssize_t, pread, name_of_read(f), (int f, void* p, size_t n, off_t at), f, p, std::min(n, max_bytes.load()), at)
WRAP(ssize_t, pwrite, "pwrite", (int f, const void* p, size_t n, off_t at), f, p, std::min(n, max_bytes.load()), at)
WRAP(int, fstatat, "fstatat", (int at, text path, struct stat* out, int flags), at, path, out, flags)
WRAP(int, fallocate, "fallocate", (int f, int mode, off_t at, off_t n), f, mode, at, n)
WRAP(int, fsync, "fsync", (int f), f)
WRAP(int, faccessat, "faccessat", (int at, text path, int mode, int flags), at, path, mode, flags)
WRAP(int, fchown, "fchown", (int f, uid_t user, gid_t group), f, user, group)
WRAP(int, fchmod, "fchmod", (int f, mode_t mode), f, mode)
WRAP(int, linkat, "linkat", (int at, text from, int to_at, text to, int flags), at, from, to_at, to, flags)
WRAP(int, renameat, "renameat", (int at, text from, int to_at, text to), at, from, to_at, to)
// clang-format on
// NOLINTEND(bugprone-macro-parentheses, bugprone-reserved-identifier)
