// The failing halves of the checks that the headers make inline.

#include "streams/host_functions.hpp"

#include <ferry/memory.hpp>

#include <cstdio>
#include <cstdlib>

namespace ferry::inline FERRY_ABI::detail {
namespace {

template <class... Parts>
[[noreturn]] void throw_at(call_site site, errc code, const Parts&... parts) {
    throw error(code, text(site, ": ", parts...));
}

[[noreturn]] void abort_at(call_site site, const std::string& message) noexcept {
    (void)std::fputs(text(site, ": ", message, '\n').c_str(), stderr);
    std::abort();
}

std::string outside(count index, std::size_t size, std::string_view label) {
    return text("index ", index, " is outside ", label.empty() ? "" : text(quoted{label}, ", "),
                "[0, ", size, ").");
}

} // namespace

void throw_bad_index(std::size_t index, bool negative, const char* file, int line, std::size_t size,
                     std::string_view label) {
    const count given = negative ? count(static_cast<std::ptrdiff_t>(index)) : count(index);
    throw_at({{}, file, line}, errc::out_of_range, outside(given, size, label));
}

void throw_bad_part(count offset, count length, std::size_t size) {
    throw_at(length.site, errc::out_of_range, "a part of ", length, " elements from offset ",
             offset, " does not fit in ", size, '.');
}

void throw_bad_interval(int axis, count first, count last, std::size_t extent) {
    throw_at(first.site, errc::out_of_range, "slice: interval [", first, ", ", last,
             ") does not fit axis ", axis, ", whose extent is ", extent, '.');
}

void check_reinterpretation(const void* data, std::size_t bytes, std::size_t element_size,
                            std::size_t alignment, call_site site) {
    if (bytes % element_size != 0) {
        throw_at(site, errc::size_mismatch, "view_as: ", bytes,
                 " bytes are no whole number of elements of ", element_size,
                 " bytes. Take a part with first(n).");
    }
    if (bytes != 0 && bits_of(data) % alignment != 0) {
        throw_at(site, errc::misuse, "view_as: the type must be aligned to ", alignment,
                 " bytes, but the memory begins ", bits_of(data) % alignment,
                 " past such a boundary.");
    }
}

void throw_misuse(const char* why, call_site site) { throw_at(site, errc::misuse, why); }

void throw_unsupported(const char* why, call_site site) { throw_at(site, errc::backend, why); }

void abort_on_index(count index, std::size_t size) noexcept {
    abort_at(index.site, outside(index, size, {}));
}

void abort_unless_host_plays_device(call_site site) noexcept {
    if (in_host_function() && driver_in_use() &&
        driver().kernels->takes() == kernel_ops::form::host_loop)
        return;
    abort_at(site,
             "the host indexed a device view. Pass it to a kernel, or use read(i) or to_vector().");
}

} // namespace ferry::inline FERRY_ABI::detail
