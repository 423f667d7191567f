#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <span>
#include <vector>

/// A new, empty folder, which goes with all that is in it.
class temporary_folder {
public:
    temporary_folder() {
        std::string name = std::filesystem::temp_directory_path() / "ferry-test-XXXXXX";
        path = mkdtemp(name.data());
    }
    temporary_folder(temporary_folder&&) = delete;
    ~temporary_folder() { std::filesystem::remove_all(path); }

    std::filesystem::path operator/(const std::string& name) const { return path / name; }
    [[nodiscard]] std::ptrdiff_t entries() const {
        return std::distance(std::filesystem::directory_iterator(path), {});
    }

    std::filesystem::path path;
};

template <class T>
void write_file(const std::filesystem::path& path, const std::vector<T>& values) {
    std::ofstream(path, std::ios::binary)
        .write(reinterpret_cast<const char*>(values.data()),
               static_cast<std::streamsize>(values.size() * sizeof(T)));
}

template <class T = int> std::vector<T> read_file(const std::filesystem::path& path) {
    std::vector<T> values(std::filesystem::file_size(path) / sizeof(T));
    std::ifstream(path, std::ios::binary)
        .read(reinterpret_cast<char*>(values.data()),
              static_cast<std::streamsize>(values.size() * sizeof(T)));
    return values;
}
