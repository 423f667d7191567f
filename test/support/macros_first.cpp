// ferry's headers compile after common headers that define short macros, and after the one-letter
// macros that CUDA programs often have.

#include <complex.h> // NOLINT(modernize-deprecated-headers): I
#include <sys/param.h>
#include <sys/sysmacros.h>
#include <termios.h>

// The standard headers come first, as they would in a program.
#include <ferry/detail/config.hpp>

// NOLINTBEGIN(modernize-macro-to-enum)
#define K 16
#define M 256
#define N 1024
// NOLINTEND(modernize-macro-to-enum)

#include <ferry/ferry.hpp>

static_assert(ferry::device_memory<ferry::device_grid<float, 2>>);
