// No CUDA compiler can import a module, so .cu files include the headers that this module wraps.
// `extern "C++"` keeps their names out of the module's ownership: both sides see the same types.
module;

#define FERRY_EXPORT export
#include <ferry/detail/config.hpp>

export module ferry;

#ifdef __clang__
#pragma clang diagnostic ignored "-Winclude-angled-in-module-purview"
#endif

extern "C++" {
#include <ferry/ferry.hpp>
}
