#pragma once

#include "backend/backend.hpp"

#include <new>
#include <type_traits>

namespace ferry::detail {

/// Runs code that may throw inside an operation that may not.
template <class Action> status guarded(const char* call, const Action& action) noexcept {
    try {
        if constexpr (std::is_void_v<decltype(action())>) {
            action();
            return {};
        } else {
            return action();
        }
    } catch (const std::bad_alloc&) {
        return {outcome::out_of_memory, call, "out of memory"};
    } catch (...) {
        return {outcome::failed, call, "the system refused, or a thread could not start"};
    }
}

} // namespace ferry::detail
