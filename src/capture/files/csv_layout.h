#pragma once

#include <string>
#include <vector>

namespace headrace::files {

// Where a CSV file's table begins, and how its cells are set apart.
struct CsvLayout {
  char separator = ',';
  std::size_t rows_before_data = 0;  // With the header.
  std::vector<std::string> header;   // One name for each cell of a row. Some may be empty.
  bool padded = false;               // A space follows each separator.
};

// From the file's first lines. `known` are columns that the table is known to have. Throws, with a cause
// and a fix, where the lines leave a doubt.
[[nodiscard]] CsvLayout find_layout(std::vector<std::string> lines, const std::vector<std::string>& known);

}  // namespace headrace::files
