#include "capture/files/spellings.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/substitute.h>

#include <algorithm>
#include <array>
#include <format>
#include <set>
#include <utility>

#include "base/text.h"

namespace headrace::files {
namespace {

enum class Kind : std::uint8_t { kTruth, kWhole, kFraction, kReal, kLocalTime, kInstant };
// Two spellings that can fit the same values and mean different things.
enum class Rival : std::uint8_t { kNone, kPoint, kComma, kMonthFirst, kDayFirst };

// In `test` and `value`, @ stands for the trimmed text.
struct Spelling {
  Kind kind;
  std::string test;
  std::string value;
  Rival rival = Rival::kNone;
  bool only_if_expected = false;
};

std::string matching(std::string_view pattern) {
  return std::format("regexp_full_match(@, {})", quote_text(pattern));
}

// Leading zeros and a plus sign mark a code or a telephone number, as do groups with spaces and no fraction.
Spelling fraction(Rival rival) {
  const auto [mark, group] = rival == Rival::kPoint ? std::pair(".", ",") : std::pair(",", ".");
  const std::string pattern = absl::Substitute(
      R"([-−]?((0|[1-9]\d*|[1-9]\d{0,2}([$1]\d{3})+)([$0]\d+)?|([1-9]\d{0,2}([ '’\x{a0}\x{202f}]\d{3})+)?[$0]\d+))",
      mark, group);
  return {Kind::kFraction, matching(pattern),
          std::format("translate(@, '−{}{} ''’\u00a0\u202f', '-.')", mark, group), rival};
}

Spelling dates(std::string_view pattern, std::initializer_list<const char*> days, Rival rival) {
  std::vector<std::string> formats;
  for (const char* clock : {"", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"}) {
    for (const char* day : days) formats.push_back(quote_text(std::string(day) + clock));
  }
  const std::string value = std::format("try_strptime(@, [{}])", joined(formats, ", "));
  return {Kind::kLocalTime,
          std::format("CASE WHEN {} THEN year({}) >= 1000 END", matching(std::format("({})( .*)?", pattern)),
                      value),
          value, rival};
}

// Where several fit, the first counts.
const std::vector<Spelling>& spellings() {
  constexpr std::string_view kSlashes = R"(\d\d?/\d\d?/\d\d|\d\d?[-/]\d\d?[-/]\d{4})";
  const std::string clock = R"([ T]\d\d?:\d\d(:\d\d(\.\d{1,6}0*)?)?)";
  const auto casts = [](const std::string& pattern, const char* type) {
    return std::format("{} AND TRY_CAST(@ AS {}) IS NOT NULL", matching(pattern), type);
  };
  static const std::vector<Spelling> all{
      {Kind::kWhole, "TRY_CAST(@ AS BIGINT)::VARCHAR = @", "@"},
      {Kind::kTruth, "lower(@) IN ('true', 'false')", "@"},
      {Kind::kTruth, "lower(@) IN ('true', 'false', 't', 'f', 'yes', 'no', 'y', 'n', '1', '0')", "@",
       Rival::kNone, true},
      {Kind::kFraction, matching(R"(-?(0|[1-9]\d*)(\.\d+)?)"), "@", Rival::kPoint},
      fraction(Rival::kPoint),
      fraction(Rival::kComma),
      // A double would round a whole number of more digits.
      {Kind::kReal,
       matching(R"(-?((0|[1-9]\d{0,14})(\.\d+)?([eE][-+]\d+)?|\d\.\d+[eE]\d+|[1-9]e\d+|[Ii]nf(inity)?)|NaN)"),
       "@"},
      {Kind::kLocalTime, casts(std::format(R"(\d{{4}}-\d\d?-\d\d?({})?)", clock), "TIMESTAMP"),
       "CAST(@ AS TIMESTAMP)"},
      {Kind::kInstant,
       casts(std::format(R"(\d{{4}}-\d\d-\d\d{}(Z| UTC|[-+]\d\d(:?\d\d)?))", clock), "TIMESTAMPTZ"), "@"},
      dates(
          R"(\d{4}[/.]\d\d?[/.]\d\d?|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}|[A-Za-z]{3,9} \d\d?, \d{4})",
          {"%Y/%m/%d", "%Y.%m.%d", "%d-%b-%y", "%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"},
          Rival::kNone),
      dates(kSlashes, {"%m/%d/%y", "%m/%d/%Y", "%m-%d-%Y"}, Rival::kMonthFirst),
      dates(std::format(R"({}|\d\d?\.\d\d?\.\d{{4}}|\d\d\.\d\d\.\d\d)", kSlashes),
            {"%d/%m/%y", "%d/%m/%Y", "%d-%m-%Y", "%d.%m.%y", "%d.%m.%Y"}, Rival::kDayFirst)};
  return all;
}

bool suits(const Spelling& spelling, const TextColumn& column) {
  const bool is_time = spelling.kind == Kind::kLocalTime || spelling.kind == Kind::kInstant;
  if (!column.expected) return !spelling.only_if_expected && (is_time || column.may_be_number);
  const Type& type = *column.expected;
  if (spelling.kind == Kind::kTruth) return type == Type::boolean();
  if (is_time)
    return type == Type::timestamptz() ||
           (spelling.kind == Kind::kLocalTime && (type.name == "DATE" || type.name == "TIMESTAMP"));
  return type.is_integer() || type.is_decimal() || type.is_float();
}

Rival opposite(Rival rival) {
  constexpr std::array kOpposites{Rival::kNone, Rival::kComma, Rival::kPoint, Rival::kDayFirst,
                                  Rival::kMonthFirst};
  return kOpposites.at(std::to_underlying(rival));
}

class Reader {
 public:
  Reader(duckdb::Connection& connection, const std::string& table, const std::vector<TextColumn>& columns,
         const TextSettings& settings, char separator)
      : connection_(&connection),
        table_(table),
        columns_(&columns),
        separator_(separator),
        fitting_(columns.size()) {
    if (settings.decimal_comma) ruled_out_.insert(*settings.decimal_comma ? Rival::kPoint : Rival::kComma);
    if (settings.day_first) ruled_out_.insert(*settings.day_first ? Rival::kMonthFirst : Rival::kDayFirst);
  }

  std::vector<TypedColumn> read() && {
    for (std::size_t column = 0; column < fitting_.size(); ++column) fitting_[column] = find_fits(column);
    for (const Fits& fits : fitting_) {
      if (fits.size() == 1) in_evidence_.insert(fits.front()->rival);
    }
    std::vector<TypedColumn> typed;
    typed.reserve(fitting_.size());
    for (std::size_t column = 0; column < fitting_.size(); ++column) typed.push_back(choose(column));
    return typed;
  }

 private:
  using Fits = std::vector<const Spelling*>;

  static constexpr int kSureBigintDigits = 18;

  // The words for a missing value count only in a column that is not text.
  [[nodiscard]] std::string trimmed(std::size_t column) const {
    return absl::Substitute(R"(CASE WHEN $0 >= '0' AND $0 < ':' AND NOT suffix($0, ' ') THEN $0
        WHEN trim($0) NOT IN ('', 'NULL', 'null', '\N', 'NA', 'N/A', 'n/a', '#N/A') THEN trim($0) END)",
                            (*columns_)[column].sql);
  }

  static std::string filled_in(const std::string& form) { return absl::StrReplaceAll(form, {{"@", "v"}}); }
  static std::string fails(const Spelling& spelling) {
    return std::format("({}) IS NOT TRUE", filled_in(spelling.test));
  }

  [[nodiscard]] std::string values_of(std::size_t column) const {
    return std::format("FROM (SELECT {} AS v FROM {}) WHERE v IS NOT NULL", trimmed(column), table_);
  }

  std::vector<std::string> ask(std::size_t column, const std::vector<std::string>& aggregates) {
    const std::string list = joined(
        aggregates, ", ", [](const std::string& each) { return std::format("CAST({} AS VARCHAR)", each); });
    return connection_->texts(std::format("SELECT {} {}", list, values_of(column))).at(0);
  }

  [[nodiscard]] bool is_allowed(std::size_t column, const Spelling& spelling) const {
    return suits(spelling, (*columns_)[column]) && !ruled_out_.contains(spelling.rival);
  }

  // The first spelling that fits all values, and its rival if that does too. A misfit mostly shows at once.
  Fits find_fits(std::size_t column) {
    Fits fits;
    for (const Spelling& spelling : spellings()) {
      const bool matters =
          fits.empty() || (spelling.rival != Rival::kNone && spelling.rival == opposite(fits.front()->rival));
      if (matters && is_allowed(column, spelling) &&
          connection_->texts(std::format("SELECT '' {} AND {} LIMIT 1", values_of(column), fails(spelling)))
              .empty())
        fits.push_back(&spelling);
    }
    return fits;
  }

  const Spelling& settle_rivalry(std::size_t column) {
    const Spelling& first = *fitting_[column].front();
    const Spelling& second = *fitting_[column].back();
    const bool for_first = in_evidence_.contains(first.rival);
    if (for_first != in_evidence_.contains(second.rival)) return for_first ? first : second;
    const bool is_number = first.rival == Rival::kPoint;
    // 1.234 is a fraction, unless the file is from where that is a thousand and more.
    if (is_number && first.value == "@" && separator_ != ';') return first;
    const std::string doubtful =
        ask(column,
            {std::format("min(v) FILTER ({} <> {})", filled_in(first.value), filled_in(second.value))})
            .at(0);
    if (doubtful.empty()) return first;
    throw Error({.cause = std::format("{} in column {} can be read in two ways", quote_name(doubtful),
                                      quote_name((*columns_)[column].name)),
                 .fix = is_number ? R"(give the source decimal = "." or decimal = ",")"
                                  : R"(give the source dates = "day first" or dates = "month first")"});
  }

  [[noreturn]] void refuse_misfit(std::size_t column) {
    const TextColumn& text = (*columns_)[column];
    std::vector<std::string> failures{"true"};
    for (const Spelling& spelling : spellings()) {
      if (is_allowed(column, spelling)) failures.push_back(fails(spelling));
    }
    const std::string value =
        ask(column, {std::format("left(min(v) FILTER ({}), 40)", joined(failures, " AND "))}).at(0);
    throw Error(
        {.cause = std::format(
             "column {} is staged as {}, but {}", quote_name(text.name), text.expected->name,
             value.empty() ? "its values are spelled in different ways" : "it holds " + quote_name(value)),
         .fix = std::format(R"(correct the file, or give the source types = {{ "*.{}" = "VARCHAR" }})",
                            text.name)});
  }

  bool is_blank(std::size_t column) {
    return connection_
        ->texts(
            std::format("SELECT '' FROM {} WHERE trim({}) <> '' LIMIT 1", table_, (*columns_)[column].sql))
        .empty();
  }

  TypedColumn choose(std::size_t column) {
    const TextColumn& text = (*columns_)[column];
    const Fits& fits = fitting_[column];
    TypedColumn as_text{Type::text(), text.sql};
    if (text.expected == Type::text()) return as_text;
    if (fits.empty() && text.expected) refuse_misfit(column);
    if (fits.empty()) return as_text;
    const Spelling& spelling = fits.size() > 1 ? settle_rivalry(column) : *fits.front();

    const std::string value = filled_in(spelling.value);
    std::vector<std::string> measures{"count(*) > 0"};
    if (spelling.kind == Kind::kLocalTime) measures.emplace_back("bool_or(contains(v, ':'))");
    if (spelling.kind == Kind::kWhole || spelling.kind == Kind::kFraction) {
      measures.push_back(
          absl::Substitute("max(strpos($0 || '.', '.') - 1 - prefix($0, '-')::INTEGER)", value));
      measures.push_back(absl::Substitute("greatest(max(strlen($0) - strpos($0 || '.', '.')), 0)", value));
    }
    const std::vector<std::string> found = ask(column, measures);
    if (found[0] != "true") return text.expected || is_blank(column) ? TypedColumn{.sql = "NULL"} : as_text;
    TypedColumn typed{.sql = absl::StrReplaceAll(spelling.value, {{"@", trimmed(column)}})};
    switch (spelling.kind) {
      case Kind::kTruth: typed.type = Type::boolean(); break;
      case Kind::kReal: typed.type = Type::real8(); break;
      case Kind::kInstant: typed.type = Type::timestamptz(); break;
      case Kind::kLocalTime: typed.type = {found[1] == "true" ? "TIMESTAMP" : "DATE"}; break;
      default: {
        const int scale = std::stoi(found[2]);
        const int width = std::max(std::stoi(found[1]) + scale, 1);
        if (width > Type::kMostDigits) return as_text;
        if (spelling.kind == Kind::kWhole && width > kSureBigintDigits) return {Type::bigint(), typed.sql};
        typed.type = Type::decimal(width, scale);
      }
    }
    return typed;
  }

  duckdb::Connection* connection_;
  std::string table_;
  const std::vector<TextColumn>* columns_;
  char separator_;
  std::vector<Fits> fitting_;
  std::set<Rival> ruled_out_;
  std::set<Rival> in_evidence_;  // By a column of the same file that can be read in just one way.
};

}  // namespace

std::optional<std::string> plain_test(const Type& type, const std::string& text, const std::string& cast,
                                      bool point_is_sure) {
  const auto test = [&](std::string_view form) { return absl::Substitute(form, text, cast); };
  if (type.is_integer() || type == Type::boolean()) return test("$1::VARCHAR = $0");
  if (type.is_decimal() && point_is_sure) return test("prefix($1::VARCHAR, $0)");
  if (type.name == "DATE") return test("$1::VARCHAR = $0 AND isfinite($1)");
  if (type.name == "TIMESTAMP")
    return test("($1::VARCHAR = $0 OR $1::VARCHAR = replace($0, 'T', ' ')) AND isfinite($1)");
  return std::nullopt;
}

std::vector<TypedColumn> read_spellings(duckdb::Connection& connection, const std::string& table,
                                        const std::vector<TextColumn>& columns, const TextSettings& settings,
                                        char separator) {
  return Reader(connection, table, columns, settings, separator).read();
}

}  // namespace headrace::files
