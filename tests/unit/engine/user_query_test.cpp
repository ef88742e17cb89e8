#include "engine/duckdb/user_query.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"

namespace headrace::duckdb {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

struct Answer : AnswerSink {
  std::vector<std::string> names;
  std::vector<std::string> rows;

  void columns(const std::vector<Column>& columns) override {
    for (const Column& column : columns) names.push_back(column.name);
  }
  void row(std::span<const std::optional<std::string_view>> cells) override {
    rows.push_back(joined(cells, "|", [](const auto& cell) { return cell.value_or("<null>"); }));
  }
};

class UserQuery : public testing::Test {
 protected:
  UserQuery() {
    connection.execute(
        "CREATE TABLE t AS SELECT 1 AS a, 'x' AS b; CREATE SEQUENCE s; SET TimeZone = 'UTC';"
        "SET preserve_insertion_order = false; SET enable_external_access = false");
  }

  Answer ask(const std::string& sql, CellEncoding encoding = CellEncoding::kText) {
    Answer result;
    answer(connection, sql, encoding, result);
    return result;
  }

  Instance instance;
  Connection connection{instance};
};

TEST_F(UserQuery, PrintsEveryValueExactly) {
  struct Case {
    std::string value, text, json;
  };
  const std::string wide = "12345678901234567890.123456789012345678";
  const std::string huge = "340282366920938463463374607431768211455";
  for (const Case& want : std::vector<Case>{
           {"NULL", "<null>", "<null>"},
           {"true", "true", "true"},
           {wide, wide, wide},
           {huge + "::UHUGEINT", huge, huge},
           {"(-0.5)::DECIMAL(2,2)", "-0.50", "-0.50"},
           {"0.1::FLOAT", "0.1", "0.1"},
           {"'-nan'::DOUBLE", "NaN", R"("NaN")"},
           {"'-inf'::DOUBLE", "-Infinity", R"("-Infinity")"},
           {"'a\"' || chr(10)", "a\"\n", R"("a\"\n")"},
           {"DATE '2024-02-29'", "2024-02-29", R"("2024-02-29")"},
           {"TIMESTAMP '2024-02-29 01:02:03.5'", "2024-02-29T01:02:03.5", R"("2024-02-29T01:02:03.5")"},
           {"TIMESTAMPTZ '2024-02-29 01:00:00+02'", "2024-02-28T23:00:00Z", R"("2024-02-28T23:00:00Z")"},
           {"TIMESTAMPTZ 'infinity'", "infinity", R"("infinity")"},
           {R"('{"a": 1.10000000000000000001, "b": "inf"}'::JSON)", "",
            R"({"a": 1.10000000000000000001, "b": "inf"})"},
           {"'[NaN]'::JSON", "[NaN]", R"("[NaN]")"},
           {"[[" + wide + ", NULL], [], NULL]", "", "[[" + wide + ",null],[],null]"},
           {"{'a, \"b': ['inf'::DOUBLE], 'c': NULL::STRUCT(d INT)}", "",
            R"({"a, \"b":["Infinity"],"c":null})"},
           {"(TIMESTAMPTZ '2000-01-01', 'a)'::ENUM('a)', 'b'''))", "", R"j(["2000-01-01T00:00:00Z","a)"])j"},
           {"MAP {DATE '2000-01-01': [1.50]}", "", R"({"2000-01-01":[1.50]})"},
       }) {
    SCOPED_TRACE(want.value);
    EXPECT_THAT(ask("SELECT " + want.value).rows, ElementsAre(want.text.empty() ? want.json : want.text));
    EXPECT_THAT(ask("SELECT " + want.value, CellEncoding::kJson).rows, ElementsAre(want.json));
  }
}

TEST_F(UserQuery, EveryTypeOfDuckDbIsValidJson) {
  const auto columns = ask("FROM test_all_types()").names;
  ASSERT_GT(columns.size(), 40U);
  for (const std::string& column : columns) {
    if (column == "bignum") continue;  // Valid, but beyond this parser's range.
    for (const std::string& cell :
         ask("SELECT " + quote_name(column) + " FROM test_all_types()", CellEncoding::kJson).rows) {
      EXPECT_TRUE(cell == "<null>" || nlohmann::json::accept(cell)) << column << ": " << cell;
    }
  }
}

