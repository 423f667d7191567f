// Memory that is mapped by hand: for growing in place, and for sharing between processes.

#include "backend/cuda/api.hpp"
#include "base/text.hpp"

#include <gsl/util>

namespace ferry::inline FERRY_ABI::detail::gpu {
namespace {

CUmemAllocationProp page_properties(int device) noexcept {
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = location_of(space::device, device);
    properties.allocFlags.gpuDirectRDMACapable = // as cudaMalloc's
        attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED, device) != 0;
    return properties;
}

std::size_t granularity(int device) {
    const CUmemAllocationProp properties = page_properties(device);
    std::size_t bytes = 0;
    FERRY_CU(cuMemGetAllocationGranularity, &bytes, &properties,
             CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
    return bytes;
}

/// A mapping or a descriptor keeps the pages alive, so a handle is never kept.
struct pages {
    pages() = default;
    pages(pages&&) = delete;
    ~pages() {
        if (handle != 0) (void)api.cuMemRelease(handle);
    }

    CUmemGenericAllocationHandle handle = 0;
};

void open_mapping(typed_pointer start, std::size_t bytes) try {
    add_mapping(start, bytes);
} catch (...) {
    (void)api.cuMemUnmap(address_of(start.address), bytes);
    throw;
}

void close_mapping(typed_pointer start, std::size_t bytes) {
    remove_mapping(start);
    FERRY_CU(cuMemUnmap, address_of(start.address), bytes);
}

class cuda_virtual_memory final : public virtual_memory_ops {
    std::size_t page_size(int device) override {
        const beside_capture scope(device);
        return granularity(device);
    }

    void* reserve_addresses(int device, std::size_t bytes) override {
        const beside_capture scope(device);
        CUdeviceptr address{};
        FERRY_CU(cuMemAddressReserve, &address, bytes, 0, 0, 0);
        return pointer_to(address);
    }

    void release_addresses(typed_pointer start, std::size_t bytes) override {
        const beside_capture scope(start.device);
        FERRY_CU(cuMemAddressFree, address_of(start.address), bytes);
    }

    void map(typed_pointer start, std::size_t bytes) override {
        const beside_capture scope(start.device);
        const CUmemAllocationProp properties = page_properties(start.device);
        pages made;
        FERRY_CU(cuMemCreate, &made.handle, bytes, &properties, 0);
        FERRY_CU(cuMemMap, address_of(start.address), bytes, 0, made.handle, 0);
        open_mapping(start, bytes);
    }

    void unmap(typed_pointer start, std::size_t bytes) override {
        const beside_capture scope(start.device);
        close_mapping(start, bytes);
    }
};

class cuda_sharing final : public sharing_ops {
    static constexpr auto by_descriptor = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

    std::size_t page_size() override {
        const relaxed_capture relaxed;
        return granularity(0);
    }

    descriptor create(int device, std::size_t bytes) override {
        const beside_capture scope(device);
        CUmemAllocationProp properties = page_properties(device);
        properties.requestedHandleTypes = by_descriptor;
        pages made;
        FERRY_CU(cuMemCreate, &made.handle, bytes, &properties, 0);
        int number = -1;
        FERRY_CU(cuMemExportToShareableHandle, &number, made.handle, by_descriptor, 0);
        return descriptor(number);
    }

    typed_pointer map(const descriptor& memory, std::size_t bytes) override {
        const beside_capture any(current_device_number());
        pages theirs;
        if (status_of(memory).kind != file_kind::other) // the driver's is a device
            raise(failure::not_shared, "the descriptor");
        const CUresult imported = api.cuMemImportFromShareableHandle(
            &theirs.handle, pointer_to(memory.get()), by_descriptor);
        if (classify(imported) == failure::device_fault || imported == CUDA_ERROR_OUT_OF_MEMORY)
            check(imported, "cuMemImportFromShareableHandle");
        if (imported != CUDA_SUCCESS) raise(failure::not_shared, "the descriptor");
        CUmemAllocationProp properties{};
        FERRY_CU(cuMemGetAllocationPropertiesFromHandle, &properties, theirs.handle);

        const on_device scope(properties.location.id);
        CUdeviceptr address{};
        FERRY_CU(cuMemAddressReserve, &address, bytes, 0, 0, 0);
        const typed_pointer start{static_cast<std::byte*>(pointer_to(address)), space::device,
                                  properties.location.id};
        try {
            const CUresult result = api.cuMemMap(address, bytes, 0, theirs.handle, 0);
            if (result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_NOT_SUPPORTED)
                raise(failure::not_shared, text("a size of about ", in_bytes{bytes}));
            check(result, "cuMemMap");
            open_mapping(start, bytes);
            return start;
        } catch (...) {
            (void)api.cuMemAddressFree(address, bytes);
            throw;
        }
    }

    void unmap(typed_pointer start, std::size_t bytes) override {
        const beside_capture scope(start.device);
        close_mapping(start, bytes);
        FERRY_CU(cuMemAddressFree, address_of(start.address), bytes);
    }
};

} // namespace

void add_virtual_memory(backend& out) {
    if (!all_devices_have(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED)) return;
    out.virtual_memory = std::make_unique<cuda_virtual_memory>();
    if (all_devices_have(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED))
        out.sharing = std::make_unique<cuda_sharing>();
}

} // namespace ferry::inline FERRY_ABI::detail::gpu
