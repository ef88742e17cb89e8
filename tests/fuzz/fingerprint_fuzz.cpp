// The texts that the warehouse keeps about a source: a table's fingerprint, and a log position.
#include "capture/postgres/connection.h"
#include "capture/postgres/fingerprint.h"
#include "target.h"

namespace headrace::fuzz {

using postgres::Fingerprint;

std::vector<std::string> seeds() {
  const Fingerprint partitioned{.table = 500,
                                .shape = "9f",
                                .writers = "c4",
                                .membership = "71",
                                .storage = {{500, {.file = 0}}, {501, {.file = 502, .attached_by = "730"}}},
                                .labels = {{600, "0a"}, {4'294'967'295, "e1"}}};
  return {partitioned.text(), Fingerprint().text(), postgres::lsn_text(0x1'FFFF'FFFF)};
}

void decode(std::string_view input) {
  if (const auto parsed = Fingerprint::parse(input)) {
    check(Fingerprint::parse(parsed->text()) == parsed);
    return;
  }
  const LogOffset offset = postgres::parse_lsn(input);
  check(postgres::parse_lsn(postgres::lsn_text(offset)) == offset);
}

}  // namespace headrace::fuzz
