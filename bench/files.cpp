#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <cstdio>
#include <utility>

#include "conditions.hpp"

namespace {

constexpr std::size_t file_size = 2 * GiB;

class open_file {
public:
    open_file(const std::string& path, int flags) : number(open(path.c_str(), flags, 0600)) {
        if (number < 0) throw skipped("it cannot open " + path + " in every way");
    }
    open_file(open_file&&) = delete;
    ~open_file() { close(number); }

    const int number;
};

void map_and_copy(const std::string& path, device_bytes& d) {
    const open_file f(path, O_RDONLY);
    void* const mapped = mmap(nullptr, d.size(), PROT_READ, MAP_PRIVATE, f.number, 0);
    cuda(cudaMemcpy(d.data(), mapped, d.size(), cudaMemcpyDefault));
    munmap(mapped, d.size());
}

/// Only into host memory, in pieces of 4 MiB.
void read_on_threads(const std::string& path, std::size_t size, int flags, unsigned threads) {
    constexpr std::size_t piece = 4 * MiB;
    const open_file f(path, flags);
    std::atomic<std::size_t> next = 0;
    const action reader = [&] {
        const std::unique_ptr<void, void (*)(void*)> buffer(std::aligned_alloc(4 * KiB, piece),
                                                            std::free);
        for (std::size_t at = 0; (at = next.fetch_add(piece)) < size;)
            expect(
                std::cmp_equal(pread(f.number, buffer.get(), piece, static_cast<off_t>(at)), piece),
                "a read");
    };
    together(std::vector(threads, reader), 1)();
}

/// The middle one of three runs, with `before` untimed.
double after(const action& before, const action& work) {
    std::array<double, 3> times{};
    for (double& one : times) one = (before(), median_seconds(work, 1));
    std::ranges::sort(times);
    return times[1];
}

void saving(results& out, const std::string& path, const device_bytes& d, bytes& plain) {
    const action remove = [&] { (void)std::remove(path.c_str()); };
    const double theirs = after(remove, [&] {
        cuda(cudaMemcpy(plain.data(), d.data(), d.size(), cudaMemcpyDefault));
        std::FILE* const f = std::fopen(path.c_str(), "wb");
        expect(f != nullptr && std::fwrite(plain.data(), d.size(), 1, f) == 1 &&
                   std::fclose(f) == 0,
               "a write");
    });
    const double ours = after(
        remove, [&] { ferry::copy(ferry::file::create(path).as<std::byte>(0, d.size()), d); });
    ferry::file(path).flush();
    const std::string name = "writing 2 GiB, before the flush, beside ";
    out.rate(name + "cudaMemcpy and fwrite", {ours, theirs}, d.size());
    beside_peer(out, name + "safetensors", "save", ours, d.size());
}

void tensors(results& out, const ferry::file& f, const bytes& plain, double seconds_for_all) {
    std::mt19937 random(traces.seed);
    std::vector<device_bytes> spans(1000);
    const ferry::stream s;
    std::vector<std::size_t> offsets;
    std::size_t total = 0;
    for (device_bytes& one : spans) {
        const auto size =
            static_cast<std::size_t>(std::exp2(std::uniform_real_distribution<>(12, 25)(random)));
        one = device_bytes(size, ferry::no_init, s);
        offsets.push_back(total % (file_size - 32 * MiB));
        total += size;
    }
    const action run = [&] {
        ferry::batch all;
        for (std::size_t i = 0; i < spans.size(); ++i)
            all.add(spans[i], f.as<std::byte>(offsets[i], spans[i].size()));
        ferry::copy(all, s);
        s.synchronize();
    };
    out.rate("1000 tensors of 4 KiB to 32 MiB, beside one read",
             {median_seconds(run, 7), seconds_for_all / file_size * static_cast<double>(total)},
             total);
    for (std::size_t i = 0; i < spans.size(); i += 37)
        expect_equal(spans[i], std::span(plain).subspan(offsets[i], spans[i].size()), "a tensor");
}

void short_reads(results& out, const std::string& path, device_bytes& d) {
    const ferry::file f(path);
    const open_file raw(path, O_RDONLY);
    const ferry::stream s;
    for (const std::size_t size : {4 * KiB, 200 * KiB, 1500 * KiB, 20 * MiB}) {
        bytes buffer(size);
        std::size_t at = 0;
        const auto next = [&] {
            return (at += size) % GiB;
        }; // which is in none of the CPU's caches
        const action ours =
            queued(1, s, [&] { ferry::copy(d.first(size), f.as<std::byte>(next(), size), s); });
        const action theirs = queued(1, s, [&] {
            expect(pread(raw.number, buffer.data(), size, static_cast<off_t>(next())) > 0,
                   "a read");
            ferry::copy(d.first(size), buffer, s);
        });
        out.time(size_text(size) + ", beside pread and copy",
                 compare(ours, theirs, 0.15, other_work));
    }
}

void uncached(results& out, const std::string& path, device_bytes& d) {
    constexpr std::size_t size = GiB;
    const action drop = [&] {
        posix_fadvise(open_file(path, O_RDONLY).number, 0, 0, POSIX_FADV_DONTNEED);
    };
    const auto by_hand = [&](int flags, unsigned threads) {
        return after(drop, [&] { read_on_threads(path, size, flags, threads); });
    };
    const double best =
        std::min({by_hand(O_RDONLY, 1), by_hand(O_RDONLY, 8), by_hand(O_RDONLY | O_DIRECT, 8)});
    const double ours =
        after(drop, [&] { ferry::copy(d.first(size), ferry::file(path).as<std::byte>(0, size)); });
    out.rate("1 GiB not cached, beside the best buffered or direct reads", {ours, best}, size);
}

} // namespace

void file(results& out) {
    const scratch_folder folder;
    const std::string path = folder.path() + "/data";
    bytes plain = noise(file_size);
    device_bytes d = ferry::to_device(plain);
    saving(out, path, d, plain);

    const action ours = [&] { ferry::copy(d, ferry::file(path).as<std::byte>()); };
    const timing cached = compare(ours, [&] { ferry::copy(d, plain); });
    const std::string name = "2 GiB from the page cache, beside ";
    out.rate(name + "ferry's upload of a vector", cached, file_size);
    out.rate(name + "mmap and cudaMemcpy",
             {cached.ferry, median_seconds([&] { map_and_copy(path, d); }, 3)}, file_size);
    beside_peer(out, name + "safetensors", "load", cached.ferry, file_size);
    tensors(out, ferry::file(path), plain, cached.ferry);
    short_reads(out, path, d);
    ferry::fill(d, std::byte{0});
    ferry::copy(d.last(GiB), ferry::file(path).as<std::byte>(GiB));
    uncached(out, path, d);
    expect_equal(d, plain, "the file");
}
