#include "capture/postgres/wire.h"

#include <string>
#include <utility>

namespace headrace::postgres {

void throw_malformed(std::string_view cause) {
  throw Error({.what = "cannot read a message from the source", .cause = std::string(cause)});
}

const Tuple* CopyParser::parse(std::string_view message) {
  using namespace std::string_view_literals;
  constexpr auto kSignature = "PGCOPY\n\377\r\n\0"sv;
  Reader reader(message);
  if (!std::exchange(past_header_, true)) {
    if (reader.bytes(kSignature.size()) != kSignature) throw_malformed("it is not a binary COPY");
    reader.read<std::uint32_t>();                // Flags.
    reader.bytes(reader.read<std::uint32_t>());  // Extensions.
  }
  const auto columns = reader.read<std::int16_t>();
  if (columns == -1) return nullptr;
  if (std::cmp_not_equal(columns, row_.size())) throw_malformed("a row has the wrong number of columns");
  for (Field& field : row_) field = read_field(reader);
  reader.expect_end();
  return &row_;
}

}  // namespace headrace::postgres
