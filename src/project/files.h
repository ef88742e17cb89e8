#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace headrace {

// The text of `folder / file`, without a byte order mark and with LF line ends. Throws unless it is UTF-8.
[[nodiscard]] std::string read_text_file(const std::filesystem::path& folder, const std::string& file);

// Writes the file whole and durably, or not at all. Returns false, and leaves it alone, if it exists.
bool write_new_file(const std::filesystem::path& path, std::string_view text);

}  // namespace headrace
