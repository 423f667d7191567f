#include "runtime/journal.hpp"

#include "runtime/driver.hpp"

#include <vector>

namespace ferry::detail {
namespace {

struct readers {
    std::vector<std::function<void(const record&)>> all;
};

} // namespace

void journal::subscribe(std::function<void(const record&)> reader) {
    immortal<readers>().all.push_back(std::move(reader));
    open_ = true;
}

void journal::publish(const record& entry) {
    if (driver_lost_to_fork()) return; // a reader's lock may have been held at the fork
    for (const auto& reader : immortal<readers>().all) reader(entry);
}

} // namespace ferry::detail
