// pgoutput's messages, through to batches of events. The first byte says whether the table has a key.
#include <arrow/record_batch.h>

#include "sample_log.h"
#include "target.h"

namespace headrace::fuzz {

using namespace postgres;  // NOLINT(google-build-using-namespace)

namespace {

class Validator final : public EventSink {
 public:
  void append(std::size_t /*table*/, Batch events) override { check(events->ValidateFull().ok()); }
  void truncate(std::size_t /*table*/, Truncation /*truncation*/) override {}
};

}  // namespace

std::vector<std::string> seeds() {
  const std::string old_row = "O" + row(1, value("a"));
  const std::string insert = change('I', "N" + row(1, "n"));
  return {"\1" + join_messages(every_kind_of_change()),
          "\1" + join_messages({relation('d'), begin(100, 900), insert, begin(110, 70), insert}),
          "\2" + join_messages({begin(100, 70), "O" + int64(5) + "origin", relation('f'),
                                change('U', old_row + "N" + row(2, "u")), change('D', old_row),
                                "C\1" + int64(100) + int64(110) + int64(70)})};
}

void decode(std::string_view input) {
  Reader reader(input);
  const std::vector<std::size_t> key(reader.read<std::uint8_t>() % 2, 0);
  Validator sink;
  write_events(split_messages(reader.rest()), sink, key, kFrom);
}

}  // namespace headrace::fuzz
