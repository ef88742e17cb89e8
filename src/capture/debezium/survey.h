#pragma once

#include <map>

#include "capture/debezium/bookmark.h"

namespace headrace::debezium {

// What reading ahead in the events says about their tables.

struct Sighting {
  Micros first_time = 0;
  bool has_transactions = false;
  bool has_schema = false;
  bool has_changes = false;  // Besides a snapshot's rows.
};

// Finds the tables. Use from one thread at a time.
class Census {
 public:
  explicit Census(Transport& transport) : transport_(&transport) {}
  [[nodiscard]] const std::map<SourceName, Sighting>& take(const std::stop_token& stop);

 private:
  Transport* transport_;
  std::map<std::string, std::int64_t> seen_;
  std::map<SourceName, Sighting> tables_;
};

// As Archive::adapt.
[[nodiscard]] Table survey_table(const SourceSettings& source, Transport& transport, const RelationName& name,
                                 const Table* staged, const std::stop_token& stop);

}  // namespace headrace::debezium
