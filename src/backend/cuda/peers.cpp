// Access between GPUs. Pools and mappings ignore cudaDeviceEnablePeerAccess, and each needs a grant
// of its own. They get one for each peer that ferry has set up, and for no other, since a process
// should leave alone the GPUs that it does not use.

#include "backend/cuda/api.hpp"

namespace ferry::inline FERRY_ABI::detail::gpu {
namespace {

constinit std::mutex grants; ///< Guards each device's `peers` and `mappings`.

CUmemAccessDesc access_for(int device) noexcept {
    return {location_of(space::device, device), CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
}

/// Where the driver refuses, copies go through the host.
void grant(int owner, int peer) {
    int possible = 0;
    if (api.cuDeviceCanAccessPeer(&possible, peer, owner) != CUDA_SUCCESS || possible == 0) return;
    device_state& state = state_of(owner);
    const CUmemAccessDesc access = access_for(peer);
    state.peers.push_back(peer);
    for (const CUmemoryPool pool : state.pools) {
        if (pool != nullptr) (void)api.cuMemPoolSetAccess(pool, &access, 1);
    }
    for (const auto& [start, bytes] : state.mappings)
        (void)api.cuMemSetAccess(address_of(start), bytes, &access, 1);
}

} // namespace

void join_peers(int device) {
    const std::scoped_lock held(grants);
    for (int other = 0; std::cmp_less(other, devices.size()); ++other) {
        if (!state_of(other).has_joined) continue;
        grant(device, other);
        grant(other, device);
    }
    state_of(device).has_joined = true;
}

void add_mapping(typed_pointer start, std::size_t bytes) {
    device_state& state = state_of(start.device);
    const CUmemAccessDesc own = access_for(start.device);
    FERRY_CU(cuMemSetAccess, address_of(start.address), bytes, &own, 1);
    const std::scoped_lock held(grants);
    for (const int peer : state.peers) {
        const CUmemAccessDesc access = access_for(peer);
        (void)api.cuMemSetAccess(address_of(start.address), bytes, &access, 1);
    }
    state.mappings.emplace(start.address, bytes);
}

void remove_mapping(typed_pointer start) {
    const std::scoped_lock held(grants);
    state_of(start.device).mappings.erase(start.address);
}

void enable_peer_access(int a, int b) {
    for (const auto& [from, to] : {std::pair(a, b), std::pair(b, a)}) {
        const std::uint64_t bit = std::uint64_t{1} << to;
        if ((state_of(from).tried_peers.fetch_or(bit) & bit) != 0) continue;
        CUcontext theirs = on_device(to).state.context;
        const beside_capture scope(from);
        (void)api.cuCtxEnablePeerAccess(theirs, 0); // it may be impossible, or enabled already
    }
}

} // namespace ferry::inline FERRY_ABI::detail::gpu
