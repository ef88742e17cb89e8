#include "capture/files/drop_table.h"

#include <absl/strings/substitute.h>

#include <algorithm>
#include <format>
#include <ranges>

#include "base/log.h"
#include "capture/files/checks.h"
#include "capture/files/columns.h"
#include "capture/polled/cursor.h"

namespace headrace::files {
namespace {

std::optional<Micros> time_from(const std::string& answer) {
  return answer.empty() ? std::nullopt : std::optional<Micros>(std::stoll(answer));
}

}  // namespace

DropTable::DropTable(Desk& desk, const SourceSettings& source, Table table, std::vector<Drop> drops,
                     Micros now)
    : desk_(&desk),
      source_(&source),
      name_(source_name(source, table.name)),
      table_(std::move(table)),
      drops_(std::move(drops)),
      now_(now),
      ledger_(parse_cursor<Ledger>(table_.fingerprint)),
      ledger_moved_(ledger_.reconcile(drops_)) {}

const Sheet& DropTable::sheet_of(const Drop& drop) {
  std::unique_ptr<Sheet>& sheet = sheets_[drop.name];
  if (!sheet) sheet = std::make_unique<Sheet>(*desk_, *source_, name_, drop, typed_columns());
  return *sheet;
}

std::vector<Column> DropTable::typed_columns() const {
  std::vector<Column> columns = table_.columns;
  std::erase_if(columns, [&](const Column& each) { return has_name(ledger_.untyped, each.name); });
  return columns;
}

std::vector<const Drop*> DropTable::pending() const {
  std::vector<const Drop*> found;
  for (const Drop& drop : drops_) {
    if (ledger_.is_pending(drop, now_)) found.push_back(&drop);
  }
  return found;
}

std::vector<const Drop*> DropTable::needed() const {
  std::vector<const Drop*> found;
  for (const Drop& drop : drops_) {
    const Ledger::Entry* entry = ledger_.entry_of(drop);
    if (entry != nullptr && entry->needed) found.push_back(&drop);
  }
  return found;
}

std::string DropTable::time_of(const Sheet& sheet) const {
  if (!is_timed()) return std::format("{}::BIGINT", kEver);
  const std::string& name = source_->time.at(name_.table);
  const SheetColumn* column = sheet.find(name);
  if (column == nullptr ||
      (column->type && !column->type->name.starts_with("TIMESTAMP") && column->type->name != "DATE")) {
    refuse(
        sheet.drop(),
        std::format("its time column {} is missing, or holds something other than times", quote_name(name)),
        "correct the file, or the source's `time`");
  }
  return std::format("epoch_us({})", sheet.value({name, column->type.value_or(Type::timestamptz())}));
}

std::optional<Micros> DropTable::next_time() {
  if (ledger_.shape != shape_digest(*source_))
    throw RowError(changed_outside_log(table_.name, "its settings changed"));
  Micros earliest = kNever;
  for (const Drop* drop : pending()) {
    if (!is_timed()) return drop->time;
    if (const Ledger::Entry* entry = ledger_.entry_of(*drop)) {
      earliest = std::min(earliest, entry->next);
    } else {
      const Sheet& sheet = sheet_of(*drop);
      const auto first = time_from(sheet.ask({std::format("min({})", time_of(sheet))})[0]);
      earliest = std::min({earliest, first.value_or(now_), now_});
    }
  }
  if (earliest != kNever) return earliest;
  return ledger_moved_ ? std::optional(now_) : std::nullopt;
}

void DropTable::require_order(const Sheet& sheet) const {
  const Drop& drop = sheet.drop();
  if (!sheet.is_snapshot() && ledger_.is_late(drop)) {
    refuse(drop, "it is a delta older than a drop that has been applied",
           "to apply it now, give it a later time in its name; otherwise remove it");
  }
  const auto twin = std::ranges::find_if(
      drops_, [&](const Drop& other) { return other.time == drop.time && other.name != drop.name; });
  if (sheet.is_snapshot() && drop.time_in_name && twin != drops_.end()) {
    refuse(drop, std::format("{} has the same time, and each would replace the other", twin->name),
           "join them into one file, or give them different times");
  }
}

DropTable::Verdict DropTable::examine(const Sheet& sheet, const std::string& due) const {
  Verdict verdict;
  if (ledger_.entry_of(sheet.drop()) == nullptr) {
    verdict.column_change = column_change(*source_, table_, ledger_, sheet);
    check_rows(sheet, table_);
  }
  verdict.census = check_losses(sheet, table_, due, ledger_.census);
  return verdict;
}

// The columns change only after the checks, so that a wrong file leaves no trace in them.
void DropTable::admit(const Sheet& sheet, const std::string& due) {
  Verdict verdict = examine(sheet, due);
  if (verdict.column_change) throw RowError(changed_outside_log(table_.name, *verdict.column_change));
  ledger_.census = std::move(verdict.census);
  if (ledger_.entry_of(sheet.drop()) == nullptr) note_columns(sheet, ledger_);
}

std::optional<Micros> DropTable::prepare(Micros through) {
  if (is_timed()) return prepare_timed(through);
  const std::vector<const Drop*> drops = pending();
  if (drops.empty()) return std::nullopt;
  const Drop& drop = *drops.front();
  const Sheet& sheet = sheet_of(drop);
  require_order(sheet);
  if (ledger_.is_late(drop)) {
    log::warning("{} is passed over, because a later drop of {} has been applied", drop.name,
                 table_.name.text());
    ledger_.enter(drop).needed = false;
    return std::nullopt;
  }
  admit(sheet, "true");
  is_image_ = sheet.is_snapshot();
  if (is_image_) {
    for (auto& [name, earlier] : ledger_.files) earlier.needed = false;
    ledger_.lacks_some = false;
  }
  ledger_.enter(drop).next = kNever;
  ledger_.last_time = drop.time;
  ledger_.last_name = drop.name;
  events_.push_back(events_of(sheet, "true"));
  return drop.time;
}

std::optional<Micros> DropTable::prepare_timed(Micros through) {
  std::optional<Micros> last;
  const std::vector<const Drop*> applied = needed();
  for (const Drop* drop : pending()) {
    const Ledger::Entry* begun = ledger_.entry_of(*drop);
    if (begun != nullptr && begun->next > through) continue;
    const Sheet& sheet = sheet_of(*drop);
    const std::string time = time_of(sheet);
    const std::string due =
        absl::Substitute("$0 > $1 AND $0 <= $2", time, begun != nullptr ? begun->through : kEver, through);
    sheet.refuse_rows(time + " IS NULL", "no time", "correct or remove that row");
    admit(sheet, due);
    const auto found =
        sheet.ask({std::format("min({}) FILTER (NOT {})", time, is_delete(sheet)),
                   std::format("max({}) FILTER ({})", time, is_delete(sheet)), std::format("max({})", time)},
                  due);
    recall_deletes(applied, *drop, time_from(found[0]).value_or(kNever));
    last = std::max(last, time_from(found[2]));
    events_.push_back(events_of(sheet, due));
    Ledger::Entry& entry = ledger_.enter(*drop);
    entry.through = through;
    entry.next =
        time_from(sheet.ask({std::format("min({})", time)}, std::format("{} > {}", time, through))[0])
            .value_or(kNever);
    entry.last_delete = std::max(entry.last_delete, time_from(found[1]).value_or(kEver));
  }
  return last;
}

// Staging ignores a row that is older than the stored one, but keeps no trace of a key that was deleted.
void DropTable::recall_deletes(const std::vector<const Drop*>& applied, const Drop& drop, Micros since) {
  const Sheet& own = sheet_of(drop);
  // A file that repeats the past has the lost deletes itself.
  if (since < ledger_.lost_delete &&
      own.ask({"count(*)"},
              std::format("{} AND {} = {}", is_delete(own), time_of(own), ledger_.lost_delete))[0] == "0") {
    hold(drop, "it has rows older than a delete whose file is gone, and might bring a deleted row back");
  }
  for (const Drop* earlier : applied) {
    const Ledger::Entry& entry = *ledger_.entry_of(*earlier);
    if (entry.last_delete <= since) continue;
    const Sheet& sheet = sheet_of(*earlier);
    applied_deletes_.try_emplace(
        earlier->name,
        events_of(sheet, std::format("{} AND {} <= {}", is_delete(sheet), time_of(sheet), entry.through)));
  }
}

std::string DropTable::events_of(const Sheet& sheet, const std::string& due) const {
  std::size_t place = 0;
  const std::string values = joined(table_.columns, ", ", [&](const Column& column) {
    return std::format("{} AS v{}", sheet.value(column), place++);
  });
  return std::format(
      "SELECT {}, {} AS t, if({}, {}, {})::TINYINT AS kind, {} AS file, rowid AS line FROM {} WHERE {}",
      values, time_of(sheet), is_delete(sheet), std::to_underlying(EventKind::kRemove),
      std::to_underlying(EventKind::kPut), events_.size(), sheet.table(), due);
}

// A row that is behind the clock counts from the clock's time.
void DropTable::deliver(Delivery& delivery, std::size_t number) {
  if (events_.empty()) return;
  std::string select =
      std::format("SELECT * EXCLUDE (t, kind, file, line), greatest(t, {}), kind FROM ({}) AS event",
                  delivery.clock(), joined(std::exchange(events_, {}), " UNION ALL "));
  if (!applied_deletes_.empty()) {
    select += std::format(" WHERE NOT EXISTS (FROM ({}) AS gone WHERE gone.t > event.t AND {})",
                          joined(applied_deletes_ | std::views::values, " UNION ALL "),
                          joined(table_.key, " AND ", [](std::size_t place) {
                            return std::format("gone.v{0} = event.v{0}", place);
                          }));
  }
  if (is_timed()) select += " ORDER BY t, file, line";
  desk_->connection().stream(select, [&](const Batch& events) { delivery.append(number, events); });
}

void DropTable::apply(Round& round, std::size_t number) {
  if (is_image_) round.progress.images[number] = {.time = round.delivery.clock()};
  if (is_timed() && !events_.empty())
    round.progress.time_columns[number] =
        find_column(table_.columns, source_->time.at(name_.table)).value_or(0);
  deliver(round.delivery, number);
  round.move(number, print_cursor(ledger_));
}

void DropTable::replay(Delivery& delivery) {
  for (const Drop* drop : needed()) {
    const Sheet& sheet = sheet_of(*drop);
    check_rows(sheet, table_);
    events_.push_back(
        events_of(sheet, std::format("{} <= {}", time_of(sheet), ledger_.entry_of(*drop)->through)));
    if (is_timed()) continue;
    delivery.tick(drop->time);
    deliver(delivery, 0);
    sheets_.clear();
  }
  deliver(delivery, 0);
}

// Looks ahead as far as the drops only add to the columns, so that a backlog needs few copies.
void DropTable::look_ahead(Outline& outline) {
  const bool is_new = table_.columns.empty();
  Ledger ahead = ledger_;
  bool is_first = true;
  for (const Drop* drop : pending()) {
    if (ledger_.is_late(*drop) || ledger_.entry_of(*drop) != nullptr) continue;
    try {
      const Sheet sheet(*desk_, *source_, name_, *drop, is_new ? std::vector<Column>{} : outline.typed);
      const std::vector<std::string> missing = missing_columns(sheet, ahead);
      if (is_first && !is_new) std::ignore = examine(sheet, is_timed() ? "false" : "true");
      if (!is_first && (!missing.empty() || (!is_new && outline.clashes_with(sheet)))) return;
      for (std::vector<std::string>* names : {&outline.names, &ledger_.columns})
        std::erase_if(*names, [&](const std::string& name) { return has_name(missing, name); });
      outline.add(sheet);
      note_columns(sheet, ahead);
      is_first = false;
    } catch (const TableError&) {
      if (outline.names.empty()) throw;
      return;  // It is refused when its turn comes.
    }
  }
}

Table DropTable::adapt() {
  Outline outline{.typed = typed_columns()};
  for (const Column& column : table_.columns) outline.names.push_back(column.name);
  if (table_.columns.empty() || ledger_.shape == shape_digest(*source_)) {
    look_ahead(outline);
  } else {
    for (std::vector<std::string>* names : {&outline.names, &ledger_.columns}) {
      std::erase_if(*names, [&](const std::string& name) {
        return is_excluded(*source_, name_, name) || is_operation(*source_, name_, name);
      });
    }
    // A column may no longer be excluded.
    for (const Drop* drop : has_all() ? needed() : std::vector<const Drop*>{})
      outline.add(Sheet(*desk_, *source_, name_, *drop, outline.typed));
  }
  if (outline.names.empty()) {
    throw TableError(cannot_follow(*source_, table_.name, "it has no drop yet",
                                   "put a whole file into " + (source_->path / name_.table).string()));
  }

  Table table{.name = table_.name};
  ledger_.untyped.clear();
  for (const std::string& name : outline.names) {
    const auto type =
        declared_type(*source_, name_, name).or_else([&] { return type_of(outline.typed, name); });
    if (!type) ledger_.untyped.push_back(name);
    table.columns.push_back({name, type.value_or(Type::text())});
  }
  if (source_->keys.contains(name_.table))
    table.key = key_places(*source_, table, source_->keys.at(name_.table));
  ledger_.shape = shape_digest(*source_);
  table.fingerprint = print_cursor(ledger_);
  return table;
}

}  // namespace headrace::files
