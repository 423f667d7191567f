#include <array>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <map>

#include "harness.hpp"

namespace {

std::map<std::string, double> time_peers() {
    // Through the environment, so that the shell reads no path.
    // NOLINTBEGIN(concurrency-mt-unsafe, bugprone-command-processor)
    setenv("PEERS", (traces.pytorch + "/peers.py").c_str(), 1);
    const scratch_folder folder;
    setenv("FOLDER", folder.path().c_str(), 1);
    std::FILE* const output = popen(R"(python3 "$PEERS" "$FOLDER")", "r");
    // NOLINTEND(concurrency-mt-unsafe, bugprone-command-processor)
    expect(output != nullptr, "starting python3");
    std::map<std::string, double> seconds;
    for (std::array<char, 100> line{}; std::fgets(line.data(), line.size(), output) != nullptr;) {
        const std::string words = line.data();
        seconds[words.substr(0, words.find(' '))] = std::stod(words.substr(words.find(' ')));
    }
    expect(pclose(output) == 0, "peers.py");
    return seconds;
}

} // namespace

scratch_folder::scratch_folder()
    : path_(std::filesystem::temp_directory_path() / "ferry-bench-XXXXXX") {
    expect(mkdtemp(path_.data()) != nullptr, "making " + path_);
}

scratch_folder::~scratch_folder() { std::filesystem::remove_all(path_); }

void beside_peer(results& out, const std::string& name, const std::string& job, double ours,
                 std::size_t size) {
    if (traces.pytorch.empty()) return;
    static const std::map<std::string, double> seconds = time_peers();
    out.rate(name, {ours, seconds.at(job)}, size);
}
