#include <ferry/file.hpp>

#include "api/entry.hpp"
#include "transfer/sources/file.hpp"

namespace ferry::inline FERRY_ABI {

using namespace detail;

namespace {

file_state& state_of(const file_ref& open) {
    if (open.get() == nullptr) fail(errc::misuse, "the file is not open, or has been moved from.");
    return *open.get();
}

std::size_t bytes_to_end(const file_state& open, std::size_t offset, std::size_t element_size) {
    const std::size_t size = open.size();
    if (offset > size)
        fail(errc::out_of_range, "offset ", offset, " is past the end of ", quoted{open.path()},
             ", which has ", size, " bytes.");
    if ((size - offset) % element_size != 0) {
        fail(errc::size_mismatch, quoted{open.path()}, " has ", size - offset, " bytes",
             offset != 0 ? text(" from offset ", offset) : "",
             ", which is no whole number of elements of ", element_size,
             " bytes. Check the type, or take a part with file::as<T>(byte_offset, n).");
    }
    return size - offset;
}

} // namespace

file_ref::file_ref(const file_ref& other) noexcept : state_(other.state_) {
    if (state_ != nullptr) ++state_->references;
}

file_ref::~file_ref() {
    if (state_ != nullptr && --state_->references == 0) delete state_;
}

file::file(path_ref path, file_mode mode, call_site site) {
    const call in(mode == file_mode::replace ? "save" : "file", site);
    state_ = file_ref(new file_state(path.text, mode));
}

std::string_view file::path() const noexcept {
    return state_.get() != nullptr ? state_.get()->path() : std::string_view();
}

std::size_t file::size(call_site site) const {
    const call in("file::size", site);
    return state_of(state_).size();
}

void file::flush(call_site site) const {
    const call in("file::flush", site);
    state_of(state_).flush();
}

void file::commit(call_site site) const {
    const call in("save", site);
    state_of(state_).commit();
}

file_range file::range(count byte_offset, const count* n, std::size_t element_size) const {
    const call in("file::as", byte_offset.site);
    const file_state& open = state_of(state_);
    const std::size_t offset = byte_size(byte_offset, 1);
    if (n != nullptr) {
        const std::size_t bytes = byte_size(*n, element_size);
        if (open.is_for_reading()) open.require_bytes(offset, bytes);
        return {state_, offset, bytes};
    }
    return {state_, offset, bytes_to_end(open, offset, element_size)};
}

file_range detail::open_to_load(path_ref path, std::size_t element_size, stream_ref s,
                                call_site site) {
    const entry in("load", site);
    come_after_host_functions(call_stream(s));
    const file_ref open(new file_state(path.text, file_mode::read));
    return {open, 0, bytes_to_end(*open.get(), 0, element_size)};
}

void detail::require_shape(const file_range& whole, const count* extents, int rank,
                           std::size_t element_size) {
    const call in("load", extents[0].site);
    std::size_t bytes = element_size;
    for (int axis = 0; axis < rank; ++axis) bytes = byte_size(extents[axis], bytes);
    if (bytes == whole.bytes) return;
    fail(errc::size_mismatch, "a grid of that shape has ", bytes, " bytes, but ",
         quoted{whole.file.get()->path()}, " has ", whole.bytes, '.');
}

void detail::copy(const region& memory, const file_range& part, bool reads_file, stream_ref s,
                  call_site site, const char* call_name) {
    const entry in(call_name, site, entry::transfer);
    run_dense_copy(memory, file_side(part, memory, reads_file), call_stream(s));
}

} // namespace ferry::inline FERRY_ABI
