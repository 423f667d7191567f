// transform, gather and to_device_jagged, beside the temporary that a program would otherwise
// build.

#include <numeric>

#include "conditions.hpp"

namespace {

template <class T> void upload_by_driver(T* device, const std::vector<T>& temporary) {
    cuda(cudaMemcpy(device, temporary.data(), temporary.size() * sizeof(T), cudaMemcpyDefault));
}

/// Each job has `ours`, `on_host`, which builds the temporary, and `d`.
template <class Job>
double beside_loop(results& out, const std::string& name, Job& job, std::size_t size) {
    const double theirs = median_seconds([&] { upload_by_driver(job.d.data(), job.on_host()); }, 3);
    ferry::fill(job.d, {});
    const double ours = median_seconds([&] { job.ours(), job.s.synchronize(); }, 15);
    expect_equal(job.d, job.on_host(), name);
    out.rate(name + ", beside a loop and cudaMemcpy", {ours, theirs}, size);
    return ours;
}

template <class Job> void short_job(results& out, const std::string& name, Job job) {
    const action theirs = queued(1, job.s, [&] { ferry::copy(job.d, job.on_host(), job.s); });
    const action ours = queued(1, job.s, [&] { job.ours(); });
    out.time(name + ", beside a loop and copy", compare(ours, theirs, 0.15, other_work));
}

struct conversion {
    explicit conversion(std::size_t n) : doubles(n), d(n) {
        std::iota(doubles.begin(), doubles.end(), 0.5);
    }
    void ours() {
        ferry::transform(d, doubles, [](double x) { return static_cast<float>(x); }, s);
    }
    [[nodiscard]] std::vector<float> on_host() const { return {doubles.begin(), doubles.end()}; }

    std::vector<double> doubles;
    ferry::device_span<float> d;
    ferry::stream s;
};

struct lookup {
    lookup(const bytes& all, std::size_t n, std::size_t row_bytes)
        : table(all), width(row_bytes), indices(n), d(n * width) {
        std::mt19937 random(traces.seed);
        for (std::int64_t& i : indices)
            i = static_cast<std::int64_t>(random() % (table.size() / width));
    }
    void ours() {
        ferry::gather(ferry::as_grid(d, {indices.size(), width}),
                      ferry::as_grid(table, {table.size() / width, width}), indices, s);
    }
    [[nodiscard]] bytes on_host() const {
        bytes rows(d.size());
        for (std::size_t i = 0; i < indices.size(); ++i)
            std::memcpy(&rows[i * width], &table[indices[i] * width], width);
        return rows;
    }

    const bytes& table;
    std::size_t width;
    std::vector<std::int64_t> indices;
    device_bytes d;
    ferry::stream s;
};

} // namespace

void transform(results& out) {
    conversion job(64 * MiB);
    const std::size_t size = job.doubles.size() * sizeof(double);
    const std::string name = "64M doubles to floats";
    const double ours = beside_loop(out, name, job, size);
    const raw_memory locked = raw_pinned(size);
    const raw_memory wide = raw_device(size);
    const action whole = [&] {
        cuda(cudaMemcpy(wide.get(), locked.get(), size, cudaMemcpyDefault));
    };
    out.rate(name + ", beside a pinned copy of the doubles", {ours, median_seconds(whole, 5)},
             size);
    beside_peer(out, name + ", beside PyTorch", "transform", ours, size);
    beside_peer(out, name + ", beside PyTorch through a kept pinned tensor", "transform_pinned",
                ours, size);

    const action down = [&] { ferry::transform(job.doubles, job.d, [](float x) { return x; }); };
    const action by_hand = [&] {
        std::vector<float> floats(job.d.size());
        cuda(cudaMemcpy(floats.data(), job.d.data(), job.d.size_bytes(), cudaMemcpyDefault));
        std::ranges::copy(floats, job.doubles.begin());
    };
    out.rate("the same back, beside cudaMemcpy and a loop",
             {median_seconds(down, 9), median_seconds(by_hand, 3)}, size);
    for (const std::size_t n : {100, 20'000, 150'000, 1'000'000})
        short_job(out, std::to_string(n) + " doubles", conversion(n));
}

void gather(results& out) {
    const bytes table = noise(2 * GiB);
    lookup job(table, 512 * KiB, 512);
    const std::string name = "512K rows of 512 B from 2 GiB";
    const double ours = beside_loop(out, name, job, job.d.size());
    beside_peer(out, name + ", beside PyTorch", "gather", ours, job.d.size());
    beside_peer(out, name + ", beside PyTorch through a kept pinned tensor", "gather_pinned", ours,
                job.d.size());
    lookup narrow(table, 4 * MiB, 4);
    beside_loop(out, "4M elements of 4 B", narrow, narrow.d.size());
    for (const std::size_t n : {8, 300, 4000})
        short_job(out, std::to_string(n) + " rows", lookup(table, n, 512));
}

void jagged(results& out) {
    const ferry::stream s;
    for (const std::size_t n : {1'000'000, 10, 2000, 30'000}) {
        std::mt19937 random(traces.seed);
        std::vector<std::vector<int>> lists(n);
        for (std::vector<int>& one : lists) one.assign(random() % 81, static_cast<int>(random()));
        std::vector<int> flat;
        std::vector<std::size_t> offsets;
        const action flatten = [&] {
            offsets = std::vector<std::size_t>(n + 1);
            for (std::size_t i = 0; i < n; ++i) offsets[i + 1] = offsets[i] + lists[i].size();
            flat = std::vector<int>();
            flat.reserve(offsets.back());
            for (const std::vector<int>& one : lists)
                flat.insert(flat.end(), one.begin(), one.end());
        };
        ferry::jagged<int> made;
        const action ours = queued(1, s, [&] { made = ferry::to_device_jagged(lists, s); });
        flatten();
        ours();
        expect_equal(made.values, flat, "the values");
        expect_equal(made.offsets, offsets, "the offsets");
        const std::string name =
            std::to_string(n) + " vectors of 0 to 80 ints, beside flattening and ";
        if (n < 1'000'000) {
            const action theirs = queued(1, s, [&] {
                flatten();
                made = {ferry::to_device(flat, s), ferry::to_device(offsets, s)};
            });
            out.time(name + "copy", compare(ours, theirs, 0.15, other_work));
            continue;
        }
        const action theirs = [&] {
            flatten();
            upload_by_driver(made.values.data(), flat);
            upload_by_driver(made.offsets.data(), offsets);
        };
        out.rate(name + "cudaMemcpy", {median_seconds(ours, 15), median_seconds(theirs, 3)},
                 flat.size() * sizeof(int));
    }
}
