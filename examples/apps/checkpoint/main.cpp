// Loads a safetensors file into typed views of one span, and saves it again.
//
//   checkpoint [IN OUT]    with no paths it makes a small file of its own
//
// The format is the header's length in 8 bytes, a JSON header, and then all the tensors' bytes.

#include <nlohmann/json.hpp>

#include <array>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <numeric>
#include <random>
#include <string>
#include <vector>

import ferry;

namespace {

using nlohmann::json;

struct checkpoint {
    json header;
    ferry::device_span<std::byte> data;

    /// `view_as` checks the size and the alignment, and `subspan` the bounds.
    template <class T> [[nodiscard]] auto tensor(const std::string& name, const char* dtype) const {
        const json& entry = header.at(name);
        if (entry.at("dtype") != dtype)
            throw std::runtime_error(name + " is no " + dtype + " tensor");
        const auto [begin, end] = entry.at("data_offsets").get<std::array<std::size_t, 2>>();
        return ferry::view_as<T>(data.subspan(begin, end - begin));
    }
};

checkpoint read(const std::filesystem::path& path, const ferry::stream& s) {
    const ferry::file f(path);
    std::array<std::uint64_t, 1> length{};
    ferry::copy(length, f.as<std::uint64_t>(0, 1));
    const auto text_in_file = f.as<char>(sizeof length, length[0]); // throws if that is too long
    std::string text(text_in_file.size(), ' ');
    ferry::copy(text, text_in_file);

    const auto rest = f.as<std::byte>(sizeof length + text.size());
    checkpoint result{json::parse(text), {rest.size(), ferry::no_init, s}};
    ferry::copy(result.data, rest, s);
    return result;
}

/// If this fails or is killed, an older file at that path is as it was.
void write(const std::filesystem::path& path, const checkpoint& model, const ferry::stream& s) {
    std::string text = model.header.dump();
    text.resize((text.size() + 7) / 8 * 8, ' ');
    const std::array<std::uint64_t, 1> length{text.size()};
    ferry::save(path, [&](const ferry::file& f) {
        ferry::copy(f.as<std::uint64_t>(0, 1), length);
        ferry::copy(f.as<char>(sizeof length, text.size()), text);
        ferry::copy(f.as<std::byte>(sizeof length + text.size(), model.data.size()), model.data, s);
    });
}

bool survives_a_round_trip(const ferry::stream& s) {
    std::vector<float> weights(1'000'000);
    std::iota(weights.begin(), weights.end(), 0.0F);
    checkpoint model{R"({
        "step": {"dtype": "I64", "shape": [], "data_offsets": [0, 8]},
        "weights": {"dtype": "F32", "shape": [1000, 1000], "data_offsets": [8, 4000008]}
    })"_json,
                     ferry::device_span<std::byte>(4'000'008, s)};
    ferry::fill(ferry::view_as<std::int64_t>(model.data.first(8)), 42, s);
    ferry::copy(ferry::view_as<float>(model.data.subspan(8)), weights, s);

    const auto path = std::filesystem::temp_directory_path() /
                      (std::to_string(std::random_device()()) + ".safetensors");
    write(path, model, s);
    const checkpoint again = read(path, s);
    std::filesystem::remove(path);
    return again.tensor<std::int64_t>("step", "I64").read(0, s) == 42 &&
           ferry::to_vector(again.tensor<float>("weights", "F32"), s) == weights;
}

} // namespace

int main(int argc, char** argv) try {
    if (!ferry::gpu_available()) ferry::use_backend("cpu");
    const ferry::stream s;
    if (argc == 1) {
        const bool right = survives_a_round_trip(s);
        std::puts(right ? "The tensors came back as they were saved." : "WRONG RESULT");
        return right ? 0 : 1;
    }
    if (argc != 3) throw std::invalid_argument("usage: checkpoint [IN OUT]");
    const checkpoint model = read(argv[1], s);
    write(argv[2], model, s);
    std::printf("%zu bytes of tensors went through the device.\n", model.data.size());
} catch (const std::exception& e) {
    (void)std::fprintf(stderr, "%s\n", e.what());
    return 1;
}
