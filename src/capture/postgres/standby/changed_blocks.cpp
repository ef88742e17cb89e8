#include "capture/postgres/standby/changed_blocks.h"

#include <absl/strings/str_split.h>

#include <format>

namespace headrace::postgres {
namespace {

// A standby's snapshot lists no open transactions, but its lower bound holds, and `age` counts back from
// the next id.
constexpr const char* kIdRange =
    R"((SELECT oldest::text::int8 AS oldest, oldest::text::int8 + age(oldest::xid) AS next
    FROM pg_snapshot_xmin(pg_current_snapshot()) oldest) ids)";

}  // namespace

std::expected<std::string, Problem> find_block_function(const SourceSettings& source,
                                                        Connection& connection) {
  constexpr int kListsBlocks = 16;
  const auto lacking = [&](std::string cause, std::string fix) {
    return std::unexpected(Problem{
        .what = std::format("the tables of source {} are compared in full at each refresh", source.name),
        .cause = std::move(cause),
        .fix = std::move(fix),
        .place = source.place});
  };
  if (connection.version() < kListsBlocks) {
    return lacking(std::format("PostgreSQL {} cannot list the blocks that changed", connection.version()),
                   std::format("upgrade it to {} or later", kListsBlocks));
  }
  const Rows found =
      connection.query(R"(SELECT pronamespace::regnamespace || '.' || proname, quote_ident(current_user),
        has_function_privilege(p.oid, 'EXECUTE') AND has_schema_privilege(pronamespace, 'USAGE')
      FROM pg_proc p JOIN pg_extension ON extnamespace = pronamespace
      WHERE extname = 'pg_walinspect' AND proname = 'pg_get_wal_block_info'
        AND EXISTS (SELECT FROM pg_depend WHERE objid = p.oid AND deptype = 'e'))");
  if (found.empty())
    return lacking("pg_walinspect is missing or old", "CREATE EXTENSION pg_walinspect; -- on the primary");
  const Row& row = found.front();
  if (row.flag(2)) return row.text(0);
  return lacking(
      std::format("role {} may not list the blocks that changed", row.text(1)),
      std::format("GRANT EXECUTE ON FUNCTION {} TO {}; -- on the primary", row.text(0), row.text(1)));
}

// Vacuum and pruning have no transaction, and like locking they change no visible row.
std::map<Oid, FileChanges> changed_blocks(Connection& connection, const std::string& function, LogOffset from,
                                          LogOffset to, const std::stop_token& stop) {
  std::map<Oid, FileChanges> files;
  if (from == to) return files;
  const Rows rows = connection.query(
      std::format(
          R"(SELECT relfilenode, CASE WHEN pg_xact_status(writer::text::xid8) = 'in progress' THEN writer END,
        string_agg(DISTINCT relblocknumber::text, ' ')
      FROM (SELECT relfilenode, relblocknumber, next - age(xid) AS writer FROM {}('{}', '{}', false), {}
            WHERE reldatabase = (SELECT oid FROM pg_database WHERE datname = current_database())
              AND relforknumber = 0 AND resource_manager IN ('Heap', 'Heap2') AND xid <> '0'
              AND record_type NOT LIKE ALL (ARRAY['PRUNE%', 'LOCK%'])) written
      GROUP BY 1, 2)",
          function, lsn_text(from), lsn_text(to), kIdRange),
      stop);
  for (const Row& row : rows) {
    FileChanges& file = files[row.oid(0)];
    Blocks& blocks = row.text(1).empty() ? file.ended : file.open[row.number(1)];
    const Row numbers{.texts = absl::StrSplit(row.text(2), ' ')};
    for (std::size_t i = 0; i < numbers.texts.size(); ++i)
      blocks.insert(static_cast<std::uint32_t>(numbers.number(i)));
  }
  return files;
}

std::set<TransactionId> open_transactions(Connection& connection, const std::stop_token& stop) {
  std::set<TransactionId> open;
  const std::string sql =
      std::format(R"(SELECT id FROM (SELECT generate_series(oldest, next - 1) AS id FROM {}) every
      WHERE pg_xact_status(id::text::xid8) = 'in progress')",
                  kIdRange);
  for (const Row& row : connection.query(sql, stop)) open.insert(row.number(0));
  return open;
}

Fate fate_of(Connection& connection, TransactionId transaction) {
  const std::string status =
      connection.query(std::format("SELECT pg_xact_status('{}')", transaction)).at(0).text(0);
  if (status == "in progress") return Fate::kOpen;
  return status == "aborted" ? Fate::kAborted
                             : Fate::kCommitted;  // One that is too old to know may have committed.
}

}  // namespace headrace::postgres
