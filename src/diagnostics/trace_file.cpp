#include "diagnostics/trace_file.hpp"

#include <iomanip>

namespace ferry::inline FERRY_ABI::detail {
namespace {

/// The bytes of the character that begins the text, by RFC 3629; 0 if it is not valid.
std::size_t utf8_length(std::string_view rest) noexcept {
    const auto byte = [&](std::size_t i) {
        return i < rest.size() ? static_cast<unsigned char>(rest[i]) : 0;
    };
    const int first = byte(0);
    if (first < 0x80) return 1;
    if (first < 0xc2 || first > 0xf4) return 0;
    const int least = first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
    const int most = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;
    const std::size_t length = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    for (std::size_t i = 2; i < length; ++i) {
        if (byte(i) >> 6 != 2) return 0;
    }
    return byte(1) >= least && byte(1) <= most ? length : 0;
}

std::string with_process_id(std::string path) {
    for (std::size_t at = 0; (at = path.find("%p", at)) != std::string::npos;)
        path.replace(at, 2, std::to_string(process_id()));
    return path;
}

} // namespace

std::ostream& operator<<(std::ostream& out, json_string words) {
    out << '"';
    for (std::string_view rest = words.value.substr(0, threshold::max_traced_text);
         !rest.empty();) {
        const std::size_t length = utf8_length(rest);
        const int first = static_cast<unsigned char>(rest.front());
        if (length == 0 || first < 0x20 || first == '"' || first == '\\') {
            out << text("\\u", std::hex, std::setfill('0'), std::setw(4),
                        length == 0 ? 0xfffd : first);
        } else {
            out << rest.substr(0, length);
        }
        rest.remove_prefix(std::max<std::size_t>(length, 1));
    }
    return out << '"';
}

trace_file::trace_file(std::string path)
    : file_(with_process_id(std::move(path)), file_mode::create) {
    unwritten_ +=
        text(R"({"ph":"M","name":"process_name","args":{"name":"ferry"},"pid":)", process_, '}');
    file_.write(0, std::as_bytes(std::span(unwritten_)));
}

void trace_file::add(const std::string& members) {
    if (process_id() != process_) return;
    const std::scoped_lock held(mutex_);
    if (full_) return;
    unwritten_ += ",\n{" + members + ",\"pid\":" + std::to_string(process_) + '}';
    if (unwritten_.size() >= threshold::trace_buffer_bytes) write();
    if (full_ || written_ + 2 * threshold::trace_buffer_bytes < threshold::max_trace_bytes) return;
    full_ = true;
    trouble_ = text("ferry: the trace reached ", in_bytes{threshold::max_trace_bytes}, ", so ",
                    quoted{file_.path()}, " has only the start of the run.\n");
}

/// A full disk ends the trace, and not the program.
void trace_file::write() {
    try {
        file_.write(written_, std::as_bytes(std::span(unwritten_)));
        written_ += unwritten_.size();
    } catch (const error& refused) {
        full_ = true;
        trouble_ = text("ferry: the trace is not whole. ", refused.what(), '\n');
    }
    unwritten_.clear();
}

std::string trace_file::close() {
    if (process_id() != process_) return {};
    const std::scoped_lock held(mutex_);
    full_ = true;
    unwritten_ += "\n]\n";
    write();
    return trouble_;
}

} // namespace ferry::inline FERRY_ABI::detail
