// A batch's entries that read or write a file.

#include "transfer/batch/plan.hpp"

namespace ferry::inline FERRY_ABI::detail {

void check_files_apart(const batch_entries& entries) {
    struct use {
        file_identity file;
        std::uintptr_t begin;
        std::size_t entry;
    };
    std::vector<use> all;
    for (std::size_t i = 0; i < entries.size(); ++i) {
        const file_side* const side = entries[i].file.get();
        if (side != nullptr && entries[i].width != 0 && side->file().is_writable())
            all.push_back({side->file().identity(), side->range().begin, i});
    }
    if (all.empty()) return;
    for (std::size_t i = 0; i < entries.size(); ++i) { // the same file may be open twice
        const file_side* const side = entries[i].file.get();
        if (side != nullptr && entries[i].width != 0 && !side->file().is_writable())
            all.push_back({side->file().identity(), side->range().begin, i});
    }
    std::ranges::sort(all, {}, [](const use& u) { return std::tuple(u.file, u.begin, u.entry); });

    const auto side_of = [&](const use* one) -> const file_side& {
        return *entries[one->entry].file;
    };
    std::array<const use*, 2> furthest{}; // of the writers, and of the readers
    for (const use& next : all) {
        const bool reads = side_of(&next).is.is_source;
        for (const use*& earlier : furthest) {
            if (earlier == nullptr) continue;
            if (earlier->file != next.file || side_of(earlier).range().end <= next.begin) {
                earlier = nullptr;
            } else if (!reads || !side_of(earlier).is.is_source) {
                fail(errc::overlap, "entries ", earlier->entry, " (", entries[earlier->entry].site,
                     ") and ", next.entry, " (", entries[next.entry].site, ") share bytes of ",
                     quoted{side_of(&next).file().path()},
                     ", and one writes them. A batch's entries are unordered: put them in two "
                     "batches.");
            }
        }
        const use*& own = furthest.at(reads ? 1 : 0);
        if (own == nullptr || side_of(own).range().end < side_of(&next).range().end) own = &next;
    }
}

void run_with_files(std::span<const batch_entry* const> entries, submission& work) {
    std::vector<staging_task> tasks;
    const auto submit = [&] {
        if (!tasks.empty()) submit_dense(tasks, work);
        tasks.clear();
    };
    for (const bool reads : {true, false}) {
        for (const bool on_host : {true, false}) {
            for (const batch_entry* entry : entries) {
                const space where = (reads ? entry->dst : entry->src).at.where;
                if (entry->file->is.is_source != reads || is_host_side(where) != on_host) continue;
                tasks.push_back(staging_task_of(entry->task(), *entry->file));
                if (tasks.size() == threshold::max_staged_entries) submit();
            }
            submit();
        }
    }
    if (std::ranges::any_of(entries, [](const batch_entry* e) { return e->dst.plain(); }))
        work.drain();
}

} // namespace ferry::inline FERRY_ABI::detail
