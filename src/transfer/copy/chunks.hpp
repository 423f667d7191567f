#pragma once

// A copy with a host side, cut into boxes that each pass through a dense buffer.

#include "backend/backend.hpp"
#include "transfer/copy/host_side.hpp"

#include <vector>

namespace ferry::inline FERRY_ABI::detail {

struct staging_task {
    /// `all` is simplified. It is put in the host side's order, so that the host reads and writes
    /// long runs and any transposing is left to the device.
    staging_task(const host_side& side, typed_pointer other, const shape& all) noexcept
        : host(&side), memory(other),
          rows(side.is.is_source ? reversed(simplified(reversed(all))) : all) {}

    [[nodiscard]] bool upload() const noexcept { return host->is.is_source; }

    const host_side* host;
    typed_pointer memory;
    shape rows;
};

/// Tasks that move together. They are not empty, and their host sides have the same traits.
using staging_list = std::span<const staging_task>;

/// Stands for them all where only the amount of work matters.
inline shape joint_rows(staging_list tasks) noexcept {
    shape all(0);
    for (const staging_task& one : tasks) all.width += one.rows.bytes();
    return tasks.size() == 1 ? tasks.front().rows : all;
}

struct chunk {
    const staging_task& task;
    tiling::tile box;
    typed_pointer buffer;

    /// The half between the buffer and the host side.
    [[nodiscard]] shape host_rows() const noexcept {
        return task.upload() ? into_dense(box.rows) : from_dense(box.rows);
    }
    /// The half between the buffer and the task's memory.
    [[nodiscard]] shape memory_rows() const noexcept {
        return task.upload() ? from_dense(box.rows) : into_dense(box.rows);
    }
    [[nodiscard]] typed_pointer memory() const noexcept {
        return task.memory + (task.upload() ? box.dst_offset : box.src_offset);
    }

    /// For a part of `host_rows`. Gives what of the buffer is now in this core's cache.
    std::span<const std::byte> exchange(const tiling::tile& part, bool is_cold = false) const {
        const bool upload = task.upload();
        std::byte* const start = buffer.address + (upload ? part.dst_offset : part.src_offset);
        const std::size_t offset =
            upload ? box.src_offset + part.src_offset : box.dst_offset + part.dst_offset;
        const bool went_around = task.host->exchange(start, offset, part.rows, is_cold);
        return {start, went_around && upload ? 0 : part.rows.bytes()};
    }
    void exchange() const { exchange({0, 0, host_rows()}); }
};

/// The chunks of several tasks, numbered through.
class chunk_list {
public:
    chunk_list(staging_list tasks, std::size_t max_bytes) {
        members_.reserve(tasks.size());
        for (const staging_task& one : tasks) {
            const tiling boxes(one.rows, max_bytes, one.host->is.unit);
            members_.push_back({&one, boxes, size_, size_ + boxes.size()});
            size_ += boxes.size();
        }
    }

    [[nodiscard]] std::size_t size() const noexcept { return size_; }
    [[nodiscard]] chunk at(std::size_t number, typed_pointer buffer = {}) const noexcept {
        const member& mine = member_of(number);
        return {*mine.task, mine.boxes[number - mine.first], buffer};
    }
    /// How many lie end to end in memory, from this one on.
    [[nodiscard]] std::size_t contiguous_from(std::size_t number) const noexcept {
        const member& mine = member_of(number);
        return mine.task->rows.flat() ? mine.end - number : 1;
    }

private:
    struct member {
        const staging_task* task;
        tiling boxes;
        std::size_t first;
        std::size_t end;
    };

    [[nodiscard]] const member& member_of(std::size_t number) const noexcept {
        return *std::ranges::upper_bound(members_, number, {}, &member::end);
    }

    std::vector<member> members_;
    std::size_t size_ = 0;
};

} // namespace ferry::inline FERRY_ABI::detail
