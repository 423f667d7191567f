#include <nlohmann/json.hpp>

#include "support/folder.hpp"

#include "support/prelude.hpp"

TEST_SUITE_BEGIN("trace");

namespace {

using nlohmann::json;

/// The file of a new process of this test. In that process it gives null.
json traced(const std::string& expected_output = "") {
    const temporary_folder folder;
    const auto child = rerun({"FERRY_TRACE= \"" + (folder / "Run %p.json").native() + "\" "});
    if (!child) return nullptr;
    CHECK(child->status == 0);
    CHECK_SAYS(child->output, expected_output);
    const std::filesystem::path file = *std::filesystem::directory_iterator(folder.path);
    CHECK(file.filename().native().find_first_not_of("Run 0123456789.json") == std::string::npos);
    CHECK(std::filesystem::file_size(file) <= 64 * MiB);
    return expected_output.empty() ? json::parse(std::ifstream(file))
                                   : json(json::accept(std::ifstream(file)));
}

std::vector<json> named(const json& events, const std::string& name) {
    std::vector<json> found;
    std::ranges::copy_if(events, std::back_inserter(found),
                         [&](const json& e) { return e["name"] == name; });
    return found;
}

} // namespace

TEST_CASE("the trace has each stream's work, the host's waits, and the bytes in use") {
    const json events = traced();
    if (events.is_null()) {
        const ferry::stream a = free_stream();
        const ferry::stream b = free_stream();
        ferry::device_span<int> d(1000, ferry::no_init, a);
        ferry::pinned_span<int> p(1000, a);
        d.label("a \"b\"\\\n\xff\xed\xa0\x80 \xc3\xa9");
        hold held(a);
        ferry::copy(d, p, a);
        b.wait(a);
        ferry::copy(p, d, b);
        held.release_soon();
        CHECK(p[0] == 0);
        return b.synchronize();
    }
    const json up = named(events, "host_to_device").at(0);
    const json down = named(events, "device_to_host").at(0);
    CHECK(up["tid"] != down["tid"]);
    CHECK(up["args"]["bytes"] == 4000);
    CHECK(up["args"]["spans"] == "a \"b\"\\\n\ufffd\ufffd\ufffd\ufffd \u00e9");
    CHECK_SAYS(up["args"]["site"].get<std::string>(), "trace_test.cpp:");
    CHECK(down["ts"].get<double>() >= up["ts"].get<double>());
    const json wait = std::ranges::max(named(events, "wait"), {},
                                       [](const json& e) { return e["dur"].get<double>(); });
    CHECK(up["ts"].get<double>() > wait["ts"].get<double>()); // since the stream was held
    const std::vector<json> bytes = named(events, "device in use");
    REQUIRE(bytes.size() == 2);
    CHECK(bytes[0]["args"]["bytes"] == 4000);
    CHECK(bytes[1]["args"]["bytes"] == 0);
}

TEST_CASE("the bytes in use follow a span that grows in place" * doctest::skip(!has_extensions())) {
    const json events = traced();
    if (events.is_null()) {
        ferry::device_span<int, ferry::growable_allocator<int>> d(1000);
        return d.resize(1'000'000);
    }
    std::vector<std::size_t> bytes;
    for (const json& e : named(events, "device in use")) bytes.push_back(e["args"]["bytes"]);
    CHECK(bytes == std::vector<std::size_t>{4000, 4'000'000, 0});
}

TEST_CASE("a long trace ends at its limit, and is still JSON" *
          doctest::skip(!on_cpu() || under_sanitizer())) {
    const json is_valid = traced("has only the start of the run");
    if (!is_valid.is_null()) return void(CHECK(is_valid == true));
    ferry::host_span<char> x(1);
    x.label(std::string(5000, 'x'));
    for (int i = 0; i < 70'000; ++i) ferry::fill(x, 'x');
}

TEST_CASE("a trace that cannot be written is an error at the start") {
    if (!in_own_process({"FERRY_TRACE=/no/such/folder/run.json"})) return;
    CHECK_REFUSED(file, "FERRY_TRACE: cannot create \"/no/such/folder/run.json\"",
                  ferry::host_span<int>(1));
}

TEST_CASE("FERRY_TRACE wants a path, and not a switch") {
    if (!in_own_process({"FERRY_TRACE=On"})) return;
    CHECK_REFUSED(misuse, "the path of a file", ferry::host_span<int>(1));
}
