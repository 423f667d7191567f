#pragma once

#include <ferry/detail/config.hpp>

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

enum class errc : std::uint8_t {
    size_mismatch = 1, ///< The two sides of a copy differ in size or shape.
    out_of_range,      ///< An index, count, stride or device number is outside its range.
    too_large,         ///< A size in bytes is over 2^60.
    overlap,           ///< A copy would write memory that it also reads or writes.
    wrong_space,       ///< Memory is not where its type says.
    capture,           ///< The call cannot be part of a graph capture, which stays valid.
    no_device,         ///< There is no usable GPU.
    device_fault,      ///< A kernel faulted. The process cannot use the GPU again.
    misuse,            ///< The call breaks one of ferry's rules, or a setting is bad.
    backend,           ///< The driver refused, or the back end lacks the feature.
    file, ///< The system refused to open, read or write a file, or it is no regular file.
};

/// Every failure but running out of memory. The message says where, what, and how to go on.
class error : public std::runtime_error {
public:
    error(errc code, const std::string& message) : std::runtime_error(message), code_(code) {}

    [[nodiscard]] errc code() const noexcept { return code_; }

private:
    errc code_;
};

/// Thrown only after ferry has returned all its idle memory and tried again.
class out_of_memory : public std::bad_alloc {
public:
    explicit out_of_memory(const std::string& message) : message_(message) {}

    [[nodiscard]] const char* what() const noexcept override { return message_.what(); }

private:
    std::runtime_error message_; // a string whose copies cannot throw
};

} // namespace ferry::inline FERRY_ABI
