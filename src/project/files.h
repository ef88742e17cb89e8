#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace headrace {

// Drops a byte order mark and makes every line end in LF. Throws, naming `file`, unless the bytes are UTF-8.
[[nodiscard]] std::string decode_text(std::string_view bytes, const std::string& file);

// The decoded text of `folder / file`.
[[nodiscard]] std::string read_text_file(const std::filesystem::path& folder, const std::string& file);

// Writes the file whole and durably, or not at all. Returns false, and leaves it alone, if it exists.
bool write_new_file(const std::filesystem::path& path, std::string_view text);

}  // namespace headrace
