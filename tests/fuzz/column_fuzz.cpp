// Every column decoder, alone and as the elements of an array. Four bytes choose the column.
#include <arrow/array/array_base.h>

#include <algorithm>

#include "sample_log.h"
#include "sample_values.h"
#include "target.h"

namespace headrace::fuzz {

using namespace postgres;  // NOLINT(google-build-using-namespace)

namespace {

std::string input_for(const ColumnPlan& column, bool is_list, const std::string& bytes) {
  return std::string{static_cast<char>(column.codec), static_cast<char>(is_list),
                     static_cast<char>(column.width), static_cast<char>(column.scale)} +
         bytes;
}

}  // namespace

std::vector<std::string> seeds() {
  std::vector<std::string> inputs{input_for({.codec = Codec::kPrinted}, false, "anything"),
                                  input_for(int_list(), false, int32(7)),
                                  input_for(int_list(), true, int32(0) + int32(0) + int32(23))};
  for (const Case& value : good_values()) {
    inputs.push_back(input_for(value.column, value.column.is_list, value.bytes));
    if (!value.column.is_list) inputs.push_back(input_for(value.column, true, array_of(value.bytes)));
  }
  return inputs;
}

void decode(std::string_view input) {
  Reader reader(input);
  ColumnPlan column{.codec = std::min(static_cast<Codec>(reader.read<std::uint8_t>()), Codec::kPrinted),
                    .is_list = reader.read<std::uint8_t>() % 2 == 1,
                    .width = std::clamp<int>(reader.read<std::uint8_t>(), 1, kDecimalDigits)};
  column.scale = std::min<int>(reader.read<std::uint8_t>(), column.width);
  const std::string_view bytes = reader.rest();

  Labels labels;
  const auto decoder = make_decoder(column, print_ones, labels);
  for (int batch = 0; batch < 2; ++batch) {
    decoder->append(bytes);
    decoder->append_null();
    const auto array = decoder->finish();
    // Unlike PostgreSQL and DuckDB, Arrow has no 24:00:00.
    check(array->ValidateFull().ok() ||
          (column.codec == Codec::kTime && bytes.contains(int64(kMicrosPerDay))));
    check(array->length() == 2 && array->null_count() == 1);
  }
}

}  // namespace headrace::fuzz
