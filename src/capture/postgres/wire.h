#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/time.h"

// The pieces that PostgreSQL's binary formats are made of.
namespace headrace::postgres {

using Oid = unsigned int;

// PostgreSQL counts time from 2000-01-01.
inline constexpr std::int32_t kEpochDays = 10'957;

inline constexpr Micros kEpochMicros = kEpochDays * kMicrosPerDay;

[[noreturn]] void throw_malformed(std::string_view cause);

// Reads big-endian values, and throws rather than pass the end.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  std::string_view bytes(std::size_t count) {
    if (count > rest_.size()) [[unlikely]] {
      throw_malformed("it ends early");
    }
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  template <std::integral T>
  T read() {
    T value;
    const std::string_view taken = bytes(sizeof(T));
    std::memcpy(&value, taken.data(), taken.size());
    return std::endian::native == std::endian::little ? std::byteswap(value) : value;
  }

  // Text that ends with a zero byte.
  std::string_view name() {
    const std::string_view text = bytes(rest_.find('\0'));
    bytes(1);
    return text;
  }

  std::string_view rest() { return bytes(rest_.size()); }

  void expect_end() const {
    if (!rest_.empty()) [[unlikely]] {
      throw_malformed("it is longer than its content");
    }
  }

 private:
  std::string_view rest_;
};

// One value of a row. It points into the message that it came with.
struct Field {
  enum class Form : char { kNull = 'n', kUnchanged = 'u', kText = 't', kBinary = 'b' };
  Form form = Form::kNull;
  std::string_view bytes;

  [[nodiscard]] bool has_value() const { return form == Form::kBinary || form == Form::kText; }
  bool operator==(const Field&) const = default;
};

using Tuple = std::vector<Field>;

// A length and that many bytes, or -1 for NULL, as in COPY and in arrays.
inline Field read_field(Reader& reader) {
  const auto size = reader.read<std::int32_t>();
  if (size == -1) return {};
  return {.form = Field::Form::kBinary, .bytes = reader.bytes(static_cast<std::uint32_t>(size))};
}

// Reads the messages of one COPY in binary format, which the server sends a row at a time.
class CopyParser {
 public:
  explicit CopyParser(std::size_t columns) : row_(columns) {}

  // The message's row, or null for the trailer.
  const Tuple* parse(std::string_view message);

 private:
  Tuple row_;
  bool past_header_ = false;
};

}  // namespace headrace::postgres
