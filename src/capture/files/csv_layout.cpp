#include "capture/files/csv_layout.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <format>
#include <map>
#include <ranges>
#include <utility>

#include "base/error.h"

namespace headrace::files {
namespace {

using Cells = std::vector<std::string>;

// Only the header's cells are used; DuckDB reads the rest.
std::vector<Cells> split(const std::vector<std::string>& lines, char separator) {
  std::vector<Cells> rows;
  bool quoted = false;
  for (const std::string& line : lines) {
    if (quoted) {
      rows.back().back() += ' ';
    } else {
      rows.emplace_back(1);
    }
    for (std::size_t i = 0; i < line.size(); ++i) {
      std::string& cell = rows.back().back();
      if (line[i] == '"' && quoted && line[i + 1] == '"') {
        cell += line[i++];
      } else if (line[i] == '"' && (quoted || absl::StripAsciiWhitespace(cell).empty())) {
        quoted = !quoted;
      } else if (line[i] == separator && !quoted) {
        rows.back().emplace_back();
      } else {
        cell += line[i];
      }
    }
  }
  return rows;
}

bool is_filled(const std::string& cell) { return !absl::StripAsciiWhitespace(cell).empty(); }
std::size_t filled(const Cells& row) {
  return static_cast<std::size_t>(std::ranges::count_if(row, is_filled));
}

bool is_value(const std::string& cell) {
  return cell.find_first_not_of("0123456789.,-+/: ") == std::string::npos;
}

// The number of rows that have the most usual width, and that width.
std::pair<std::size_t, std::size_t> usual_width(const std::vector<Cells>& rows) {
  std::map<std::size_t, std::size_t> counts;
  std::pair<std::size_t, std::size_t> best{0, 1};
  for (const Cells& row : rows) {
    if (row.size() > 1 && filled(row) > 0) best = std::max(best, {++counts[row.size()], row.size()});
  }
  return best;
}

bool has_all(const Cells& row, const Cells& names) {
  return !names.empty() && std::ranges::all_of(names, [&](const std::string& name) {
    return std::ranges::any_of(row, [&](const std::string& cell) {
      return absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(cell), name);
    });
  });
}

// Passing over a header would make a row of data the header, and lose it.
std::size_t guess_header(const std::vector<Cells>& rows, std::size_t width) {
  std::size_t most = 0;
  for (const Cells& row : rows) most = std::max(most, row.size() == width ? filled(row) : 0);
  for (std::size_t place = 0; place < rows.size(); ++place) {
    const Cells& row = rows[place];
    const bool before_gap = place + 2 < rows.size() && filled(rows[place + 1]) == 0;
    if (filled(row) == 0 || (!row.front().empty() && row.front().front() == '#' && row.size() != width))
      continue;
    const bool lacks_only_first = !is_filled(row.front()) && filled(row) + 1 == most;
    if (row.size() >= width && (filled(row) >= most || lacks_only_first)) {
      const bool is_title = before_gap && place + 3 < rows.size() && filled(rows[place + 2]) >= most &&
                            std::ranges::none_of(rows[place + 2], is_value) &&
                            (most == 1 || std::ranges::any_of(rows[place + 3], is_value));
      if (!is_title) return place;
    } else if (filled(row) > 1 && 2 * filled(row) > most && !before_gap) {
      throw Error({.cause = std::format("line {} names {} columns, but the rows below have {}", place + 1,
                                        filled(row), most),
                   .fix = "name every column; if that line is a title, leave an empty one after it"});
    }
  }
  throw Error({.cause = "it has no header", .fix = "start it with a line that names the columns"});
}

}  // namespace

CsvLayout find_layout(std::vector<std::string> lines, const Cells& known) {
  std::string separators = ",;\t|";
  if (!lines.empty() && absl::StartsWithIgnoreCase(lines.front(), "sep=") && lines.front().size() > 4) {
    separators = std::exchange(lines.front(), "").substr(4, 1);
  }
  CsvLayout layout{.separator = separators.front()};
  std::pair<std::size_t, std::size_t> best{0, 1};
  for (const char separator : separators) {
    const auto found = usual_width(split(lines, separator));
    if (found > best) std::tie(best, layout.separator) = std::pair(found, separator);
  }
  std::vector<Cells> rows = split(lines, layout.separator);
  const auto is_wide = [&](const Cells& row) { return row.size() == best.second; };
  // In a single column, a comma is part of a value. Then no row of several cells looks like a header.
  const bool is_single =
      std::ranges::none_of(
          rows, [&](const Cells& row) { return row.size() > 1 && !std::ranges::all_of(row, is_value); }) ||
      (known.size() == 1 && std::ranges::contains(rows, known) && !is_wide(rows.back()));
  if (is_single && !std::ranges::all_of(rows, is_wide)) {
    layout.separator = '\x1f';
    best.second = 1;
    rows = split(lines, layout.separator);
  }

  const auto named = std::ranges::find_if(rows, [&](const Cells& row) { return has_all(row, known); });
  const std::size_t place =
      named != rows.end() ? static_cast<std::size_t>(named - rows.begin()) : guess_header(rows, best.second);
  layout.rows_before_data = place + 1;
  layout.header = rows[place];
  if (std::ranges::all_of(layout.header, is_value))
    throw Error({.cause = "it has no header", .fix = "start it with a line that names the columns"});
  layout.padded = layout.header.size() > 1 &&
                  std::ranges::all_of(layout.header | std::views::drop(1),
                                      [](const std::string& cell) { return cell.starts_with(' '); });
  for (std::string& name : layout.header) absl::StripAsciiWhitespace(&name);
  // Rows may end in a separator that the header lacks, or the other way round.
  if (best.first > 1)
    layout.header.resize(
        std::max(best.second, layout.header.size() - (layout.header.back().empty() ? 1 : 0)));
  return layout;
}

}  // namespace headrace::files
