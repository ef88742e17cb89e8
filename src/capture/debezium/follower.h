#pragma once

#include <array>
#include <bitset>
#include <list>
#include <map>
#include <set>

#include "capture/debezium/table_writer.h"
#include "capture/polled/polled_source.h"

namespace headrace::debezium {

// Merges the lanes into transactions, and writes the followed tables' changes. Each END record says how
// many changes to wait for at the heads of the lanes. A change without a transaction stands alone.
class Follower {
 public:
  Follower(const SourceSettings& source, Transport& transport, const std::map<std::size_t, Table>& tables);

  // Takes in what has arrived since the last call.
  void look(Round& round);
  // Returns whether there is more.
  bool advance(Round& round, const std::stop_token& stop);

  // Delivers the changes that a table is made of, as table 0. Throws RowError.
  static void replay(const SourceSettings& source, Transport& transport, const Table& table, EventSink& sink,
                     const std::stop_token& stop);

 private:
  // Counts a table's changes in one transaction, each once however often it is sent.
  struct Tally {
    static constexpr std::size_t kSpan = 512;
    std::map<std::size_t, std::bitset<kSpan>> seen;
    std::int64_t count = 0;

    void add(std::size_t order) {
      auto bit = seen[order / kSpan][order % kSpan];
      count += bit ? 0 : 1;
      bit = true;
    }
  };
  using Wanted = std::function<bool(const Record&)>;

  void join_lane(const std::string& lane, Round& round);
  [[nodiscard]] const Record* next_end(const std::stop_token& stop);
  [[nodiscard]] RecordReader* first_head(const Wanted& wanted, const std::stop_token& stop);
  [[nodiscard]] bool is_loose(const Record& change) const;
  [[nodiscard]] bool is_complete(const Record& end);
  bool step(Round& round, const std::stop_token& stop);
  void take_transaction(const Record& end, Round& round, const std::stop_token& stop);
  void take(RecordReader& lane, Round& round, bool& ticked, const std::stop_token& stop);
  void finish(Round& round);

  const SourceSettings* source_;
  Transport* transport_;
  std::list<TableWriter> writers_;
  std::map<std::string, RecordReader> lanes_;
  std::optional<RecordReader> transactions_;
  std::int64_t ended_at_ = 0;                                // In that lane, where last nothing was begun.
  std::int64_t floor_ = 0;                                   // The rank of the last record taken from it.
  std::map<std::string, std::int64_t, std::less<>> begun_;   // With their times.
  std::array<std::set<std::string, std::less<>>, 2> ended_;  // The recent ones, and those before.
  std::optional<std::string> counted_;                       // The transaction that is being taken.
  std::map<const TableWriter*, Tally> tallies_;
  std::size_t taken_ = 0;
  char last_operation_ = 0;  // Of this read.
};

}  // namespace headrace::debezium
