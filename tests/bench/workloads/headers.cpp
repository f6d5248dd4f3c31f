// Keeps a compiler busy with the standard library's templates.
#include <filesystem>
#include <future>
#include <map>
#include <regex>

std::map<std::string, int> matches(const std::filesystem::path &folder, const std::regex &pattern) {
    std::map<std::string, int> found;
    for (const auto &entry : std::filesystem::recursive_directory_iterator(folder))
        found[entry.path().extension()] += std::async([&] {
            std::regex stem(entry.path().stem().string());
            return std::regex_search(entry.path().string(), stem) || std::regex_match("", pattern);
        }).get();
    return found;
}
