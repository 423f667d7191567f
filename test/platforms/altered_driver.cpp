// Changes the real driver's answers, so that one GPU stands in for machines that are not at hand.
// The linker's --wrap puts it between ferry and the CUDA runtime. FERRY_TEST_DRIVER chooses:
//
//   too-old    a driver for CUDA 12.2, which needs no GPU
//   old        one for 12.4, which has no batch of copies
//   wsl2       no concurrent managed access, no descriptors, registered pages at other addresses
//   moving     registered pages at other addresses, of which no attribute tells, as on HIP
//   coherent   a GPU that reaches pageable memory, as in a GH200
//   two        two devices, of which the second is another context on the first

#include "altered_driver.hpp"

#include <cuda.h>
#include <cudaTypedefs.h>
#include <cuda_runtime_api.h>

#include <cstdlib>
#include <map>
#include <mutex>
#include <span>
#include <string>

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
decltype(cudaGetDriverEntryPointByVersion) __real_cudaGetDriverEntryPointByVersion,
    __wrap_cudaGetDriverEntryPointByVersion;
decltype(cudaDriverGetVersion) __real_cudaDriverGetVersion, __wrap_cudaDriverGetVersion;
}
// NOLINTEND(bugprone-reserved-identifier)

namespace {

/// The driver's own function.
#define REAL(name, version)                                                                        \
    [] {                                                                                           \
        static const auto found =                                                                  \
            reinterpret_cast<PFN_##name##_v##version>(look_up(#name, version));                    \
        return found;                                                                              \
    }()

void* look_up(const char* name, unsigned version) {
    void* found = nullptr;
    __real_cudaGetDriverEntryPointByVersion(name, &found, version, cudaEnableLegacyStream, nullptr);
    return found;
}

int pretended_version() { return driver_is("too-old") ? 12020 : driver_is("old") ? 12040 : 0; }

/// Never destroyed, since a global span may be destroyed last.
struct memory {
    std::mutex mutex;
    std::map<CUdeviceptr, std::size_t> registered;
    std::map<CUdeviceptr, std::size_t> on_second; ///< Mapped by hand, or from a pool.
    std::map<std::string, int, std::less<>> grants;
};

memory& the_memory() {
    static memory& all = *new memory;
    return all;
}

template <class Action> auto locked(const Action& action) {
    memory& all = the_memory();
    const std::scoped_lock held(all.mutex);
    return action(all);
}

bool holds(const std::map<CUdeviceptr, std::size_t>& ranges, CUdeviceptr address) {
    const auto after = ranges.upper_bound(address);
    return after != ranges.begin() && address - std::prev(after)->first < std::prev(after)->second;
}

CUresult granted(const char* call) {
    return locked([&](memory& m) { return ++m.grants[call], CUDA_SUCCESS; });
}

// WSL2, and a coherent host.

CUresult get_attribute(int* out, CUdevice_attribute which, CUdevice /*device*/) {
    const CUresult result = REAL(cuDeviceGetAttribute, 2000)(out, which, 0);
    if (driver_is("wsl2") &&
        (which == CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS ||
         which == CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM ||
         which == CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED))
        *out = 0;
    if (driver_is("coherent") &&
        which == CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES)
        *out = 1;
    return result;
}

/// Only ferry is told of the other address, and never uses it.
constexpr CUdeviceptr elsewhere = CUdeviceptr{1} << 50;

CUresult host_device_pointer(CUdeviceptr* out, void* address, unsigned /*flags*/) {
    return *out = reinterpret_cast<CUdeviceptr>(address) + elsewhere, CUDA_SUCCESS;
}

// Two devices.

CUcontext second_context() {
    static CUcontext made = [] {
        CUcontext context = nullptr;
        REAL(cuCtxCreate, 3020)(&context, 0, 0);
        REAL(cuCtxPopCurrent, 4000)(nullptr);
        return context;
    }();
    return made;
}

bool on_second() {
    CUcontext current = nullptr;
    REAL(cuCtxGetCurrent, 4000)(&current);
    return current == second_context();
}

CUmemLocation on_first(CUmemLocation where) { return where.id = 0, where; }
CUmemAllocationProp on_first(CUmemAllocationProp all) { return all.location.id = 0, all; }

CUresult note_range(CUresult result, CUdeviceptr start, std::size_t bytes) {
    const bool second = on_second();
    if (result != CUDA_SUCCESS) return result;
    locked([&](memory& m) {
        std::erase_if(m.on_second, [&](const auto& old) {
            return old.first < start + bytes && start < old.first + old.second;
        });
        if (second) m.on_second[start] = bytes;
    });
    return result;
}

CUresult pointer_attributes(unsigned n, CUpointer_attribute* questions, void** answers,
                            CUdeviceptr address) {
    const CUresult result = REAL(cuPointerGetAttributes, 7000)(n, questions, answers, address);
    for (unsigned i = 0; i < n; ++i) {
        if (questions[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL && driver_is("two")) {
            CUcontext owner = nullptr;
            REAL(cuPointerGetAttribute, 4000)(static_cast<void*>(&owner),
                                              CU_POINTER_ATTRIBUTE_CONTEXT, address);
            *static_cast<int*>(answers[i]) =
                owner != nullptr ? owner == second_context()
                                 : locked([&](memory& m) { return holds(m.on_second, address); });
        }
        if (questions[i] == CU_POINTER_ATTRIBUTE_DEVICE_POINTER &&
            locked([&](memory& m) { return holds(m.registered, address); }))
            *static_cast<CUdeviceptr*>(answers[i]) += elsewhere;
    }
    return result;
}

using replacements = std::map<std::string_view, void*>;

template <class Function> void* address_of(Function* function) {
    return reinterpret_cast<void*>(function);
}

// clang-format off
replacements for_two_devices() {
    using size = std::size_t;
    return {
        {"cuDeviceGetCount", address_of(+[](int* out) { return *out = 2, CUDA_SUCCESS; })},
        {"cuDeviceTotalMem", address_of(+[](size* out, CUdevice) { return REAL(cuDeviceTotalMem, 3020)(out, 0); })},
        {"cuDevicePrimaryCtxGetState", address_of(+[](CUdevice, unsigned* flags, int* active) { return REAL(cuDevicePrimaryCtxGetState, 7000)(0, flags, active); })},
        {"cuDevicePrimaryCtxRetain", address_of(+[](CUcontext* out, CUdevice d) { return d == 0 ? REAL(cuDevicePrimaryCtxRetain, 7000)(out, 0) : (*out = second_context(), CUDA_SUCCESS); })},
        {"cuCtxGetDevice", address_of(+[](CUdevice* out) { return *out = on_second() ? 1 : 0, CUDA_SUCCESS; })},
        {"cuMemPoolCreate", address_of(+[](CUmemoryPool* out, const CUmemPoolProps* given) { auto all = *given; all.location.id = 0; return REAL(cuMemPoolCreate, 11020)(out, &all); })},
        {"cuMemAllocFromPoolAsync", address_of(+[](CUdeviceptr* out, size n, CUmemoryPool pool, CUstream s) { const CUresult r = REAL(cuMemAllocFromPoolAsync, 11020)(out, n, pool, s); return note_range(r, *out, n); })},
        {"cuMemGetAllocationGranularity", address_of(+[](size* out, const CUmemAllocationProp* given, CUmemAllocationGranularity_flags f) { const auto all = on_first(*given); return REAL(cuMemGetAllocationGranularity, 10020)(out, &all, f); })},
        {"cuMemCreate", address_of(+[](CUmemGenericAllocationHandle* out, size n, const CUmemAllocationProp* given, unsigned long long f) { const auto all = on_first(*given); return REAL(cuMemCreate, 10020)(out, n, &all, f); })},
        {"cuMemMap", address_of(+[](CUdeviceptr p, size n, size at, CUmemGenericAllocationHandle h, unsigned long long f) { return note_range(REAL(cuMemMap, 10020)(p, n, at, h, f), p, n); })},
        {"cuMemPrefetchAsync", address_of(+[](CUdeviceptr p, size n, CUmemLocation to, unsigned f, CUstream s) { return REAL(cuMemPrefetchAsync, 12020)(p, n, on_first(to), f, s); })},
        {"cuMemAdvise", address_of(+[](CUdeviceptr p, size n, CUmem_advise what, CUmemLocation about) { return REAL(cuMemAdvise, 12020)(p, n, what, on_first(about)); })},
        {"cuDeviceCanAccessPeer", address_of(+[](int* out, CUdevice, CUdevice) { return *out = 1, CUDA_SUCCESS; })},
        {"cuCtxEnablePeerAccess", address_of(+[](CUcontext, unsigned) { return granted("cuCtxEnablePeerAccess"); })},
        {"cuMemPoolSetAccess", address_of(+[](CUmemoryPool, const CUmemAccessDesc*, size) { return granted("cuMemPoolSetAccess"); })},
        {"cuMemSetAccess", address_of(+[](CUdeviceptr p, size n, const CUmemAccessDesc* given, size) { const CUmemAccessDesc one{on_first(given->location), given->flags}; granted("cuMemSetAccess"); return REAL(cuMemSetAccess, 10020)(p, n, &one, 1); })},
    };
}
// clang-format on

replacements all_replacements() {
    replacements all = driver_is("two") ? for_two_devices() : replacements();
    all["cuDeviceGetAttribute"] = address_of(get_attribute);
    all["cuPointerGetAttributes"] = address_of(pointer_attributes);
    if (driver_is("wsl2") || driver_is("moving"))
        all["cuMemHostGetDevicePointer"] = address_of(host_device_pointer);
    return all;
}

} // namespace

bool driver_is(std::string_view name) {
    const char* const chosen = std::getenv("FERRY_TEST_DRIVER"); // NOLINT(concurrency-mt-unsafe)
    return name == (chosen != nullptr ? chosen : "");
}

int grants_by(std::string_view call) {
    return locked([&](memory& m) { return m.grants[std::string(call)]; });
}

void pretend_registered_elsewhere(const void* start, std::size_t bytes) {
    locked([&](memory& m) { m.registered[reinterpret_cast<CUdeviceptr>(start)] = bytes; });
}

// NOLINTBEGIN(bugprone-reserved-identifier)
cudaError_t __wrap_cudaDriverGetVersion(int* version) {
    if (pretended_version() == 0) return __real_cudaDriverGetVersion(version);
    return *version = pretended_version(), cudaSuccess;
}

cudaError_t __wrap_cudaGetDriverEntryPointByVersion(const char* name, void** found,
                                                    unsigned version, unsigned long long flags,
                                                    cudaDriverEntryPointQueryResult* status) {
    if (pretended_version() != 0 && static_cast<int>(version) > pretended_version())
        return cudaErrorInvalidValue;
    const cudaError_t result =
        __real_cudaGetDriverEntryPointByVersion(name, found, version, flags, status);
    if (driver_is("") || result != cudaSuccess) return result;
    const replacements all = all_replacements();
    if (const auto mine = all.find(name); mine != all.end()) *found = mine->second;
    return result;
}
// NOLINTEND(bugprone-reserved-identifier)
