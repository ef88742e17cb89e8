#pragma once

#include <map>
#include <memory>
#include <tuple>

#include "capture/debezium/fields.h"
#include "capture/debezium/transport.h"
#include "capture/selection.h"

namespace headrace::debezium {

// One message, understood. It lasts until its reader's next one.
struct Record {
  enum class Kind : std::uint8_t { kChange, kBegin, kEnd };

  Kind kind = Kind::kChange;
  Message message;
  Json payload;
  std::string_view transaction;  // Its id; empty without one.
  // The rest is a change's.
  char operation = 'c';
  Json source;
  std::string_view schema;  // Of its table. Empty for the default one.
  std::string_view table;
  std::string_view marker;               // Says where in a snapshot it is.
  std::shared_ptr<const Fields> fields;  // Null without a schema.
  std::optional<Json> before;
  std::optional<Json> after;
  Micros time = 0;
  std::int64_t order = 0;  // Within its transaction, from 1.

  // Orders the changes of different lanes.
  [[nodiscard]] auto place() const {
    return std::tuple(message.rank, time, order, number_at(source, "lsn"), operation != 'd');
  }
  [[nodiscard]] SourceName name() const;
  [[nodiscard]] bool is_of(const SourceName& name) const;
};

// Reads a lane's records, and passes over tombstones, heartbeats and their like. Throws at anything else.
class RecordReader {
 public:
  RecordReader(std::string name, std::unique_ptr<Lane> lane, std::int64_t from, std::int64_t end);

  [[nodiscard]] const std::string& name() const { return name_; }
  // Null at the end.
  [[nodiscard]] const Record* peek(const std::stop_token& stop);
  void pop();
  void extend_to(std::int64_t end) { end_ = end; }
  // Everything before this has been popped.
  [[nodiscard]] std::int64_t position() const { return position_; }
  // The columns in the key of the record at the head.
  [[nodiscard]] std::vector<std::string> key_names();

 private:
  [[nodiscard]] std::optional<Record> understand(const Message& message);
  [[nodiscard]] Json parse(simdjson::dom::parser& parser, std::string_view text,
                           const Message& message) const;
  [[nodiscard]] Json open_envelope(const Message& message, std::shared_ptr<const Fields>& fields);
  [[noreturn]] void refuse(const Message& message, std::string cause, std::string fix) const;

  std::string name_;
  std::unique_ptr<Lane> lane_;
  std::int64_t position_;
  std::int64_t end_;
  simdjson::dom::parser parser_;
  std::optional<Json> inline_key_;
  std::optional<Record> head_;
  // A schema is most of a message, and the same from one to the next.
  std::map<std::string, std::shared_ptr<const Fields>, std::less<>> schemas_;
};

}  // namespace headrace::debezium
