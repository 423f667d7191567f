#pragma once

#include <ferry/memory.hpp>

namespace ferry::inline FERRY_ABI::detail {

class file_state;
struct save_fn;

enum class file_mode : std::uint8_t { read, create, replace };

/// A share in an open file.
class file_ref {
public:
    file_ref() noexcept = default;
    explicit file_ref(file_state* adopted) noexcept : state_(adopted) {}
    file_ref(const file_ref& other) noexcept;
    file_ref(file_ref&& other) noexcept : state_(std::exchange(other.state_, nullptr)) {}
    file_ref& operator=(file_ref other) noexcept {
        std::swap(state_, other.state_);
        return *this;
    }
    ~file_ref();

    [[nodiscard]] file_state* get() const noexcept { return state_; }

private:
    file_state* state_ = nullptr;
};

struct file_range {
    file_ref file;
    std::size_t offset = 0;
    std::size_t bytes = 0;
};

/// A string of any kind, or a std::filesystem::path, whose header is slow under nvcc.
struct path_ref {
    path_ref(const char* path) noexcept : text(path != nullptr ? path : "") {}
    template <std::convertible_to<std::string_view> String>
        requires std::is_class_v<String>
    path_ref(const String& path) noexcept : text(path) {}
    template <class Path>
        requires requires(const Path& p) {
            { p.native() } -> std::same_as<const std::string&>;
        }
    path_ref(const Path& path) noexcept : text(path.native()) {}

    std::string_view text;
};

void copy(const region& memory, const file_range& part, bool reads_file, stream_ref s,
          call_site site, const char* call_name = "copy");
/// Opens a file in the stream's order.
file_range open_to_load(path_ref path, std::size_t element_size, stream_ref s, call_site site);
/// Throws unless a dense grid with those extents has just the range's bytes.
void require_shape(const file_range& whole, const count* extents, int rank,
                   std::size_t element_size);

} // namespace ferry::inline FERRY_ABI::detail

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// Elements in a file: an operand for `copy` and `batch::add`. It keeps the file open.
template <element T> class file_view {
public:
    using value_type = std::remove_const_t<T>;
    using names_a_file = void;

    file_view() = default;

    [[nodiscard]] std::size_t size() const noexcept { return range_.bytes / sizeof(T); }
    [[nodiscard]] std::size_t size_bytes() const noexcept { return range_.bytes; }
    [[nodiscard]] bool empty() const noexcept { return range_.bytes == 0; }

private:
    friend class file;
    friend struct detail::access;

    explicit file_view(detail::file_range range) noexcept : range_(std::move(range)) {}
    [[nodiscard]] const detail::file_range& store() const noexcept { return range_; }

    detail::file_range range_;
};

/// An open regular file, as raw bytes in the host's byte order. Threads may share it.
class file {
public:
    using names_a_file = void;

    file() noexcept = default;
    /// Opens it for reading.
    explicit file(detail::path_ref path, call_site site = {})
        : file(path, detail::file_mode::read, site) {}
    /// Makes it, or empties it at once, for writing and reading. `save` spares the old one until
    /// the new one is whole.
    [[nodiscard]] static file create(detail::path_ref path, call_site site = {}) {
        return {path, detail::file_mode::create, site};
    }
    file(file&&) noexcept = default;
    file& operator=(file&&) noexcept = default;
    ~file() = default;

    [[nodiscard]] std::string_view path() const noexcept;
    /// In bytes, as it is now.
    [[nodiscard]] std::size_t size(call_site site = {}) const;
    /// Blocks until what has been written is on the disk.
    void flush(call_site site = {}) const;

    /// `n` elements from any byte. In a file for writing they may lie past the end.
    template <element T>
    [[nodiscard]] file_view<T> as(detail::count byte_offset, detail::count n) const {
        return file_view<T>(range(byte_offset, &n, sizeof(T)));
    }
    /// The elements from there to the end.
    template <element T> [[nodiscard]] file_view<T> as(detail::count byte_offset) const {
        return file_view<T>(range(byte_offset, nullptr, sizeof(T)));
    }
    template <element T> [[nodiscard]] file_view<T> as(call_site site = {}) const {
        return as<T>(detail::count(0, site));
    }

private:
    friend struct detail::save_fn;

    file(detail::path_ref path, detail::file_mode mode, call_site site);
    explicit file(detail::file_ref open) noexcept : state_(std::move(open)) {}
    [[nodiscard]] detail::file_range range(detail::count byte_offset, const detail::count* n,
                                           std::size_t element_size) const;
    void commit(call_site site) const;

    detail::file_ref state_;
};

} // namespace ferry::inline FERRY_ABI

namespace ferry::inline FERRY_ABI::detail {

template <class Type> inline constexpr bool is_file_view = false;
template <class T> inline constexpr bool is_file_view<file_view<T>> = true;

template <class Type>
concept in_file = is_file_view<std::remove_cvref_t<Type>>;

/// Calls `use(memory, range, reads_file)` for a copy in which one side is in a file.
template <class Dst, class Src, class Use>
void with_file_operands(Dst&& dst, Src&& src, const Use& use) {
    using file_type = std::remove_cvref_t<std::conditional_t<in_file<Src>, Src, Dst>>;
    using other = std::conditional_t<in_file<Src>, Dst, Src>;
    if constexpr (in_file<other>) {
        static_assert(never<Dst>, "ferry::copy: one side must be memory, and not a second file");
    } else if constexpr (!memory<other> || (in_file<Src> && !destination<other>)) {
        explain_refusal<other>();
    } else if constexpr (!std::same_as<typename file_type::value_type, value_t<other>>) {
        static_assert(never<Dst>, "ferry::copy: element types differ; give as<T> the memory's "
                                  "element, or use as_bytes");
    } else if constexpr (in_file<Src>) {
        use(detail::region_of(dst), access::store(src), true);
    } else {
        use(detail::region_of(src), access::store(dst), false);
    }
}

} // namespace ferry::inline FERRY_ABI::detail
