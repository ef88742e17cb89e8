#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

// Writes PostgreSQL's binary formats.
namespace headrace::postgres {

template <std::integral T>
std::string big_endian(T value) {
  std::string bytes;
  for (std::size_t place = sizeof(T); place-- > 0;) {
    bytes.push_back(static_cast<char>(static_cast<std::uint64_t>(value) >> (8 * place)));
  }
  return bytes;
}

inline std::string int16(int value) { return big_endian(static_cast<std::int16_t>(value)); }
inline std::string int32(std::int32_t value) { return big_endian(value); }
inline std::string int64(std::int64_t value) { return big_endian(value); }

inline std::string sized(std::string_view bytes) {
  return int32(static_cast<std::int32_t>(bytes.size())) + std::string(bytes);
}

inline std::string copy_header() { return std::string("PGCOPY\n\377\r\n\0", 11) + int64(0); }

}  // namespace headrace::postgres
