#include "pipeline/archive_rows.h"

#include "capture/selection.h"
#include "pipeline/intake.h"
#include "store/relation.h"

namespace headrace {

plan::Plan replayed_rows(Session& session, Archive& archive, const Table& table,
                         const std::stop_token& stop) {
  const std::vector<TableCopy> tables{
      {table,
       {.columns = table.columns, .key = table.key.empty() ? std::nullopt : std::optional(table.key)}}};
  Collector collector(session, tables);
  archive.replay(table, collector, stop);
  const HeldEvents events = std::move(collector).finish({}).tables[0].take_events(session, table);
  const Relation empty{Layout(tables[0].relation)};
  try {
    return plan::select(stage_events(session, empty, events, wall_clock()).added, empty.fields());
  } catch (const Inconsistent&) {
    throw TableError({.what = "cannot follow " + table.name.text(),
                      .cause = "an event relies on a row that no earlier one brought",
                      .fix = "have the source send the whole table again"});
  }
}

plan::Plan carried_rows(const TableCopy& staged, const Table& table) {
  const Layout old(staged.relation);
  plan::Assignments columns;
  for (const Column& column : table.columns) {
    const auto place = find_column(staged.table.columns, column.name);
    columns.emplace_back(plan::field(column.name, column.type),
                         place ? plan::cast(old.fields()[*place], column.type) : plan::null(column.type));
  }
  return plan::project(old.live(), columns);
}

}  // namespace headrace
