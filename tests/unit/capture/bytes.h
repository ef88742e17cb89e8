#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <string_view>

// Writes PostgreSQL's binary formats, and damages them.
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

inline std::string damaged(std::string bytes, std::mt19937& random) {
  for (auto edits = 1 + (random() % 3); edits > 0 && !bytes.empty(); --edits) {
    const std::size_t at = random() % bytes.size();
    switch (random() % 5) {
      case 0: bytes.resize(at); break;
      case 1: bytes.insert(at, 1, static_cast<char>(random())); break;
      case 2: bytes[at] = '\xFF'; break;
      case 3: bytes[at] = '\0'; break;
      default: bytes[at] = static_cast<char>(random());
    }
  }
  return bytes;
}

}  // namespace headrace::postgres
