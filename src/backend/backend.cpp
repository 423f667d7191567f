#include "backend/backend.hpp"

#include "base/call.hpp"

namespace ferry::inline FERRY_ABI::detail {

void raise(failure kind, std::string_view what, std::string_view reason) {
    switch (kind) {
    case failure::unsupported:
        fail(errc::backend, "this back end or device does not support ", what, '.');
    case failure::out_of_memory:
        throw out_of_memory(in_this_call(text("out of memory in ", what, '.')));
    case failure::no_device:
        fail(errc::no_device, "no usable GPU (", what, ": ", reason,
             "). To run without one, set FERRY_BACKEND=cpu or call ferry::use_backend(\"cpu\").");
    case failure::device_fault:
        fail(errc::device_fault, "the device faulted (", what, ": ", reason,
             "), and this process cannot use it again. The cause may be an earlier kernel: "
             "FERRY_SYNC=1 narrows it down, and compute-sanitizer names it.");
    case failure::capture: fail(errc::capture, what, " failed in a graph capture: ", reason, '.');
    case failure::unjoined:
        fail(errc::capture, "another stream joined the capture, and its work was never waited for. "
                            "End the function with s.wait(that_stream).");
    case failure::foreign_context:
        fail(errc::misuse, what,
             " belongs to a context from cuCtxCreate or to a green context, and ferry "
             "works in each device's primary context. Pass a ferry::stream, or make the primary "
             "context current with cudaSetDevice.");
    case failure::not_shared:
        fail(errc::misuse, what,
             " is not one that share() gave, on this back end and a device that this "
             "process can see.");
    default: fail(errc::backend, what, " failed: ", reason, '.');
    }
}

#ifdef FERRY_BACKEND_CPU
constinit const std::string_view gpu_backend_name;
backend open_gpu(thread_group& /*threads*/) { raise(failure::unsupported, "a GPU"); }
#endif

} // namespace ferry::inline FERRY_ABI::detail
