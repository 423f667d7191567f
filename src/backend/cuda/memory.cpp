#include "backend/cuda/devices.hpp"

#include <gsl/util>

#ifndef FERRY_BACKEND_HIP
#include <ranges>
#endif

namespace ferry::detail::gpu {
namespace {

CUmemLocation host_location() noexcept {
    CUmemLocation location{};
    location.type = CU_MEM_LOCATION_TYPE_HOST;
    return location;
}

class cuda_memory final : public memory_ops {
public:
    status capacity(int device, std::size_t& bytes) noexcept override {
        return FERRY_CU(cuDeviceTotalMem, &bytes, device);
    }

    status allocate(space where, int device, std::size_t bytes, void*& out) noexcept override {
        return beside_capture(device, [&](const device_state& state) {
            // Without it any running kernel could make the host's access fault, declared or not.
            if (where == space::managed && !state.shares_managed) {
                return unsupported("managed memory with concurrent access");
            }
            if (where == space::pinned) {
                return FERRY_CU(cuMemHostAlloc, &out, bytes,
                                CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
            }
            CUdeviceptr address{};
            const status result = where == space::device ? FERRY_CU(cuMemAlloc, &address, bytes)
                                                         : FERRY_CU(cuMemAllocManaged, &address,
                                                                    bytes, CU_MEM_ATTACH_GLOBAL);
            out = pointer_to(address);
            return result;
        });
    }

    status free(typed_pointer memory) noexcept override {
        return beside_capture(memory.device, [&] {
            return memory.where == space::pinned ? FERRY_CU(cuMemFreeHost, memory.address)
                                                 : FERRY_CU(cuMemFree, address_of(memory.address));
        });
    }

    status locate(const void* address, pointer_info& out) noexcept override {
        return gpu::locate(address, out);
    }

    status register_host(typed_pointer start, std::size_t bytes) noexcept override {
        return beside_capture(start.device, [&](const device_state& state) {
            if (!state.shares_locked) return memory_ops::register_host(start, bytes);
            return FERRY_CU(cuMemHostRegister, start.address, bytes,
                            CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
        });
    }

    status unregister_host(typed_pointer start) noexcept override {
        return beside_capture(start.device,
                              [&] { return FERRY_CU(cuMemHostUnregister, start.address); });
    }

    status prefetch(typed_pointer start, std::size_t bytes, space to,
                    stream_handle s) noexcept override {
        return on_device(s.device, [&] {
            return FERRY_CU(cuMemPrefetchAsync, address_of(start.address), bytes,
                            to == space::device ? device_location(s.device) : host_location(), 0,
                            native(s));
        });
    }

    status advise(typed_pointer start, std::size_t bytes, advice hint) noexcept override {
        return beside_capture(start.device, [&] {
            const CUmemLocation host = host_location();
            const CUmemLocation device = device_location(start.device);
            const auto tell = [&](CUmem_advise what, CUmemLocation about) {
                return FERRY_CU(cuMemAdvise, address_of(start.address), bytes, what, about);
            };
            switch (hint) {
            case advice::read_mostly: return tell(CU_MEM_ADVISE_SET_READ_MOSTLY, device);
            case advice::prefer_host: return tell(CU_MEM_ADVISE_SET_PREFERRED_LOCATION, host);
            case advice::prefer_device: return tell(CU_MEM_ADVISE_SET_PREFERRED_LOCATION, device);
            case advice::accessed_by_host: return tell(CU_MEM_ADVISE_SET_ACCESSED_BY, host);
            case advice::accessed_by_device: return tell(CU_MEM_ADVISE_SET_ACCESSED_BY, device);
            case advice::none: break;
            }
            FERRY_TRY(tell(CU_MEM_ADVISE_UNSET_READ_MOSTLY, device));
            FERRY_TRY(tell(CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION, device));
            FERRY_TRY(tell(CU_MEM_ADVISE_UNSET_ACCESSED_BY, host));
            return tell(CU_MEM_ADVISE_UNSET_ACCESSED_BY, device);
        });
    }
};

#ifndef FERRY_BACKEND_HIP
CUmemAllocationProp page_properties(int device, const device_state& state) noexcept {
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = device_location(device);
    properties.allocFlags.gpuDirectRDMACapable = state.has_rdma_mappings ? 1 : 0; // as cudaMalloc
    return properties;
}

class cuda_pool final : public pool_ops {
public:
    status allocate_async(stream_handle s, std::size_t bytes, void*& out) noexcept override {
        return beside_capture(s.device, [&](const device_state& state) {
            CUdeviceptr address{};
            const status result =
                FERRY_CU(cuMemAllocFromPoolAsync, &address, bytes, state.pool, native(s));
            out = pointer_to(address);
            return result;
        });
    }

    status free_async(stream_handle s, void* address) noexcept override {
        return beside_capture(
            s.device, [&] { return FERRY_CU(cuMemFreeAsync, address_of(address), native(s)); });
    }

    status pool_reserved(int device, std::size_t& bytes) noexcept override {
        return beside_capture(device, [&](const device_state& state) {
            static_assert(sizeof bytes == sizeof(cuuint64_t));
            return FERRY_CU(cuMemPoolGetAttribute, state.pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT,
                            &bytes);
        });
    }

    status pool_trim(int device) noexcept override {
        return beside_capture(device, [](const device_state& state) {
            return FERRY_CU(cuMemPoolTrimTo, state.pool, 0);
        });
    }
};

class cuda_virtual_memory final : public virtual_memory_ops {
public:
    status page_size(int device, std::size_t& bytes) noexcept override {
        return beside_capture(device, [&](const device_state& state) {
            const CUmemAllocationProp properties = page_properties(device, state);
            return FERRY_CU(cuMemGetAllocationGranularity, &bytes, &properties,
                            CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
        });
    }

    status reserve_addresses(int device, std::size_t bytes, void*& out) noexcept override {
        return beside_capture(device, [&] {
            CUdeviceptr address{};
            const status result = FERRY_CU(cuMemAddressReserve, &address, bytes, 0, 0, 0);
            out = pointer_to(address);
            return result;
        });
    }

    status release_addresses(typed_pointer start, std::size_t bytes) noexcept override {
        return beside_capture(start.device, [&] {
            return FERRY_CU(cuMemAddressFree, address_of(start.address), bytes);
        });
    }

    status map(typed_pointer start, std::size_t bytes) noexcept override {
        return beside_capture(start.device, [&](const device_state& state) {
            const CUmemAllocationProp properties = page_properties(start.device, state);
            CUmemGenericAllocationHandle pages{};
            FERRY_TRY(FERRY_CU(cuMemCreate, &pages, bytes, &properties, 0));
            // The mapping keeps the pages alive, so `unmap` needs no handle.
            const auto drop = gsl::finally([&] { (void)api.cuMemRelease(pages); });
            const CUdeviceptr address = address_of(start.address);
            FERRY_TRY(FERRY_CU(cuMemMap, address, bytes, 0, pages, 0));
            const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
            const status result = FERRY_CU(cuMemSetAccess, address, bytes, &access, 1);
            if (!result.ok()) (void)api.cuMemUnmap(address, bytes);
            return result;
        });
    }

    status unmap(typed_pointer start, std::size_t bytes) noexcept override {
        return beside_capture(
            start.device, [&] { return FERRY_CU(cuMemUnmap, address_of(start.address), bytes); });
    }
};
#endif

} // namespace

void add_memory(backend& out) {
    out.memory = std::make_unique<cuda_memory>();
#ifndef FERRY_BACKEND_HIP
    const auto all_have = [&](CUdevice_attribute feature) {
        return std::ranges::all_of(std::views::iota(0, out.device_count),
                                   [&](int device) { return attribute(feature, device) != 0; });
    };
    if (all_have(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED))
        out.pool = std::make_unique<cuda_pool>();
    if (all_have(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED))
        out.virtual_memory = std::make_unique<cuda_virtual_memory>();
#endif
}

} // namespace ferry::detail::gpu
