#pragma once

#include <cstddef>

// Lengths in seven bits a byte, since most are short.
namespace headrace {

inline constexpr std::size_t kMostVarintBytes = 10;

inline void put_varint(char*& to, std::size_t value) {
  for (; value >= 0x80; value >>= 7U) *to++ = static_cast<char>(value | 0x80U);
  *to++ = static_cast<char>(value);
}

inline std::size_t take_varint(const char*& from) {
  std::size_t value = 0;
  for (unsigned shift = 0;; shift += 7) {
    const auto byte = static_cast<unsigned char>(*from++);
    value |= std::size_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
}

}  // namespace headrace
