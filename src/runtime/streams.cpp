#include "runtime/streams.hpp"

#include "runtime/driver.hpp"

#include <unordered_map>

namespace ferry::detail {
namespace {

using origin = timeline::origin;

struct default_line {
    explicit default_line(int device)
        : line(std::make_shared<timeline>(stream_handle{nullptr, device}, origin::standard,
                                          false)) {}
    std::shared_ptr<timeline> line;
};

struct private_line {
    explicit private_line(int device)
        : line(create_stream({.device = device, .non_blocking = true})) {}
    std::shared_ptr<timeline> line;
};

/// Keyed by the driver's id, because the values of handles are reused. A capturing stream shows no
/// id.
class raw_lines {
public:
    std::shared_ptr<timeline> find(std::uint64_t id) {
        const std::scoped_lock held(mutex_);
        const auto found = lines_.find(id);
        return found != lines_.end() ? found->second : nullptr;
    }

    std::shared_ptr<timeline> add(const stream_ops::identity& who) {
        const std::scoped_lock held(mutex_);
        if (lines_.size() >= next_sweep_) {
            std::erase_if(lines_, [](const auto& entry) { return entry.second.use_count() == 1; });
            next_sweep_ = 2 * lines_.size() + first_sweep;
        }
        std::shared_ptr<timeline>& line = lines_[who.id];
        if (!line)
            line = std::make_shared<timeline>(who.handle, origin::raw_uncaptured, who.non_blocking);
        return line;
    }

private:
    static constexpr std::size_t first_sweep = 32;

    spin_lock mutex_;
    std::unordered_map<std::uint64_t, std::shared_ptr<timeline>> lines_;
    std::size_t next_sweep_ = first_sweep;
};

stream_ops::identity identify(void* native) {
    stream_ops::identity who;
    if (native == nullptr) {
        who.handle.device = resolve_device(current_device);
    } else {
        require_native_streams("Pass a ferry::stream.");
        check(driver().streams->identify(native, who));
        resolve_device(who.handle.device);
    }
    return who;
}

} // namespace

void require_native_streams(std::string_view remedy) {
    if (driver().native_streams) return;
    fail(errc::backend, "the ", driver().name, " back end has no native streams. ", remedy);
}

std::shared_ptr<timeline> create_stream(stream_options options) {
    options.device = resolve_device(options.device);
    stream_handle made{nullptr, options.device};
    check(driver().streams->create_stream(options, made.native));
    return std::make_shared<timeline>(made, origin::owned, options.non_blocking);
}

std::shared_ptr<timeline> borrow_stream(void* native) {
    const stream_ops::identity who = identify(native);
    if (who.per_thread) {
        fail(errc::misuse,
             "the per-thread handle names a different stream on each thread, so a "
             "span cannot keep it. Pass it to copy or fill, or make a ferry::stream.");
    }
    return std::make_shared<timeline>(who.handle, origin::borrowed, who.non_blocking);
}

std::shared_ptr<timeline> raw_stream(void* native) {
    if (const std::uint64_t id = native != nullptr ? driver().streams->id_of(native) : 0; id != 0) {
        if (auto known = immortal<raw_lines>().find(id)) return known;
    }
    const stream_ops::identity who = identify(native);
    if (who.handle.native == nullptr) return per_device<default_line>(who.handle.device).line;
    if (who.id == 0) return std::make_shared<timeline>(who.handle, origin::raw, who.non_blocking);
    return immortal<raw_lines>().add(who);
}

timeline& default_stream(int device) { return *per_device<default_line>(device).line; }
timeline& private_stream(int device) { return *per_device<private_line>(device).line; }

} // namespace ferry::detail
