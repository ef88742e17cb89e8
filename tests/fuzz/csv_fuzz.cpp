// The first lines of a CSV file: a header that is found lies among them.
#include <absl/strings/str_split.h>

#include "capture/files/csv_layout.h"
#include "target.h"

namespace headrace::fuzz {

std::vector<std::string> seeds() {
  return {"id,name\n1,\"a,\"\"b\"\n2,c", "Budget;;\n\nid;month;sum\n1;5;2,5\n2;6;3", "sep=|\nid|name|\n1|a|",
          "id\n1,5\n2"};
}

void decode(std::string_view input) {
  const std::vector<std::string> lines = absl::StrSplit(input, '\n');
  for (const std::vector<std::string>& known : {std::vector<std::string>{}, {"id"}}) {
    const files::CsvLayout layout = files::find_layout(lines, known);
    check(!layout.header.empty() && layout.rows_before_data <= lines.size());
  }
}

}  // namespace headrace::fuzz
