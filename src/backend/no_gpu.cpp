// Stands where the GPU back end would, in a build that has only the cpu back end.

#include "backend/backend.hpp"

namespace ferry::detail {

constinit const std::string_view gpu_backend_name;

status open_gpu(backend& /*out*/, thread_group& /*threads*/) { return unsupported("a GPU"); }

} // namespace ferry::detail
