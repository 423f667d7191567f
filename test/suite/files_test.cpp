// file, load and save. FERRY_SOURCES_SEED changes the random sizes and offsets.

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <mutex>
#include <set>

#include "support/folder.hpp"
#include "support/system_calls.hpp"

#include "support/prelude.hpp"

TEST_SUITE_BEGIN("files");

namespace {

namespace fs = std::filesystem;
using ferry::space;

bool cannot_intercept() { return FERRY_IS_SHARED; }

std::mt19937_64 seeded() { return std::mt19937_64(setting("FERRY_SOURCES_SEED", 1)); }

std::vector<char> bytes_of(const std::vector<int>& values, std::size_t lead) {
    std::vector<char> all(lead, 'x');
    const auto* const start = reinterpret_cast<const char*>(values.data());
    all.insert(all.end(), start, start + values.size() * sizeof(int));
    return all;
}

std::ptrdiff_t open_descriptors() {
    return std::distance(fs::directory_iterator("/proc/self/fd"), {});
}

} // namespace

TEST_CASE_TEMPLATE("any range of a file goes to and from every space", Owner, ALL_OWNERS) {
    const temporary_folder folder;
    const ferry::stream s = free_stream();
    auto random = seeded();
    for (int round = 0; round < 24; ++round) {
        const std::vector<int> values =
            counting(round == 0 ? 0 : log_uniform(random, 3 * MiB), round);
        const std::size_t lead = random() % 9000;
        const ferry::stream_ref on = round % 2 == 0 ? ferry::stream_ref() : s;
        CAPTURE(values.size());
        write_file(folder / "in", bytes_of(values, lead));
        Owner memory(values.size() + 2, -1);
        const auto middle = memory.subspan(1, values.size());
        ferry::copy(middle, ferry::file(folder / "in").as<int>(lead), on);
        const auto out = ferry::file::create(folder / "out");
        ferry::copy(out.as<int>(lead, values.size()), middle, on);
        ferry::copy(out.as<char>(0, lead), std::vector<char>(lead, 'x'));
        CHECK(contents(middle) == values);
        CHECK(memory.read(0) + memory.read(values.size() + 1) == -2);
        CHECK(read_file<char>(folder / "out") == bytes_of(values, lead));
    }
}

TEST_CASE_TEMPLATE("a grid's elements are in row-major order in the file, whatever its layout",
                   Grid, ferry::host_grid<int, 3>, ferry::pinned_grid<int, 3>,
                   ferry::device_grid<int, 3>) {
    const temporary_folder folder;
    auto random = seeded();
    for (const ferry::layout order : {ferry::row_major, ferry::padded, ferry::column_major}) {
        for (const std::size_t most : {9, 140}) {
            Grid grid({1 + random() % most, 2 + random() % most, 1 + random() % most}, order);
            const auto part =
                grid.slice(ferry::all, ferry::interval{1, grid.extent(1)}, ferry::all);
            const std::vector<int> values = counting(part.size());
            ferry::save(folder / "a", values);
            ferry::copy(part, ferry::file(folder / "a").as<int>());
            CHECK(contents(part) == values);
            CHECK(all_equal(contents(grid.slice(ferry::all, 0, ferry::all)), 0));
            ferry::save(folder / "b", part);
            CHECK(read_file(folder / "b") == values);
        }
    }
}

