#include "harness.hpp"

void cuda(cudaError_t result) {
    if (result != cudaSuccess)
        throw std::runtime_error(std::string("a baseline failed: ") + cudaGetErrorString(result));
}

raw_memory raw_device(std::size_t size) {
    void* memory = nullptr;
    cuda(cudaMalloc(&memory, size));
    return {static_cast<std::byte*>(memory), cudaFree};
}

raw_memory raw_pinned(std::size_t size) {
    void* memory = nullptr;
    cuda(cudaMallocHost(&memory, size));
    return {static_cast<std::byte*>(memory), cudaFreeHost};
}

driver_pool::driver_pool(cudaMemLocationType where) {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = where;
    cuda(cudaMemPoolCreate(&pool_, &properties));
    std::uint64_t keep = UINT64_MAX;
    cuda(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &keep));
}

void* driver_pool::allocate(std::size_t size, cudaStream_t s) const {
    void* memory = nullptr;
    cuda(cudaMallocFromPoolAsync(&memory, size, pool_, s));
    return memory;
}

action queued(std::size_t times, cudaStream_t s, action work) {
    return [=, work = std::move(work)] {
        for (std::size_t i = 0; i < times; ++i) work();
        cuda(cudaStreamSynchronize(s));
    };
}

action together(std::vector<action> each, std::size_t times) {
    return [each = std::move(each), times] {
        const auto repeat = [times](const action& work) {
            for (std::size_t i = 0; i < times; ++i) work();
        };
        std::vector<std::jthread> threads;
        for (const action& work : std::span(each).subspan(1))
            threads.emplace_back(repeat, std::cref(work));
        repeat(each[0]);
    };
}
