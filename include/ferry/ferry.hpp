#pragma once

// All of ferry, for files that cannot `import ferry;`, such as those that nvcc compiles.

#include <ferry/allocator.hpp>
#include <ferry/batch.hpp>
#include <ferry/convert.hpp>
#include <ferry/copy.hpp>
#include <ferry/error.hpp>
#include <ferry/file.hpp>
#include <ferry/foreign.hpp>
#include <ferry/gather.hpp>
#include <ferry/graph.hpp>
#include <ferry/grid.hpp>
#include <ferry/jagged.hpp>
#include <ferry/launch.hpp>
#include <ferry/load.hpp>
#include <ferry/mirror.hpp>
#include <ferry/owning_span.hpp>
#include <ferry/shared.hpp>
#include <ferry/stream.hpp>
#include <ferry/system.hpp>
#include <ferry/transform.hpp>
#include <ferry/view.hpp>
#include <ferry/waiting_view.hpp>
