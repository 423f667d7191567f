#pragma once

// A file in the JSON array form of Chrome's trace event format, which Perfetto opens.

#include "transfer/sources/file.hpp"

namespace ferry::inline FERRY_ABI::detail {

/// Prints as a JSON string. Each byte that is no part of valid UTF-8 becomes U+FFFD.
struct json_string {
    std::string_view value;
};
std::ostream& operator<<(std::ostream& out, json_string words);

/// Several threads may add to it. A forked child leaves it alone.
class trace_file {
public:
    /// Each "%p" in the path stands for the process's id. Throws if it cannot be written.
    explicit trace_file(std::string path);

    /// `members` are those of one event, but for "pid". Once the file is full this does nothing.
    void add(const std::string& members);
    [[nodiscard]] bool is_full() const noexcept { return full_; }
    /// Gives what to tell the user, if anything.
    std::string close();

private:
    void write();

    const int process_ = process_id();
    file_state file_;
    std::mutex mutex_;
    std::string unwritten_ = "[\n";
    std::size_t written_ = 0;
    std::atomic<bool> full_ = false;
    std::string trouble_;
};

} // namespace ferry::inline FERRY_ABI::detail
