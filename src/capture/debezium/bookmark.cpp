#include "capture/debezium/bookmark.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <algorithm>

namespace headrace::debezium {
namespace {

std::vector<std::int64_t> numbers_in(std::string_view text) {
  std::vector<std::int64_t> numbers;
  for (const std::string_view part : absl::StrSplit(text, absl::ByAnyChar("[]\",."))) {
    if (std::int64_t number = 0; absl::SimpleAtoi(part, &number)) numbers.push_back(number);
  }
  return numbers;
}

// Empty for a connector whose order is not known. PostgreSQL's own positions fall between transactions that
// overlap, so the last commit's comes first.
std::vector<std::int64_t> place_of(Json source) {
  const std::string_view connector = text_at(source, "connector");
  std::vector<std::int64_t> place;
  if (connector == "postgresql") place = numbers_in(text_at(source, "sequence"));
  if (connector == "mysql" || connector == "mariadb") {
    place = numbers_in(text_at(source, "file"));
    place.push_back(number_at(source, "pos"));
  }
  return place;
}

}  // namespace

bool HighWater::admit(const Record& change) {
  std::vector<std::int64_t> own = place_of(change.source);
  const std::string own_server = std::to_string(number_at(change.source, "server_id"));
  const std::int64_t own_transaction = number_at(change.source, "txId");
  if (change.operation == 'r' || own.empty()) {
    // The rows of an incremental snapshot come between changes, and say nothing about them.
    if (change.marker != "incremental") *this = {};
    return true;
  }
  // Just after a start, the connector may not know the last commit, or know an older one.
  const bool continues = own_transaction != 0 && own_transaction == transaction && !place.empty();
  if (continues) {
    const std::int64_t position = own.back();
    own = place;
    own.back() = position;
  }
  // One that knows no commit at all has just begun, or begun again: any with a commit came after it.
  if (own.size() + 1 == place.size() && change.time < time) own.insert(own.begin(), 0);
  if (own_server == server && own.size() == place.size() && change.time <= time) {
    if (own < place) {
      ties_to_pass = ties;
      return false;
    }
    if (own == place && ties_to_pass == 0 && change.order != 0)
      ties_to_pass = std::clamp<std::int64_t>(order - change.order + 1, 0, ties);
    if (own == place && ties_to_pass > 0) {
      --ties_to_pass;
      return false;
    }
  }
  ties = own == place ? ties + 1 : 1;
  *this = {own_server, std::move(own), ties, std::max(time, change.time), own_transaction, change.order};
  return true;
}

}  // namespace headrace::debezium
