#include "cli/output/writer.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include <algorithm>
#include <format>
#include <set>
#include <utility>
#include <vector>

#include "base/text.h"
#include "cli/output/console.h"
#include "cli/output/text.h"

namespace headrace::cli {
namespace {

using Cells = std::span<const std::optional<std::string_view>>;

bool is_number(const Type& type) { return type.is_integer() || type.is_decimal() || type.is_float(); }

// Gathers lines into large writes. So a query that fails early prints nothing.
class Lines {
 public:
  explicit Lines(Output& output) : output_(output) {}

  std::string& text() { return text_; }
  void flush_if_full() {
    if (text_.size() >= kFullBytes) flush();
  }
  void flush() {
    output_.result(text_);
    text_.clear();
  }

 private:
  static constexpr std::size_t kFullBytes = 64 << 10;

  Output& output_;
  std::string text_;
};

class JsonWriter final : public Writer {
 public:
  explicit JsonWriter(Output& output) : lines_(output) {}

  // Most readers keep only one of an object's equal keys, so a repeated name gets a number.
  void columns(const std::vector<Column>& columns) override {
    std::set<std::string> names;
    for (const Column& column : columns) names.insert(column.name);
    std::set<std::string> seen;
    for (const Column& column : columns) {
      std::string name = column.name;
      if (!seen.insert(name).second) {
        for (int number = 1; !names.insert(name).second; ++number)
          name = std::format("{}_{}", column.name, number);
      }
      keys_.push_back(std::format("{}{}:", keys_.empty() ? '{' : ',', json_string(name)));
    }
  }

  void row(Cells cells) override {
    std::string& text = lines_.text();
    text += std::exchange(empty_, false) ? "[\n" : ",\n";
    for (std::size_t i = 0; i < cells.size(); ++i) text.append(keys_[i]).append(cells[i].value_or("null"));
    text += '}';
    lines_.flush_if_full();
  }

  void finish() override {
    lines_.text() += empty_ ? "[]\n" : "\n]\n";
    lines_.flush();
  }

 private:
  Lines lines_;
  std::vector<std::string> keys_;
  bool empty_ = true;
};

class CsvWriter final : public Writer {
 public:
  CsvWriter(Output& output, Formulas formulas) : output_(output), lines_(output), formulas_(formulas) {}

  void columns(const std::vector<Column>& columns) override {
    std::vector<std::optional<std::string_view>> names;
    names.reserve(columns.size());
    for (const Column& column : columns) names.emplace_back(column.name);
    guarded_.assign(columns.size(), formulas_ == Formulas::kDefuse);
    row(names);
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const Type& type = columns[i].type;
      if (is_number(type) || type.name.starts_with("TIME") || type.name == "DATE" ||
          type.name == "INTERVAL") {
        guarded_[i] = false;
      }
    }
  }

  void row(Cells cells) override {
    for (std::size_t i = 0; i < cells.size(); ++i) {
      if (i > 0) lines_.text() += ',';
      const std::optional<std::string_view>& cell = cells[i];
      if (!cell) continue;
      if (guarded_[i] && is_formula(*cell)) {
        ++defused_;
        field("'" + std::string(*cell));
      } else {
        field(*cell);
      }
    }
    lines_.text() += "\r\n";
    lines_.flush_if_full();
  }

  void finish() override {
    lines_.flush();
    if (defused_ == 0) return;
    show_warning(
        output_,
        {.what = std::format("put ' before {} value(s) that a spreadsheet would run as a formula", defused_),
         .fix = "for the exact text, use `query --verbatim` or --format json"});
  }

 private:
  static bool is_formula(std::string_view text) {
    if (text.empty() || !std::string_view("=+-@\t\r").contains(text.front())) return false;
    double number = 0;
    const bool signed_number = text.size() > 1 && absl::ascii_isdigit(text[1]) &&
                               absl::SimpleAtod(text, &number) && !absl::ascii_isspace(text.front());
    return !signed_number;
  }

  void field(std::string_view text) {
    const auto is_special = [](char c) { return c == ',' || c == '"' || c == '\n' || c == '\r'; };
    if (text.empty() || std::ranges::any_of(text, is_special)) {
      lines_.text() += quote_name(text);  // CSV quotes a field as SQL does a name.
    } else {
      lines_.text() += text;
    }
  }

  Output& output_;
  Lines lines_;
  Formulas formulas_;
  std::vector<bool> guarded_;
  std::size_t defused_ = 0;
};

// The first rows set the widths. A later value that is wider widens its column from there on, and one that
// is very wide pushes the rest of its row aside; none is ever cut.
class TableWriter final : public Writer {
 public:
  explicit TableWriter(Output& output) : lines_(output) {}

  void columns(const std::vector<Column>& columns) override {
    for (const Column& column : columns) {
      layout_.push_back({.to_the_right = is_number(column.type)});
      header_.push_back(measured(column.name, layout_.back()));
    }
  }

  void row(Cells cells) override {
    for (std::size_t i = 0; i < cells.size(); ++i) {
      held_.push_back(measured(cells[i].value_or("NULL"), layout_[i]));
      held_bytes_ += sizeof(Shown) + held_.back().text.size();
    }
    if (held_bytes_ >= kSampleBytes) print_held();
  }

  void finish() override {
    print_held();
    lines_.flush();
  }

 private:
  static constexpr std::size_t kSampleBytes = 1 << 20;
  static constexpr std::size_t kWidestColumn = 60;

  struct Layout {
    bool to_the_right = false;
    std::size_t width = 0;
  };

  struct Shown {
    std::string text;
    std::size_t width = 0;
  };

  static Shown measured(std::string_view value, Layout& layout) {
    Shown shown{.text = harmless(value)};
    shown.width = display_width(shown.text);
    layout.width = std::max(layout.width, std::min(shown.width, kWidestColumn));
    return shown;
  }

  void print_held() {
    if (!header_.empty()) {
      print(header_);
      for (std::size_t i = 0; i < layout_.size(); ++i)
        header_[i] = {std::string(layout_[i].width, '-'), layout_[i].width};
      print(std::exchange(header_, {}));
    }
    for (std::size_t at = 0; at < held_.size(); at += layout_.size())
      print(std::span(held_).subspan(at, layout_.size()));
    held_.clear();
    held_bytes_ = 0;
  }

  void print(std::span<const Shown> cells) {
    std::string& text = lines_.text();
    std::size_t spaces = 0;  // Written only before a value, so that no line ends in padding.
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const std::size_t padding = layout_[i].width - std::min(layout_[i].width, cells[i].width);
      if (layout_[i].to_the_right) spaces += padding;
      if (!cells[i].text.empty()) text.append(std::exchange(spaces, 0), ' ').append(cells[i].text);
      spaces += 2 + (layout_[i].to_the_right ? 0 : padding);
    }
    text += '\n';
    lines_.flush_if_full();
  }

  Lines lines_;
  std::vector<Layout> layout_;
  std::vector<Shown> header_;  // Empty once printed.
  std::vector<Shown> held_;
  std::size_t held_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Writer> make_writer(Format format, Output& output, Formulas formulas) {
  if (format == Format::kJson) return std::make_unique<JsonWriter>(output);
  if (format == Format::kCsv) return std::make_unique<CsvWriter>(output, formulas);
  return std::make_unique<TableWriter>(output);
}

}  // namespace headrace::cli
