#pragma once

#include <map>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "bytes.h"
#include "capture/postgres/event_writer.h"

// pgoutput's messages about one table, memo (id int, body text), and a reader of them.
namespace headrace::postgres {

inline constexpr Oid kTable = 500;
inline constexpr LogOffset kFrom = 100;

inline std::string begin(LogOffset commit_start, Micros time) {
  return "B" + big_endian(commit_start) + int64(time - kEpochMicros) + int32(9);
}

inline std::string relation(char identity, const std::string& second_column = "body") {
  const std::string end(1, '\0');
  return "R" + int32(kTable) + "public" + end + "memo" + end + identity + int16(2) + "\1id" + end +
         int32(23) + int32(-1) + end + second_column + end + int32(25) + int32(-1);
}

// `body` is "n", "u", or from value().
inline std::string row(int id, const std::string& body) { return int16(2) + "b" + sized(int32(id)) + body; }
inline std::string value(const std::string& text) { return "b" + sized(text); }
inline std::string change(char kind, const std::string& tuples) { return kind + int32(kTable) + tuples; }
inline std::string truncation() { return "T" + int32(1) + '\0' + int32(kTable); }

inline std::vector<std::string> every_kind_of_change() {
  return {begin(100, 70),
          relation('d'),
          change('I', "N" + row(1, value("a"))),
          change('U', "N" + row(1, "u")),
          change('U', "K" + row(1, "n") + "N" + row(2, "u")),
          truncation(),
          change('D', "K" + row(2, "n"))};
}

inline TablePlan memo_plan(std::vector<std::size_t> key) {
  return {.columns = {{.name = "id", .codec = Codec::kInt32, .source_type = 23},
                      {.name = "body", .codec = Codec::kText, .source_type = 25}},
          .key = std::move(key),
          .fingerprint = {.table = kTable}};
}

inline std::vector<std::string> print_ones(Oid /*type*/, std::span<const std::string_view> values) {
  return {values.size(), "1"};
}

// Returns the faults.
inline std::map<std::size_t, TableFault> write_events(const std::vector<std::string>& messages,
                                                      EventSink& sink, std::vector<std::size_t> key,
                                                      LogOffset after) {
  EventWriter writer({.offset = kFrom, .clock = 50}, print_ones);
  writer.follow(0, memo_plan(std::move(key)), after);
  pgoutput::Parser parser;
  for (const std::string& bytes : messages) {
    const pgoutput::Message message = parser.parse(bytes);
    if (const auto* it = std::get_if<pgoutput::Begin>(&message)) writer.begin(*it, false);
    if (const auto* it = std::get_if<pgoutput::Relation>(&message)) writer.describe(*it);
    if (const auto* it = std::get_if<pgoutput::Change>(&message)) writer.write(*it, sink);
    if (const auto* it = std::get_if<pgoutput::Truncate>(&message)) writer.write(*it, sink);
  }
  writer.flush(sink);
  return writer.take_faults();
}

}  // namespace headrace::postgres
