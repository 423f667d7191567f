#pragma once

// All of ferry, for files that cannot `import ferry;`, such as those that nvcc compiles.

#include <ferry/allocator.hpp>
#include <ferry/batch.hpp>
#include <ferry/convert.hpp>
#include <ferry/copy.hpp>
#include <ferry/error.hpp>
#include <ferry/foreign.hpp>
#include <ferry/graph.hpp>
#include <ferry/grid.hpp>
#include <ferry/launch.hpp>
#include <ferry/mirror.hpp>
#include <ferry/owning_span.hpp>
#include <ferry/stream.hpp>
#include <ferry/system.hpp>
#include <ferry/view.hpp>
#include <ferry/waiting_view.hpp>
