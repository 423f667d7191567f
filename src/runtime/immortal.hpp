#pragma once

#include <ferry/detail/config.hpp>

namespace ferry::detail {

/// The one `T` of the process. It is never destroyed, since a global span may be destroyed last.
template <class T> T& immortal() {
    static T* const instance = new T;
    return *instance;
}

} // namespace ferry::detail
