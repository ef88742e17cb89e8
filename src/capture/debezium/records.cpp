#include "capture/debezium/records.h"

#include <algorithm>
#include <format>
#include <utility>

namespace headrace::debezium {
namespace {

// PostgreSQL's ids are XID:LSN, with another LSN in each record.
std::string_view transaction_id(std::string_view id) {
  const bool has_position = id.find_first_not_of("0123456789:") == std::string_view::npos;
  return has_position ? id.substr(0, id.find(':')) : id;
}

std::shared_ptr<const Fields> row_fields(Json envelope_schema) {
  simdjson::dom::array parts;
  if (envelope_schema["fields"].get(parts) != simdjson::SUCCESS) return nullptr;
  for (const Json part : parts) {
    if (text_at(part, "field") == "after") return std::make_shared<const Fields>(fields_of(part));
  }
  return nullptr;
}

}  // namespace

SourceName Record::name() const {
  return {std::string(schema.empty() ? kDefaultSchema : schema), std::string(table)};
}

bool Record::is_of(const SourceName& name) const {
  return table == name.table && (schema.empty() ? kDefaultSchema : schema) == name.schema;
}

RecordReader::RecordReader(std::string name, std::unique_ptr<Lane> lane, std::int64_t from, std::int64_t end)
    : name_(std::move(name)), lane_(std::move(lane)), position_(from), end_(end) {}

const Record* RecordReader::peek(const std::stop_token& stop) {
  while (!head_) {
    const std::optional<Message> message = lane_->next(end_, stop);
    if (!message) return nullptr;
    head_ = understand(*message);
    if (!head_) position_ = message->next;
  }
  return &*head_;
}

void RecordReader::pop() { position_ = std::exchange(head_, std::nullopt)->message.next; }

void RecordReader::refuse(const Message& message, std::string cause, std::string fix) const {
  throw Error({.what = std::format("cannot read the message at offset {} of {}", message.offset, name_),
               .cause = std::move(cause),
               .fix = std::move(fix)});
}

Json RecordReader::parse(simdjson::dom::parser& parser, std::string_view text, const Message& message) const {
  Json parsed;
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage)
  if (const auto error = parser.parse(text.data(), text.size()).get(parsed)) {
    refuse(message, std::format("it is not JSON ({})", simdjson::error_message(error)),
           "use Kafka Connect's JsonConverter, in UTF-8; a file has one event on each line");
  }
  return parsed;
}

Json RecordReader::open_envelope(const Message& message, std::shared_ptr<const Fields>& fields) {
  constexpr std::string_view kPayload = R"(,"payload":)";
  const std::string_view text = message.value;
  const std::size_t cut = text.starts_with(R"({"schema":{)") && text.ends_with("}}") ? text.find(kPayload)
                                                                                     : std::string_view::npos;
  const auto known = cut == std::string_view::npos ? schemas_.end() : schemas_.find(text.substr(0, cut));
  if (known != schemas_.end()) {
    fields = known->second;
    return parse(parser_, text.substr(cut + kPayload.size(), text.size() - cut - kPayload.size() - 1),
                 message);
  }
  Json value = parse(parser_, text, message);
  if (Json inner;
      value["key"].error() == simdjson::SUCCESS && value["value"].get(inner) == simdjson::SUCCESS) {
    inline_key_ = object_at(value, "key");
    value = inner;
  }
  Json payload;
  if (value["payload"].get(payload) != simdjson::SUCCESS) return value;
  if (const auto schema = object_at(value, "schema")) fields = row_fields(*schema);
  if (cut != std::string_view::npos) schemas_.emplace(text.substr(0, cut), fields);
  return payload;
}

std::optional<Record> RecordReader::understand(const Message& message) {
  if (message.value.empty()) return std::nullopt;
  inline_key_.reset();
  Record record{.message = message};
  const Json payload = record.payload = open_envelope(message, record.fields);
  if (payload.is_null()) return std::nullopt;
  const std::string_view operation = text_at(payload, "op");
  const auto source = object_at(payload, "source");
  if (const std::string_view status = text_at(payload, "status");
      !source && (status == "BEGIN" || status == "END")) {
    record.kind = status == "END" ? Record::Kind::kEnd : Record::Kind::kBegin;
    record.transaction = transaction_id(text_at(payload, "id"));
    return record;
  }
  const bool is_heartbeat =
      payload.is_object() && members_of(payload).size() == 1 && number_at(payload, "ts_ms") != 0;
  if (is_heartbeat || (source && (operation.empty() || operation == "m"))) return std::nullopt;
  if (!source || operation.size() != 1 || !std::string_view("crudt").contains(operation) ||
      text_at(*source, "table").empty()) {
    refuse(message, "it is not a Debezium change event with `op` and `source.table`",
           "turn off transformations that unwrap events, such as ExtractNewRecordState");
  }
  record.operation = operation.front();
  record.source = *source;
  record.table = text_at(*source, "table");
  record.schema = text_at(*source, "schema") == "dbo" ? "" : text_at(*source, "schema");
  record.marker = text_at(*source, "snapshot");
  record.before = object_at(payload, "before");
  record.after = object_at(payload, "after");
  if (record.operation != 'd' && record.operation != 't' && !record.after)
    refuse(message, "it has no row in `after`", "turn off transformations that rewrite events");
  // Nothing can have happened later than now, and a clock that ran ahead could never come back.
  const Micros now = wall_clock();
  const std::int64_t micros = number_at(*source, "ts_us");
  record.time = std::clamp<Micros>(
      micros != 0 ? micros : std::clamp<Micros>(number_at(*source, "ts_ms"), 0, now / 1000) * 1000, 0, now);
  if (const auto transaction = object_at(payload, "transaction")) {
    record.transaction = transaction_id(text_at(*transaction, "id"));
    record.order = std::max<std::int64_t>(number_at(*transaction, "total_order"), 0);
  }
  return record;
}

std::vector<std::string> RecordReader::key_names() {
  simdjson::dom::parser parser;
  std::optional<Json> key =
      head_->message.key.empty() ? inline_key_ : parse(parser, head_->message.key, head_->message);
  if (key && (*key)["schema"].error() == simdjson::SUCCESS && object_at(*key, "payload"))
    key = object_at(*key, "payload");
  std::vector<std::string> names;
  if (!key || !key->is_object()) return names;
  for (const auto member : members_of(*key)) names.emplace_back(member.key);
  return names;
}

}  // namespace headrace::debezium
