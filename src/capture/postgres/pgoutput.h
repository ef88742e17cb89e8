#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/time.h"
#include "capture/postgres/wire.h"
#include "change/position.h"

// Version 1 of the logical replication protocol, in which a transaction is sent whole after its commit.
namespace headrace::postgres::pgoutput {

struct Begin {
  LogOffset commit_start = 0;  // Where its commit record starts.
  Micros time = 0;
  std::uint32_t transaction = 0;
};

struct Commit {
  LogOffset end = 0;
};

struct Relation {
  struct Column {
    std::string name;
    Oid type = 0;
    bool in_identity = false;
  };
  Oid oid = 0;
  bool full_identity = false;
  std::vector<Column> columns;
};

// An insert has no `before` and a delete no `after`. An update has `before` only where the replica
// identity asks for it.
struct Change {
  Oid relation = 0;
  const Tuple* before = nullptr;
  const Tuple* after = nullptr;
};

struct Truncate {
  std::vector<Oid> relations;
};

struct Irrelevant {};

using Message = std::variant<Irrelevant, Begin, Commit, Relation, Change, Truncate>;

class Parser {
 public:
  // A change's tuples point into `bytes`, and last until the next call.
  [[nodiscard]] Message parse(std::string_view bytes);

 private:
  Message read(Reader& reader);
  Change read_change(Reader& reader, char kind);

  Tuple before_;
  Tuple after_;
};

}  // namespace headrace::postgres::pgoutput