TEST_F(UserQuery, KeepsRepeatedNamesAndRowOrder) {
  const Answer answer = ask("SELECT i, i + 1 AS i FROM range(300000) r(i) ORDER BY 1 DESC");
  EXPECT_THAT(answer.names, ElementsAre("i", "i"));
  ASSERT_EQ(answer.rows.size(), 300000U);
  for (int row = 0; row < 300000; ++row) ASSERT_EQ(std::stoi(answer.rows[row]), 299999 - row);
}

TEST_F(UserQuery, TakesEveryStatementThatReads) {
  for (const char* sql : {"FROM t", "SELECT * FROM t; -- done", "/* ; */ WITH u AS (FROM t) FROM u;;",
                          "VALUES (1, 'x')", "(FROM t) UNION (FROM t)"}) {
    EXPECT_THAT(ask(sql).rows, ElementsAre("1|x")) << sql;
  }
  EXPECT_THAT(ask("SHOW TABLES;").rows, ElementsAre("t"));
  EXPECT_THAT(ask("DESCRIBE t").rows, ElementsAre(HasSubstr("a|INTEGER"), HasSubstr("b|VARCHAR")));
  EXPECT_THAT(ask("SUMMARIZE t").rows, ElementsAre(HasSubstr("a|INTEGER|1|1"), HasSubstr("b|VARCHAR|x|x")));
  EXPECT_THAT(ask("explain FROM t").rows, testing::Contains(HasSubstr("SEQ_SCAN")));
}

TEST_F(UserQuery, RefusesAllElseAndChangesNothing) {
  for (const char* sql :
       {"DELETE FROM t", "FROM t; DROP TABLE t", "CREATE TEMP TABLE u (a INT)", "ATTACH ':memory:' AS m",
        "SET threads = 1", "USE temp", "COMMIT", "CALL checkpoint()", "FROM checkpoint()",
        "FROM main.\"Enable_Logging\"()", "EXPLAIN ANALYZE DELETE FROM t", "FROM query('SELECT 1')"}) {
    EXPECT_THAT([&] { ask(sql); }, ThrowsMessage<Error>(HasSubstr("may only read"))) << sql;
  }
  EXPECT_THAT([&] { ask("SELECT nextval('s')"); }, ThrowsMessage<Error>(HasSubstr("read-only")));
  EXPECT_THAT([&] { ask("FROM t; FROM t"); }, ThrowsMessage<Error>(HasSubstr("it has 2 statements")));
  EXPECT_THAT([&] { ask(" -- nothing"); }, ThrowsMessage<Error>(HasSubstr("it is empty")));
  EXPECT_THAT(ask("FROM t").rows, ElementsAre("1|x"));
}

TEST_F(UserQuery, ErrorsShowOnlyTheUsersSql) {
  const auto fails_with = [](const char* text) {
    return ThrowsMessage<Error>(AllOf(HasSubstr(text), Not(HasSubstr("query(")), Not(HasSubstr("DESCRIBE"))));
  };
  EXPECT_THAT([&] { ask("SELECT a,\n  nope FROM t"); }, fails_with("LINE 2:   nope FROM t"));
  EXPECT_THAT([&] { ask("FROM missing"); }, fails_with("missing does not exist"));
  EXPECT_THAT([&] { ask("SELEC 1"); }, fails_with("syntax error at or near \"SELEC\""));
  EXPECT_THAT([&] { ask("SELECT b::INT FROM t"); }, fails_with("Could not convert string 'x'"));
}

TEST_F(UserQuery, AnErrorAfterManyRowsIsNotTakenForTheEnd) {
  // The error is another thread's, so what the reader sees of it depends on a race.
  for (int attempt = 0; attempt < 20; ++attempt) {
    std::string failure;
    try {
      ask("SELECT CASE WHEN i < 200000 THEN i ELSE error('too far') END FROM range(1000000) r(i)");
    } catch (const Error& error) {
      failure = error.what();
    }
    ASSERT_THAT(failure, HasSubstr("too far"));
  }
}

}  // namespace
}  // namespace headrace::duckdb
