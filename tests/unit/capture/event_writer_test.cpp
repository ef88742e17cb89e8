#include "capture/postgres/event_writer.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <format>
#include <random>

#include "base/text.h"
#include "bytes.h"
#include "change/arrow.h"

namespace headrace::postgres {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr Oid kTable = 500;
constexpr LogOffset kFrom = 100;

std::string begin(LogOffset commit_start, Micros time) {
  return "B" + big_endian(commit_start) + int64(time - kEpochMicros) + int32(9);
}

std::string relation(char identity, const std::string& second_column = "body") {
  const std::string end(1, '\0');
  return "R" + int32(kTable) + "public" + end + "memo" + end + identity + int16(2) + "\1id" + end +
         int32(23) + int32(-1) + end + second_column + end + int32(25) + int32(-1);
}

// `body` is "n", "u", or from value().
std::string row(int id, const std::string& body) { return int16(2) + "b" + sized(int32(id)) + body; }
std::string value(const std::string& text) { return "b" + sized(text); }
std::string change(char kind, const std::string& tuples) { return kind + int32(kTable) + tuples; }
std::string truncation() { return "T" + int32(1) + '\0' + int32(kTable); }

// Each event as "id body sequence time kind unchanged".
class Recorder final : public EventSink {
 public:
  void append(std::size_t /*table*/, Batch batch) override {
    ASSERT_TRUE(batch->ValidateFull().ok());
    for (std::int64_t event = 0; event < batch->num_rows(); ++event) {
      events.push_back(joined(batch->columns(), " ", [&](const auto& column) {
        const std::string text = require(column->GetScalar(event))->ToString();
        return text.starts_with("list") ? text.substr(text.find('[')) : text;
      }));
    }
  }
  void truncate(std::size_t /*table*/, Truncation truncation) override {
    events.push_back(std::format("truncate {} {}", truncation.sequence, truncation.time));
  }

  std::vector<std::string> events;
  std::map<std::size_t, TableFault> faults;
};

Recorder play(const std::vector<std::string>& messages, std::vector<std::size_t> key = {0},
              LogOffset after = kFrom) {
  EventWriter writer({.offset = kFrom, .clock = 50}, [](Oid, auto) { return std::vector<std::string>{"1"}; });
  writer.follow(0,
                {.columns = {{.name = "id", .codec = Codec::kInt32, .source_type = 23},
                             {.name = "body", .codec = Codec::kText, .source_type = 25}},
                 .key = std::move(key),
                 .fingerprint = {.table = kTable}},
                after);
  Recorder sink;
  pgoutput::Parser parser;
  for (const std::string& bytes : messages) {
    const pgoutput::Message message = parser.parse(bytes);
    if (const auto* it = std::get_if<pgoutput::Begin>(&message)) writer.begin(*it, false);
    if (const auto* it = std::get_if<pgoutput::Relation>(&message)) writer.describe(*it);
    if (const auto* it = std::get_if<pgoutput::Change>(&message)) writer.write(*it, sink);
    if (const auto* it = std::get_if<pgoutput::Truncate>(&message)) writer.write(*it, sink);
  }
  writer.flush(sink);
  sink.faults = writer.take_faults();
  return sink;
}

std::vector<std::string> every_kind_of_change() {
  return {begin(100, 70),
          relation('d'),
          change('I', "N" + row(1, value("a"))),
          change('U', "N" + row(1, "u")),
          change('U', "K" + row(1, "n") + "N" + row(2, "u")),
          truncation(),
          change('D', "K" + row(2, "n"))};
}

TEST(EventWriter, WritesEveryKindOfChangeInOrder) {
  EXPECT_THAT(play(every_kind_of_change()).events,
              ElementsAre("1 a 1 70 1 null", "1 null 2 70 1 [1]", "1 null 3 70 0 [1]", "2 null 4 70 2 [1]",
                          "truncate 5 70", "2 null 6 70 0 null"));
}

TEST(EventWriter, FillsAKeylessUpdateFromTheOldRow) {
  EXPECT_THAT(
      play({begin(100, 70), relation('f'), change('U', "O" + row(1, value("a")) + "N" + row(2, "u"))}, {})
          .events,
      ElementsAre("1 a 1 70 0 null", "2 a 2 70 1 null"));
}

TEST(EventWriter, MovesTheClockOnlyForwardAndOnlyForFollowedRows) {
  const std::string insert = change('I', "N" + row(1, "n"));
  const Recorder sink = play({relation('d'), begin(80, 900), insert, begin(90, 900), insert, begin(100, 900),
                              begin(110, 20), insert, begin(120, 60), insert},
                             {0}, 90);
  EXPECT_THAT(sink.events, ElementsAre("1 null 1 50 1 null", "1 null 2 51 1 null", "1 null 3 60 1 null"));
}

TEST(EventWriter, StopsATableOnlyWhenAChangeReliesOnAWrongDescription) {
  const std::string insert = change('I', "N" + row(1, "n"));
  EXPECT_THAT(
      play({begin(90, 70), relation('d', "old"), insert, begin(100, 70), relation('d'), insert}).faults,
      IsEmpty());
  const Recorder renamed = play({begin(100, 70), relation('d', "new"), insert});
  EXPECT_THAT(renamed.events, IsEmpty());
  EXPECT_TRUE(renamed.faults.at(0).needs_copy);
  EXPECT_THAT(play({begin(100, 70), relation('d'), insert}, {}).faults.at(0).problem.cause,
              HasSubstr("identity"));
}

TEST(Pgoutput, AMessageThatIsCutShortIsAnError) {
  pgoutput::Parser parser;
  for (const std::string& message : every_kind_of_change()) {
    for (std::size_t size = 0; size < message.size(); ++size) {
      EXPECT_THROW(std::ignore = parser.parse(message.substr(0, size)), Error) << message[0] << size;
    }
  }
}

TEST(Pgoutput, DamagedMessagesAreErrorsOrValidBatches) {
  std::mt19937 random(3);  // NOLINT(*-msc51-cpp,*-msc32-c,bugprone-random-generator-seed)
  int refused = 0;
  for (int round = 0; round < 10'000; ++round) {
    auto messages = every_kind_of_change();
    std::string& victim = messages[random() % messages.size()];
    victim = damaged(victim, random);
    try {
      play(messages);
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 5000);
}

TEST(CopyParser, ReadsRowsAndRefusesWhatIsCutShort) {
  const std::string first =
      std::string("PGCOPY\n\377\r\n\0", 11) + int64(0) + int16(2) + sized("a") + int32(-1);
  CopyParser parser(2);
  EXPECT_THAT(*parser.parse(first), ElementsAre(Field{Field::Form::kBinary, "a"}, Field{}));
  EXPECT_THROW(parser.parse(int16(1) + sized("a")), Error);
  EXPECT_THROW(parser.parse(int16(2) + sized("a") + int32(-2)), Error);
  EXPECT_EQ(parser.parse(int16(-1)), nullptr);
  for (std::size_t size = 0; size < first.size(); ++size) {
    EXPECT_THROW(CopyParser(2).parse(first.substr(0, size)), Error) << size;
  }
}

}  // namespace
}  // namespace headrace::postgres
