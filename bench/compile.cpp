// Times the build's own commands for the three files in compiled/.

#include <cstdlib>
#include <filesystem>

#include "harness.hpp"

namespace {

void shell(const std::string& command) {
    // NOLINTNEXTLINE(bugprone-command-processor, concurrency-mt-unsafe)
    expect(std::system(("cd '" FERRY_BUILD_DIR "' && " + command).c_str()) == 0, command);
}

/// Builds the file's target once, and gives the compiler's command alone to run again.
action compiler_for(const std::string& file) {
    const std::string target = "compiled_" + file.substr(0, file.find('.'));
    shell("'" FERRY_NINJA "' " + target +
          " >/dev/null && '" FERRY_NINJA "' -t commands -s bench/CMakeFiles/" + target +
          ".dir/compiled/" + file + ".o >" + target + ".sh");
    return [target] { shell("sh " + target + ".sh"); };
}

} // namespace

void compile(results& out) {
    if (!std::filesystem::exists(FERRY_BUILD_DIR "/build.ninja"))
        throw skipped("it needs the build tree");
    const action thrust = compiler_for("thrust.cu");
    out.time("importing, beside Thrust under nvcc", compare(compiler_for("importing.cpp"), thrust));
    out.time("including under nvcc, beside Thrust", compare(compiler_for("including.cu"), thrust));
}
