#pragma once

#include "base/os.hpp"
#include "transfer/sources/dense.hpp"
#include "transfer/sources/read_policy.hpp"

#include <ferry/file.hpp>

namespace ferry::inline FERRY_ABI::detail {

/// An open file, which a `ferry::file`, its views and batches share. Every error names its path.
class file_state {
public:
    file_state(std::string_view path, file_mode mode);

    [[nodiscard]] const std::string& path() const noexcept { return path_; }
    [[nodiscard]] file_identity identity() const noexcept { return identity_; }
    [[nodiscard]] bool is_for_reading() const noexcept { return mode_ == file_mode::read; }
    [[nodiscard]] bool is_writable() const noexcept { return !is_for_reading() && !committed_; }
    [[nodiscard]] std::size_t size() const;
    /// Throws unless the file has those bytes now.
    void require_bytes(std::size_t offset, std::size_t bytes) const;

    // Several threads may call these at once.
    void read(std::size_t offset, std::span<std::byte> buffer);
    void write(std::size_t offset, std::span<const std::byte> buffer) const;
    void reserve(std::size_t offset, std::size_t bytes) const;
    void flush() const;

    /// For `file_mode::replace`. Without it the old file stays.
    void commit();

    std::atomic<std::size_t> references = 1;

private:
    template <class Action> auto attempt(std::string_view verb, const Action& action) const;
    void open();
    bool read_direct(std::size_t offset, std::span<std::byte> buffer);

    const std::string path_;
    const file_mode mode_;
    std::optional<file_replacement> replacement_;
    std::atomic<bool> committed_ = false;
    descriptor file_;
    file_identity identity_;
    read_policy policy_;
    std::once_flag direct_opened_;
    descriptor direct_;
};

/// A range of a file, as one side of a copy with `memory`. It keeps the file open.
class file_side final : public dense_side {
public:
    /// Throws unless the two have the same size, and the file may be used so.
    file_side(const file_range& part, const region& memory, bool is_source);

    void prepare() const override;

    [[nodiscard]] file_state& file() const noexcept { return *part_.file.get(); }
    [[nodiscard]] byte_range range() const noexcept {
        return {part_.offset, part_.offset + part_.bytes};
    }

private:
    void exchange_flat(std::span<std::byte> buffer, std::size_t offset) const override;

    file_range part_;
};

} // namespace ferry::inline FERRY_ABI::detail
