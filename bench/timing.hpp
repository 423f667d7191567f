#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <random>
#include <span>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

inline constexpr std::size_t KiB = 1024;
inline constexpr std::size_t MiB = 1024 * KiB;
inline constexpr std::size_t GiB = 1024 * MiB;

using action = std::function<void()>;
using bytes = std::vector<std::byte>;

/// Median seconds for one run of each side.
struct timing {
    double ferry;
    double baseline;

    [[nodiscard]] double ratio() const { return baseline / ferry; }
};

/// Warms both sides up, then times them in alternating rounds for about `seconds`, and gives the
/// round with the median ratio. `between` runs untimed after each run of either.
timing compare(
    const action& ferry, const action& baseline, double seconds = 0.4,
    const action& between = [] {});

/// The same for work with rare long stalls, which a median would hide: the mean of all runs.
timing compare_means(const action& ferry, const action& baseline, double seconds,
                     const action& between);

double median_seconds(const action& work, std::size_t runs);

/// Takes results for the table or the JSON list. A ratio above 1 means that ferry is faster.
class results {
public:
    explicit results(bool as_json) : as_json_(as_json) {}

    void begin_row(std::string name) { row_ = std::move(name); }
    /// As GB/s.
    void rate(const std::string& name, timing t, std::size_t moved_bytes);
    /// As the time of one of the `operations` that each run makes.
    void time(const std::string& name, timing t, std::size_t operations = 1);
    /// Of two figures of which the smaller is better.
    void figure(const std::string& name, timing t, const char* unit) {
        add(name, t.ferry, t.baseline, unit, t);
    }
    void finish() const;

private:
    void add(const std::string& name, double ferry, double baseline, const char* unit, timing t);

    bool as_json_;
    std::string row_;
    std::size_t count_ = 0;
};

void expect(bool right, const std::string& what);
/// Never zero, so that a byte left unwritten shows.
bytes noise(std::size_t size);
std::string size_text(std::size_t size);
