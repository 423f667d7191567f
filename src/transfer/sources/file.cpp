#include "transfer/sources/file.hpp"

#include "base/page_buffer.hpp"

#include <cstring>

namespace ferry::inline FERRY_ABI::detail {
namespace {

void require_regular(const std::string& path, file_kind kind) {
    if (kind == file_kind::regular) return;
    fail(errc::file, quoted{path}, " is ",
         kind == file_kind::directory ? "a directory"
         : kind == file_kind::pipe    ? "a pipe"
                                      : "a device or a socket",
         ", and not a regular file.",
         kind == file_kind::directory ? "" : " Use a vector and your own reads or writes.");
}

} // namespace

template <class Action>
auto file_state::attempt(std::string_view verb, const Action& action) const try {
    return action();
} catch (const std::system_error& refused) {
    fail(errc::file, "cannot ", verb, ' ', quoted{path_}, ": ", refused.code().message(), '.');
}

file_state::file_state(std::string_view path, file_mode mode) : path_(path), mode_(mode) {
    if (path.find('\0') != std::string_view::npos)
        fail(errc::file, "the path ", quoted{path}, " holds a null character.");
    attempt(mode == file_mode::read ? "open" : "create", [&] { open(); });
}

void file_state::open() {
    // Merely opening a pipe or a device can block, or disturb whoever uses it.
    if (const auto existing = status_of(path_)) require_regular(path_, existing->kind);
    file_ = mode_ == file_mode::replace ? replacement_.emplace(path_).open()
                                        : open_file(path_, mode_ == file_mode::create);
    const file_status opened = status_of(file_);
    require_regular(path_, opened.kind);
    identity_ = opened.identity;
    if (std::byte probe{};
        opened.size == 0 && read_at(file_, 0, {&probe, 1}, 1) != 0 && size() == 0)
        fail(errc::file, quoted{path_}, " does not know its own size. Read it into a vector.");
}

std::size_t file_state::size() const {
    return attempt("find the size of", [&] { return status_of(file_).size; });
}

void file_state::require_bytes(std::size_t offset, std::size_t bytes) const {
    const std::size_t now = size();
    if (offset <= now && bytes <= now - offset) return;
    fail(errc::out_of_range, bytes, " bytes from offset ", offset, " run past the end of ",
         quoted{path_}, ", which has ", now, '.');
}

/// A direct read takes whole aligned blocks. A disk is slow enough to hide the copy out of them.
bool file_state::read_direct(std::size_t offset, std::span<std::byte> buffer) {
    const std::size_t lead = offset % page_buffer::alignment;
    const std::size_t needed = lead + buffer.size();
    const std::size_t bytes = round_up(needed, page_buffer::alignment);
    std::call_once(direct_opened_, [&] { succeeds([&] { direct_ = reopen_direct(file_); }); });
    const page_buffer blocks(bytes);
    std::size_t got = 0;
    succeeds([&] { got = read_at(direct_, offset - lead, {blocks.data(), bytes}, needed); });
    if (got < needed) return policy_.keep_buffered(), false; // which also finds the true error
    std::memcpy(buffer.data(), blocks.data() + lead, buffer.size());
    return true;
}

void file_state::read(std::size_t offset, std::span<std::byte> buffer) {
    const auto start = std::chrono::steady_clock::now();
    const bool direct = policy_.wants_direct(buffer.size()) && read_direct(offset, buffer);
    const auto buffered = [&] { return read_at(file_, offset, buffer, buffer.size()); };
    if (!direct && attempt("read", buffered) != buffer.size())
        fail(errc::file, quoted{path_}, " shrank to ", size(), " bytes while it was being read.");
    policy_.note(direct, buffer.size(), std::chrono::steady_clock::now() - start);
}

void file_state::write(std::size_t offset, std::span<const std::byte> buffer) const {
    attempt("write", [&] { write_at(file_, offset, buffer); });
}

void file_state::reserve(std::size_t offset, std::size_t bytes) const {
    attempt("make room in", [&] { reserve_space(file_, offset, bytes); });
}

void file_state::flush() const {
    attempt("flush", [&] { flush_file(file_); });
}

void file_state::commit() {
    Expects(replacement_);
    committed_ = true;
    flush();
    attempt("replace", [&] { replacement_->commit(file_); });
}

/// Linux lets one thread at a time write a file's cached pages.
file_side::file_side(const file_range& part, const region& memory, bool is_source)
    : dense_side(
          {.is_source = is_source,
           .min_part_bytes = is_source ? threshold::file_read_bytes : threshold::max_chunk_bytes,
           .concurrent = is_source,
           .route = "file"}),
      part_(part) {
    if (part.file.get() == nullptr) fail(errc::misuse, "the file view is empty. Use file::as.");
    if (const std::size_t n = elements_in(memory); n * memory.element_size != part.bytes) {
        fail(errc::size_mismatch, "sizes differ: the memory holds ", n,
             " elements, and the view of ", quoted{file().path()}, ' ',
             part.bytes / memory.element_size, ". Give the count in as<T>(byte_offset, n).");
    }
    if (!is_source && file().is_for_reading()) {
        fail(errc::misuse, quoted{file().path()},
             " is open for reading. To write a file, use file::create or save.");
    }
}

void file_side::prepare() const {
    if (is.is_source) return file().require_bytes(part_.offset, part_.bytes);
    if (!file().is_writable())
        fail(errc::misuse, "the save of ", quoted{file().path()},
             " has ended. Write only within its function.");
    if (part_.bytes >= threshold::reserved_write_bytes) file().reserve(part_.offset, part_.bytes);
}

void file_side::exchange_flat(std::span<std::byte> buffer, std::size_t offset) const {
    is.is_source ? file().read(part_.offset + offset, buffer)
                 : file().write(part_.offset + offset, buffer);
}

} // namespace ferry::inline FERRY_ABI::detail
