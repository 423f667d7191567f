#include "backend/cuda/api.hpp"

#include <gsl/util>

namespace ferry::inline FERRY_ABI::detail::gpu {
namespace {

class cuda_memory final : public memory_ops {
    pointer_info locate(const void* address) override { return gpu::locate(address); }

    std::size_t capacity(int device) override {
        std::size_t bytes = 0;
        FERRY_CU(cuDeviceTotalMem, &bytes, device);
        return bytes;
    }

    void* allocate(space where, int device, std::size_t bytes) override {
        const beside_capture scope(device);
        if (where == space::pinned) {
            void* address = nullptr;
            FERRY_CU(cuMemHostAlloc, &address, bytes,
                     CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
            return address;
        }
#ifndef FERRY_BACKEND_HIP
        // Without it any running kernel could make the host's access fault, declared or not.
        if (where == space::managed &&
            attribute(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, device) == 0)
            raise(failure::unsupported, "managed memory with concurrent access");
#endif
        CUdeviceptr address{};
        where == space::device ? FERRY_CU(cuMemAlloc, &address, bytes)
                               : FERRY_CU(cuMemAllocManaged, &address, bytes, CU_MEM_ATTACH_GLOBAL);
        return pointer_to(address);
    }

    void free(typed_pointer memory) override {
        const beside_capture scope(memory.device);
        memory.where == space::pinned ? FERRY_CU(cuMemFreeHost, memory.address)
                                      : FERRY_CU(cuMemFree, address_of(memory.address));
    }

    void register_host(typed_pointer start, std::size_t bytes) override {
        const beside_capture scope(start.device);
#ifndef FERRY_BACKEND_HIP
        if (attribute(CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, start.device) ==
            0)
            memory_ops::register_host(start, bytes);
#endif
        FERRY_CU(cuMemHostRegister, start.address, bytes,
                 CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
    }

    void unregister_host(typed_pointer start) override {
        const beside_capture scope(start.device);
        FERRY_CU(cuMemHostUnregister, start.address);
    }

    void prefetch(typed_pointer start, std::size_t bytes, space to, stream_handle s) override {
        const on_device scope(s.device);
        FERRY_CU(cuMemPrefetchAsync, address_of(start.address), bytes, location_of(to, s.device), 0,
                 native(s));
    }

    void advise(typed_pointer start, std::size_t bytes, advice hint) override {
        const beside_capture scope(start.device);
        const auto tell = [&](CUmem_advise what, space about) {
            FERRY_CU(cuMemAdvise, address_of(start.address), bytes, what,
                     location_of(about, start.device));
        };
        using enum space;
        switch (hint) {
        case advice::read_mostly: return tell(CU_MEM_ADVISE_SET_READ_MOSTLY, device);
        case advice::prefer_host: return tell(CU_MEM_ADVISE_SET_PREFERRED_LOCATION, host);
        case advice::prefer_device: return tell(CU_MEM_ADVISE_SET_PREFERRED_LOCATION, device);
        case advice::accessed_by_host: return tell(CU_MEM_ADVISE_SET_ACCESSED_BY, host);
        case advice::accessed_by_device: return tell(CU_MEM_ADVISE_SET_ACCESSED_BY, device);
        case advice::none: break;
        }
        tell(CU_MEM_ADVISE_UNSET_READ_MOSTLY, device);
        tell(CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION, device);
        tell(CU_MEM_ADVISE_UNSET_ACCESSED_BY, host);
        tell(CU_MEM_ADVISE_UNSET_ACCESSED_BY, device);
    }
};

#ifndef FERRY_BACKEND_HIP // which marks these two as beta
class cuda_pool final : public pool_ops {
    void* allocate_async(stream_handle s, std::size_t bytes, unsigned pool) override {
        const beside_capture scope(s.device);
        CUdeviceptr address{};
        FERRY_CU(cuMemAllocFromPoolAsync, &address, bytes, scope.state.pools.at(pool), native(s));
        return pointer_to(address);
    }

    void free_async(stream_handle s, void* address) override {
        const beside_capture scope(s.device);
        FERRY_CU(cuMemFreeAsync, address_of(address), native(s));
    }

    std::size_t pool_reserved(int device) override {
        const beside_capture scope(device);
        std::size_t total = 0;
        for (const CUmemoryPool pool : scope.state.pools) {
            cuuint64_t bytes = 0;
            FERRY_CU(cuMemPoolGetAttribute, pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes);
            total += bytes;
        }
        return total;
    }

    void pool_trim(int device) override {
        const beside_capture scope(device);
        for (const CUmemoryPool pool : scope.state.pools) FERRY_CU(cuMemPoolTrimTo, pool, 0);
    }
};

class cuda_virtual_memory final : public virtual_memory_ops {
    static CUmemAllocationProp page_properties(int device) noexcept {
        CUmemAllocationProp properties{};
        properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
        properties.location = location_of(space::device, device);
        properties.allocFlags.gpuDirectRDMACapable = // as cudaMalloc's
            attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED, device) != 0;
        return properties;
    }

    std::size_t page_size(int device) override {
        const beside_capture scope(device);
        const CUmemAllocationProp properties = page_properties(device);
        std::size_t bytes = 0;
        FERRY_CU(cuMemGetAllocationGranularity, &bytes, &properties,
                 CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
        return bytes;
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
        CUmemGenericAllocationHandle pages{};
        FERRY_CU(cuMemCreate, &pages, bytes, &properties, 0);
        // The mapping keeps the pages alive, so `unmap` needs no handle.
        const auto drop = gsl::finally([&] { (void)api.cuMemRelease(pages); });
        const CUdeviceptr address = address_of(start.address);
        FERRY_CU(cuMemMap, address, bytes, 0, pages, 0);
        const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
        const CUresult result = api.cuMemSetAccess(address, bytes, &access, 1);
        if (result != CUDA_SUCCESS) (void)api.cuMemUnmap(address, bytes);
        check(result, "cuMemSetAccess");
    }

    void unmap(typed_pointer start, std::size_t bytes) override {
        const beside_capture scope(start.device);
        FERRY_CU(cuMemUnmap, address_of(start.address), bytes);
    }
};
#endif

} // namespace

void add_memory(backend& out) {
    out.memory = std::make_unique<cuda_memory>();
#ifndef FERRY_BACKEND_HIP
    out.pool = std::make_unique<cuda_pool>();
    out.virtual_memory = std::make_unique<cuda_virtual_memory>();
    for (int device = 0; device < out.device_count; ++device) {
        if (attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, device) == 0) out.pool.reset();
        if (attribute(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, device) == 0)
            out.virtual_memory.reset();
    }
#endif
}

} // namespace ferry::inline FERRY_ABI::detail::gpu
