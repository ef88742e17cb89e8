// The messages of a binary COPY, through to a batch of rows.
#include <arrow/record_batch.h>

#include "sample_log.h"
#include "target.h"

namespace headrace::fuzz {

using namespace postgres;  // NOLINT(google-build-using-namespace)

std::vector<std::string> seeds() {
  const std::string id = int16(2) + sized(int32(1));
  return {join_messages({copy_header() + id + sized("déjà"), id + int32(-1), id + sized(""), int16(-1)}),
          copy_header() + int16(-1)};
}

void decode(std::string_view input) {
  RowBuilder rows(memo_plan({0}), print_ones);
  CopyParser parser(rows.plan().columns.size());
  for (const std::string& message : split_messages(input)) {
    if (const Tuple* row = parser.parse(message)) rows.append(*row);
  }
  check(rows.finish()->ValidateFull().ok());
}

}  // namespace headrace::fuzz
