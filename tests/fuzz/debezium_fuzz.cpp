// Debezium's messages, each value of which is offered to a column of the type that it asks for.
#include <format>

#include "capture/debezium/bookmark.h"
#include "target.h"

namespace headrace::fuzz {
namespace {

using namespace debezium;  // NOLINT(google-build-using-namespace)

class ListLane final : public Lane {
 public:
  explicit ListLane(std::vector<std::string> values) : values_(std::move(values)) {}

  std::optional<Message> next(std::int64_t /*end*/, const std::stop_token& /*stop*/) override {
    if (offset_ == std::ssize(values_)) return std::nullopt;
    const std::int64_t offset = offset_++;
    return Message{.value = values_[static_cast<std::size_t>(offset)], .offset = offset, .next = offset_};
  }

 private:
  std::vector<std::string> values_;
  std::int64_t offset_ = 0;
};

void offer(const Field& field, Json value) {
  ColumnBuilder column(type_of(field, value).value_or(Type::text()));
  std::ignore = add_value(column, field, value);
}

}  // namespace

std::vector<std::string> seeds() {
  const std::string change =
      R"({"op":"u","after":{"a":"AOE=","b":{"scale":2,"value":"/w=="},"c":19000,"d":5,"e":"2027-01-05T10:00:00Z"},)"
      R"("source":{"connector":"postgresql","table":"t","sequence":"[\"1\",\"2\"]","txId":7,"ts_ms":1}})";
  const std::string schema =
      R"({"fields":[{"field":"after","fields":[)"
      R"({"field":"a","name":"x.Decimal","parameters":{"scale":"2","connect.decimal.precision":"9"}},)"
      R"({"field":"b","name":"x.VariableScaleDecimal"},{"field":"c","name":"x.Date"},)"
      R"({"field":"d","name":"x.MicroTime"},{"field":"e","name":"x.ZonedTimestamp"}]}]})";
  const std::string whole = std::format(R"({{"schema":{},"payload":{}}})", schema, change);
  return {join_messages({whole, whole}), join_messages({change, R"({"status":"END","id":"7:9"})"})};
}

void decode(std::string_view input) {
  RecordReader reader("lane", std::make_unique<ListLane>(split_messages(input)), 0, 0);
  HighWater high_water;
  for (const Record* record = nullptr; (record = reader.peek({})) != nullptr; reader.pop()) {
    if (record->kind != Record::Kind::kChange || !record->after) continue;
    std::ignore = high_water.admit(*record);
    for (const auto member : members_of(*record->after)) {
      offer({}, member.value);
      for (const Field& field : record->fields ? *record->fields : Fields()) offer(field, member.value);
    }
  }
}

}  // namespace headrace::fuzz