TEST_CASE("load gives a span or a grid in any space, and an empty file an empty span") {
    const temporary_folder folder;
    const std::string path = folder / "a b\n\xff.bin";
    const ferry::stream s;
    ferry::save(path, ferry::to_device(counting(12), s), s);
    const ferry::device_span<int> flat = ferry::load<int>(path, s);
    CHECK(contents(flat) == counting(12));
    CHECK(ferry::load<int, space::pinned>(path.c_str(), s)[11] == 12);
    CHECK(ferry::load<int, space::host>(std::string_view(path), {3, 4})(2, 1) == 10);
    CHECK(contents(ferry::load<int>(path, {4, 3}, s)) == counting(12));
    CHECK(contents(ferry::to_device(ferry::file(path).as<int>(4, 2), s)) == counting(2, 2));
    CHECK(ferry::to_vector(ferry::file(path).as<int>(40)) == counting(2, 11));
    CHECK_REFUSED(size_mismatch, "60 bytes, but", ferry::load<int>(path, {5, 3}));
    ferry::save(path, ferry::device_span<int>());
    CHECK(ferry::load<int>(path).empty());
}

TEST_CASE("offsets past 4 GiB and names of the greatest length work") {
    const temporary_folder folder;
    const fs::path path = folder / std::string(255, 'n');
    const auto d = ferry::to_device(counting(400'000));
    ferry::save(path,
                [&](const ferry::file& f) { ferry::copy(f.as<int>(5 * GiB + 1, d.size()), d); });
    const ferry::file f(path);
    CHECK(f.size() == 5 * GiB + 1 + d.size_bytes());
    ferry::device_span<int> back(d.size());
    ferry::copy(back, f.as<int>(5 * GiB + 1));
    CHECK(contents(back) == contents(d));
}

TEST_CASE("bad input names the path and the cause, and moves nothing") {
    const temporary_folder folder;
    const fs::path ten = folder / "ten\n";
    write_file(ten, std::vector<char>(10, 'x'));
    REQUIRE(mkfifo((folder / "pipe").c_str(), 0600) == 0);
    ferry::device_span<int> d(2, 7);
    const ferry::file f(ten);

    CHECK_REFUSED(file, "files_test.cpp:", ferry::load<int>(folder / "none"));
    CHECK_REFUSED(file, "none\": No such file", ferry::load<int>(folder / "none"));
    CHECK_REFUSED(file, "No such file", ferry::load<int>(""));
    CHECK_REFUSED(file, "No such file", ferry::save("", d));
    CHECK_REFUSED(file, "No such file", ferry::save(folder / "none/a", d));
    CHECK_REFUSED(file, "too long", ferry::save(folder / std::string(256, 'n'), d));
    CHECK_REFUSED(file, "null character", ferry::save(ten.native() + '\0' + 'x', d));
    CHECK_REFUSED(file, "is a directory", ferry::file(folder.path));
    CHECK_REFUSED(file, "is a directory", ferry::save(folder.path, d));
    CHECK_REFUSED(file, "is a pipe", ferry::file(folder / "pipe"));
    CHECK_REFUSED(file, "is a pipe", ferry::save(folder / "pipe", d));
    CHECK_REFUSED(file, "does not know its own size", ferry::load<char>("/proc/self/status"));
    CHECK_REFUSED(size_mismatch, "ten\\x0a\" has 10 bytes, which is no whole",
                  ferry::load<int>(ten));
    CHECK_REFUSED(out_of_range, "8 bytes from offset 3 run past the end", f.as<int>(3, 2));
    CHECK_REFUSED(out_of_range, "offset 11 is past the end", f.as<char>(11));
    CHECK_REFUSED(out_of_range, "negative", f.as<int>(-1, 2));
    CHECK_REFUSED(size_mismatch, "holds 2 elements", ferry::copy(d, f.as<int>(0, 1)));
    CHECK_REFUSED(misuse, "open for reading", ferry::copy(f.as<int>(0, 2), d));
    CHECK_REFUSED(misuse, "not open", ferry::file().size());
    CHECK_REFUSED(misuse, "file::as", ferry::copy(d, ferry::file_view<int>()));
    const auto view = f.as<int>(0, 2);
    fs::resize_file(ten, 7);
    CHECK_REFUSED(out_of_range, "which has 7", ferry::copy(d, view));
    CHECK(all_equal(contents(d), 7));
    CHECK(folder.entries() == 2);
}

TEST_CASE("a file that the user may not read or write is refused" *
          doctest::skip(under_sanitizer())) { // LeakSanitizer cannot inspect another user's process
    if (!in_own_process({"FERRY_BACKEND=cpu"})) return;
    constexpr uid_t nobody = 65534;
    if (geteuid() == 0) REQUIRE(seteuid(nobody) == 0);
    const temporary_folder folder;
    ferry::save(folder / "a", counting(3));
    fs::permissions(folder / "a", fs::perms::owner_read);
    CHECK_REFUSED(file, "Permission denied", ferry::save(folder / "a", counting(4)));
    CHECK(read_file(folder / "a") == counting(3));
    fs::permissions(folder / "a", fs::perms::none);
    CHECK_REFUSED(file, "Permission denied", ferry::file(folder / "a"));
}

TEST_CASE("save keeps a link and the permissions, and may read the file that it replaces") {
    const temporary_folder folder;
    ferry::save(folder / "real", counting(3));
    fs::permissions(folder / "real", fs::perms::owner_read | fs::perms::owner_write);
    fs::create_symlink("real", folder / "link");
    const ferry::file old(folder / "link");
    ferry::save(folder / "link", counting(5, 10));
    CHECK(fs::is_symlink(folder / "link"));
    CHECK(read_file(folder / "real") == counting(5, 10));
    CHECK(fs::status(folder / "real").permissions() ==
          (fs::perms::owner_read | fs::perms::owner_write));
    std::vector<int> before(3);
    ferry::copy(before, old.as<int>());
    CHECK(before == counting(3));
    CHECK(folder.entries() == 2);
}

TEST_CASE("a save that is killed halfway leaves the old file, and nothing else") {
    const temporary_folder folder;
    write_file(folder / "a", counting(3));
    const auto child = rerun({"FERRY_TEST_FILE=" + (folder / "a").native()});
    if (!child) {
        fs::remove_all(folder.path);
        // NOLINTNEXTLINE(concurrency-mt-unsafe)
        ferry::save(std::getenv("FERRY_TEST_FILE"), [](const ferry::file& f) {
            ferry::copy(f.as<int>(0, MiB), ferry::to_device(counting(MiB)));
            (void)std::raise(SIGKILL);
        });
        return;
    }
    CHECK(child->status == 128 + SIGKILL);
    CHECK(read_file(folder / "a") == counting(3));
    CHECK(folder.entries() == 1);
}

TEST_CASE("with each system call failed in turn, a save is whole or not at all" *
          doctest::skip(cannot_intercept())) {
    const temporary_folder folder;
    const fs::path path = folder / "a";
    const std::vector<int> values = counting(300'000);
    const auto d = ferry::to_device(values);
    ferry::save(path, d);
    const std::ptrdiff_t descriptors = open_descriptors();
    std::set<std::string> failed;
    std::mutex mutex;
    for (const bool has_unnamed_files : {true, false}) {
        bool struck = true;
        for (int nth = 0; struck; ++nth) {
            write_file(path, counting(3));
            struck = false;
            bool renamed = false;
            int left = nth;
            std::string message;
            try {
                const intercepted_calls calls([&](std::string_view name) {
                    const std::scoped_lock held(mutex);
                    if (name == "unnamed openat" && !has_unnamed_files) return EOPNOTSUPP;
                    renamed = renamed || (name == "renameat" && left != 0);
                    if (left-- != 0) return 0;
                    struck = true;
                    failed.emplace(name);
                    return ENOSPC;
                });
                ferry::save(path, d);
                CHECK(contents(ferry::load<int>(path)) == values);
            } catch (const ferry::error& e) {
                message = e.what();
                CHECK_SAYS(message, path.native() + "\": No space left");
                CHECK_SAYS(message, "files_test.cpp:");
            }
            CHECK(struck == !message.empty());
            CHECK(read_file(path) == (renamed ? values : counting(3)));
            CHECK(folder.entries() == 1);
        }
    }
    CHECK(failed.size() == 12);
    CHECK(open_descriptors() == descriptors);
}

TEST_CASE("short and interrupted calls are retried" * doctest::skip(cannot_intercept())) {
    const temporary_folder folder;
    const std::vector<int> values = counting(MiB);
    const auto d = ferry::to_device(values);
    ferry::save(folder / "a", d);
    std::atomic<int> count = 0;
    const intercepted_calls calls([&](std::string_view) { return ++count % 2 == 1 ? EINTR : 0; },
                                  9999);
    ferry::save(folder / "a", d);
    CHECK(contents(ferry::load<int>(folder / "a")) == values);
    CHECK(count > 1600);
}

TEST_CASE("a file that shrinks during the read is an error" * doctest::skip(cannot_intercept())) {
    const temporary_folder folder;
    write_file(folder / "a", counting(4 * MiB));
    const ferry::file f(folder / "a");
    ferry::device_span<int> d(4 * MiB);
    std::atomic<int> reads = 0;
    const intercepted_calls calls([&](std::string_view name) {
        if (name == "pread" && ++reads == 20) fs::resize_file(folder / "a", 6 * MiB);
        return 0;
    });
    const std::string message = refusal(ferry::errc::file, [&] { ferry::copy(d, f.as<int>()); });
    CHECK_SAYS(message, "shrank to 6291456 bytes");
    CHECK_SAYS(message, "files_test.cpp:");
}

TEST_CASE("slow buffered reads give way to direct ones, at any offset" *
          doctest::skip(cannot_intercept() || under_sanitizer())) {
    const temporary_folder folder;
    const std::vector<int> values = counting(12 * MiB + 7);
    write_file(folder / "a", bytes_of(values, 1001));
    for (const int refusal : {0, EINVAL}) {
        ferry::device_span<int> d(values.size());
        std::atomic<int> direct = 0;
        const intercepted_calls calls([&](std::string_view name) {
            if (name == "pread") std::this_thread::sleep_for(400us);
            return name.starts_with("direct") ? (++direct, refusal) : 0;
        });
        ferry::copy(d, ferry::file(folder / "a").as<int>(1001));
        CHECK(direct > 0);
        CHECK(contents(d) == values);
    }
}

TEST_CASE("a batch reads and writes many ranges of files, beside its other entries") {
    const temporary_folder folder;
    const std::vector<int> values = counting(4 * MiB);
    write_file(folder / "in", values);
    const auto source = ferry::to_device(values);
    ferry::device_span<int> d(values.size());
    ferry::device_span<int> far(values.size(),
                                ferry::device_allocator<int>(has_two_devices() ? 1 : 0));
    std::vector<int> plain(values.size());
    ferry::device_grid<int, 2> grid({300, 1000}, ferry::column_major);
    ferry::device_span<int> other(100);
    auto random = seeded();
    ferry::batch b;
    { // the batch keeps both open
        const ferry::file in(folder / "in");
        const auto out = ferry::file::create(folder / "out");
        for (std::size_t at = 0, n = 0; at < values.size(); at += n) {
            n = std::min(log_uniform(random, MiB / 2) - 1, values.size() - at);
            const auto part = in.as<int>(at * sizeof(int), n);
            b.add(d.subspan(at, n), part).add(far.subspan(at, n), part);
            b.add(std::span(plain).subspan(at, n), part);
            const auto target = out.as<int>(at * sizeof(int), n);
            n % 2 == 0 ? b.add(target, source.subspan(at, n))
                       : b.add(target, std::span(values).subspan(at, n));
        }
        b.add(grid, in.as<int>(0, grid.size())).add(other, source.first(100));
    }
    ferry::copy(b, free_stream());
    CHECK(plain == values);
    CHECK(read_file(folder / "out") == values);
    CHECK(contents(d) == values);
    CHECK(contents(far) == values);
    CHECK(contents(grid) == counting(grid.size()));
    CHECK(contents(other) == counting(100));
}

TEST_CASE("a batch with files is checked before any of it runs") {
    const temporary_folder folder;
    const auto out = ferry::file::create(folder / "a");
    ferry::copy(out.as<int>(0, 8), counting(8));
    const ferry::file in(folder / "a");
    ferry::device_span<int> d(8);
    const auto run = [](const ferry::batch& b) { ferry::copy(b); };
    CHECK_REFUSED(
        overlap, "share bytes",
        run(ferry::batch().add(out.as<int>(0, 2), d.first(2)).add(out.as<int>(7, 2), d.last(2))));
    CHECK_REFUSED(
        overlap, "share bytes",
        run(ferry::batch().add(d.first(4), in.as<int>(0, 4)).add(out.as<int>(12, 2), d.last(2))));
    CHECK_REFUSED(
        overlap, "entry",
        run(ferry::batch().add(d.first(5), in.as<int>(0, 5)).add(d.last(4), in.as<int>(0, 4))));
    CHECK_REFUSED(
        out_of_range, "past the end",
        run(ferry::batch().add(d.first(2), in.as<int>(0, 2)).add(d.last(2), out.as<int>(99, 2))));
    CHECK(all_equal(contents(d), 0));
    CHECK(read_file(folder / "a") == counting(8));
}

TEST_CASE("a file is read and written in the stream's order") {
    const temporary_folder folder;
    const ferry::stream s = free_stream();
    ferry::device_span<int> d(100, 1, s);
    const auto f = ferry::file::create(folder / "a");
    {
        hold held(s);
        launch_add(d.on(s), 1, s);
        held.release_soon();
        ferry::copy(f.as<int>(0, 100), d, s);
        CHECK(all_equal(read_file(folder / "a"), 2));
    }
    s.enqueue([&] { std::this_thread::sleep_for(50ms), write_file(folder / "a", counting(100)); });
    ferry::copy(d, f.as<int>(0, 100), s);
    CHECK(contents(d) == counting(100));
    s.enqueue([&] { std::this_thread::sleep_for(50ms), write_file(folder / "b", counting(7)); });
    CHECK(contents(ferry::load<int>(folder / "b", s)) == counting(7));
}

TEST_CASE("a plain range of managed memory has the file's elements on return" *
          doctest::skip(!has_extensions())) {
    const temporary_folder folder;
    write_file(folder / "a", counting(50'000));
    const ferry::stream s = free_stream();
    std::vector<int, ferry::managed_allocator<int>> m(50'000);
    const auto all = ferry::file(folder / "a").as<int>();
    ferry::copy(m, all, s);
    for (const bool in_batch : {false, true}) {
        m.back() = 0;
        hold held(s);
        held.release_soon();
        in_batch ? ferry::copy(ferry::batch().add(m, all), s) : ferry::copy(m, all, s);
        CHECK(m.back() == 50'000);
    }
}

TEST_CASE("nothing writes a saved file after its save") {
    const temporary_folder folder;
    ferry::file_view<int> kept;
    ferry::save(folder / "a", [&](ferry::file& f) { kept = f.as<int>(0, 2); });
    CHECK_REFUSED(misuse, "has ended", ferry::copy(kept, counting(2)));
}

TEST_CASE("a file cannot be captured" * doctest::skip(!has_graphs())) {
    const temporary_folder folder;
    const ferry::stream s;
    ferry::device_span<int> d(2, s);
    const auto part = ferry::file::create(folder / "a").as<int>(0, 2);
    ferry::batch b;
    b.add(part, d);
    const ferry::graph valid = s.capture([&] {
        CHECK_REFUSED(capture, "still valid", ferry::copy(part, d, s));
        CHECK_REFUSED(capture, "still valid", ferry::copy(b, s));
    });
}
