#include "capture/postgres/pgoutput.h"

#include <utility>

namespace headrace::postgres::pgoutput {
namespace {

// Leaves the source's clock room to count on.
constexpr Micros kFurthestTime = Micros{1} << 62U;

Begin read_begin(Reader& reader) {
  Begin begin{.commit_start = reader.read<std::uint64_t>()};
  const auto time = reader.read<std::int64_t>();
  if (time < -kFurthestTime || time > kFurthestTime) throw_malformed("a commit's time is out of range");
  begin.time = time + kEpochMicros;
  begin.transaction = reader.read<std::uint32_t>();
  return begin;
}

Commit read_commit(Reader& reader) {
  reader.bytes(1 + 8);  // Flags, and the record's start.
  const Commit commit{.end = reader.read<std::uint64_t>()};
  reader.bytes(8);  // The time again.
  return commit;
}

Relation read_relation(Reader& reader) {
  Relation relation{.oid = reader.read<Oid>()};
  reader.name();  // The schema's.
  reader.name();
  relation.full_identity = reader.read<char>() == 'f';
  for (auto left = reader.read<std::uint16_t>(); left > 0; --left) {
    Relation::Column column{.in_identity = (reader.read<std::uint8_t>() & 1U) != 0};
    column.name = reader.name();
    column.type = reader.read<Oid>();
    reader.bytes(4);  // The type's modifier.
    relation.columns.push_back(std::move(column));
  }
  return relation;
}

Truncate read_truncate(Reader& reader) {
  Truncate truncate;
  auto left = reader.read<std::uint32_t>();
  reader.bytes(1);  // CASCADE and RESTART IDENTITY.
  for (; left > 0; --left) truncate.relations.push_back(reader.read<Oid>());
  return truncate;
}

const Tuple* read_tuple(Reader& reader, Tuple& tuple) {
  tuple.resize(reader.read<std::uint16_t>());
  for (Field& field : tuple) {
    field.form = static_cast<Field::Form>(reader.read<char>());
    if (field.has_value()) {
      field.bytes = reader.bytes(reader.read<std::uint32_t>());
    } else if (field.form == Field::Form::kNull || field.form == Field::Form::kUnchanged) {
      field.bytes = {};
    } else {
      throw_malformed("a value has an unknown form");
    }
  }
  return &tuple;
}

}  // namespace

Message Parser::parse(std::string_view bytes) {
  Reader reader(bytes);
  Message message = read(reader);
  reader.expect_end();
  return message;
}

Message Parser::read(Reader& reader) {
  switch (const char kind = reader.read<char>()) {
    case 'B': return read_begin(reader);
    case 'C': return read_commit(reader);
    case 'R': return read_relation(reader);
    case 'T': return read_truncate(reader);
    case 'I':
    case 'U':
    case 'D': return read_change(reader, kind);
    case 'O':  // Where a replicated transaction came from.
    case 'Y':  // A type's name.
      reader.rest();
      return Irrelevant{};
    default: throw_malformed("it is of an unknown kind");
  }
}

Change Parser::read_change(Reader& reader, char kind) {
  Change change{.relation = reader.read<Oid>()};
  char part = reader.read<char>();
  if (kind != 'I' && (part == 'K' || part == 'O')) {
    change.before = read_tuple(reader, before_);
    if (kind == 'D') return change;
    part = reader.read<char>();
  }
  if (kind == 'D' || part != 'N') throw_malformed("a change lacks its row");
  change.after = read_tuple(reader, after_);
  return change;
}

}  // namespace headrace::postgres::pgoutput
