#include "backend/cuda/api.hpp"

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
            raise(failure::unsupported,
                  "managed memory that the host may touch while a kernel runs");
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
        std::atomic<bool>& moves = state_of(start.device).moves_registered;
        if (!moves) {
            FERRY_CU(cuMemHostRegister, start.address, bytes,
                     CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
            CUdeviceptr seen{};
            (void)api.cuMemHostGetDevicePointer(&seen, start.address, 0);
            if (seen == address_of(start.address)) return;
            moves = true;
            FERRY_CU(cuMemHostUnregister, start.address);
        }
        raise(failure::unsupported,
              "pinning existing memory, which it would see at another address");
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

#ifndef FERRY_BACKEND_HIP // which marks pools as beta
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

#endif

} // namespace

void add_memory(backend& out) {
    out.memory = std::make_unique<cuda_memory>();
#ifndef FERRY_BACKEND_HIP
    if (all_devices_have(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED))
        out.pool = std::make_unique<cuda_pool>();
    add_virtual_memory(out);
#endif
}

} // namespace ferry::inline FERRY_ABI::detail::gpu
