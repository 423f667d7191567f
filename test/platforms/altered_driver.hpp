#pragma once

#include <cstddef>
#include <string_view>

/// By FERRY_TEST_DRIVER; "" is the real one.
bool driver_is(std::string_view name);

/// With two devices: how often ferry has made this call to give access to memory.
int grants_by(std::string_view call);
/// For a range that the test has registered itself. It lasts for the rest of the process.
void pretend_registered_elsewhere(const void* start, std::size_t bytes);
