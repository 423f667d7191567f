#pragma once

#include "runtime/observer.hpp"

namespace ferry::inline FERRY_ABI::detail {

// FERRY_CHECK is these four.
std::unique_ptr<observer> make_race_checker();
std::unique_ptr<observer> make_contents_checker();
std::unique_ptr<observer> make_lifetime_checker();
std::unique_ptr<observer> make_launch_checker();
// FERRY_SYNC, FERRY_PROFILE and FERRY_TRACE.
std::unique_ptr<observer> make_synchronizer();
std::unique_ptr<observer> make_profiler();
std::unique_ptr<observer> make_tracer(const std::string& path);

} // namespace ferry::inline FERRY_ABI::detail
