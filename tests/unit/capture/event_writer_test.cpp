#include "capture/postgres/event_writer.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <format>
#include <limits>

#include "base/text.h"
#include "change/arrow.h"
#include "sample_log.h"

namespace headrace::postgres {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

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
  Recorder sink;
  sink.faults = write_events(messages, sink, std::move(key), after);
  return sink;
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

TEST(Pgoutput, ACommitAtTheEndOfTimeIsAnError) {
  EXPECT_THAT([] { play({begin(100, std::numeric_limits<Micros>::max())}); },
              testing::ThrowsMessage<Error>(HasSubstr("out of range")));
}

TEST(CopyParser, ReadsRowsAndRefusesWhatIsCutShort) {
  const std::string first = copy_header() + int16(2) + sized("a") + int32(-1);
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
