#include "cli/output/writer.h"

#include <gmock/gmock.h>

namespace headrace::cli {
namespace {

using Row = std::vector<std::optional<std::string_view>>;

struct Printed : Output {
  std::string results;
  std::string messages;

  void result(std::string_view text) override { results += text; }
  void message(std::string_view text) override { messages += text; }
};

Printed write(Format format, const std::vector<Row>& rows, Formulas formulas = Formulas::kDefuse) {
  Printed printed;
  const auto writer = make_writer(format, printed, formulas);
  writer->columns({{"name", Type::text()}, {"n", Type::bigint()}});
  for (const Row& row : rows) writer->row(row);
  writer->finish();
  return printed;
}

TEST(Writer, TableAlignsByDisplayWidthAndSpellsOutControls) {
  EXPECT_EQ(write(Format::kTable, {{"東京", "5"}, {"\x1b[2J\n", {}}, {"\xC2\x9B", "-10"}}).results,
            "name          n\n"
            "---------  ----\n"
            "東京          5\n"
            "\\x1b[2J\\n  NULL\n"
            "\\u009b      -10\n");
}

TEST(Writer, CsvTellsNullFromEmptyText) {
  EXPECT_EQ(write(Format::kCsv, {{"", {}}, {{}, "1"}, {"a,\"b\"\n", "2"}}).results,
            "name,n\r\n\"\",\r\n,1\r\n\"a,\"\"b\"\"\n\",2\r\n");
}

TEST(Writer, CsvDefusesFormulasButNoNumbers) {
  const std::vector<Row> rows{{"=1+1", "-1"}, {"-2.5", "-2"}, {"-2+3", "-3"}, {"@x", "4"}};
  const Printed defused = write(Format::kCsv, rows);
  EXPECT_EQ(defused.results, "name,n\r\n'=1+1,-1\r\n-2.5,-2\r\n'-2+3,-3\r\n'@x,4\r\n");
  EXPECT_THAT(defused.messages, testing::HasSubstr("before 3 value(s)"));
  EXPECT_EQ(write(Format::kCsv, rows, Formulas::kKeep).results,
            "name,n\r\n=1+1,-1\r\n-2.5,-2\r\n-2+3,-3\r\n@x,4\r\n");
}

TEST(Writer, JsonLosesNoColumnToARepeatedName) {
  Printed printed;
  const auto writer = make_writer(Format::kJson, printed);
  writer->columns({{"a\""}, {"a\""}, {"a\"_1"}});
  writer->row(Row{"1", {}, "[2]"});
  writer->finish();
  EXPECT_EQ(printed.results,
            "[\n"
            R"({"a\"":1,"a\"_2":null,"a\"_1":[2]})"
            "\n]\n");
  EXPECT_EQ(write(Format::kJson, {}).results, "[]\n");
}

TEST(Writer, PrintsLongResultsBeforeTheyEnd) {
  for (const Format format : {Format::kTable, Format::kCsv, Format::kJson}) {
    Printed printed;
    const auto writer = make_writer(format, printed);
    writer->columns({{"n", Type::bigint()}});
    for (int row = 0; row < 200'000; ++row) writer->row(Row{"12345"});
    EXPECT_GT(std::ranges::count(printed.results, '\n'), 150'000);
  }
}

}  // namespace
}  // namespace headrace::cli
