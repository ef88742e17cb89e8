#include "capture/postgres/event_writer.h"

#include <algorithm>
#include <format>
#include <utility>

#include "base/text.h"

namespace headrace::postgres {
namespace {

// Over the unfinished batches of all tables.
constexpr std::size_t kMostHeldBytes = std::size_t{48} << 20U;

using LoggedColumn = pgoutput::Relation::Column;

// Returns what does not fit, if anything. The log may have further columns, which are not staged.
std::string place_columns(const TablePlan& plan, const pgoutput::Relation& relation,
                          std::vector<std::size_t>& places) {
  places.clear();
  auto logged = relation.columns.begin();
  for (const ColumnPlan& column : plan.columns) {
    logged = std::ranges::find(logged, relation.columns.end(), column.name, &LoggedColumn::name);
    if (logged == relation.columns.end() || logged->type != column.source_type) {
      return std::format("column {} was dropped, renamed or retyped", quote_name(column.name));
    }
    places.push_back(static_cast<std::size_t>(logged - relation.columns.begin()));
  }
  return "";
}

bool logs_identity(const TablePlan& plan, const pgoutput::Relation& relation) {
  const auto is_logged = [&](std::size_t column) {
    const auto logged = std::ranges::find(relation.columns, plan.columns[column].name, &LoggedColumn::name);
    return logged != relation.columns.end() && logged->in_identity;
  };
  if (relation.full_identity) return true;
  // A longer key of the table itself lets ours repeat; a partition's is checked by the table's own index.
  const bool same_length =
      std::cmp_equal(std::ranges::count(relation.columns, true, &LoggedColumn::in_identity), plan.key.size());
  return !plan.key.empty() && std::ranges::all_of(plan.key, is_logged) && (plan.partitioned || same_length);
}

void check_identity(const TablePlan& plan, const pgoutput::Relation& relation, std::string& misfit) {
  if (misfit.empty() && !logs_identity(plan, relation)) misfit = "its replica identity changed";
}

void pick(const Tuple& logged, std::size_t width, const std::vector<std::size_t>& places, Tuple& staged) {
  if (logged.size() != width) throw_malformed("a row does not match its table's description");
  staged.resize(places.size());
  for (std::size_t i = 0; i < places.size(); ++i) staged[i] = logged[places[i]];
}

}  // namespace

EventWriter::EventWriter(const Position& from, Printer printer)
    : printer_(std::move(printer)), from_(from.offset), clock_(from.clock) {}

void EventWriter::follow(std::size_t table, TablePlan plan, LogOffset after) {
  const Oid oid = plan.fingerprint.table;
  targets_[oid] = {
      .number = table, .after = after, .rows = std::make_unique<RowBuilder>(std::move(plan), printer_)};
}

void EventWriter::stop(std::size_t table, TableFault fault) {
  for (auto& [oid, target] : targets_) {
    if (target.number != table) continue;
    // Where both the log and the catalog show a fault, the catalog's is the more recent.
    if (target.rows || faults_.contains(table)) stop(target, std::move(fault));
    return;
  }
  faults_[table] = std::move(fault);
}

void EventWriter::stop(Target& target, TableFault fault) {
  target.rows.reset();
  faults_[target.number] = std::move(fault);
}

void EventWriter::begin(const pgoutput::Begin& begin, bool repeated) {
  transaction_ = begin;
  repeated_ = repeated;
  clock_is_set_ = begin.commit_start < from_;
}

void EventWriter::describe(const pgoutput::Relation& relation) {
  Target* target = find(relation.oid);
  if (target == nullptr) {
    other_relation_ = relation;
    return;
  }
  const TablePlan& plan = target->rows->plan();
  target->logged_columns = relation.columns.size();
  target->misfit = place_columns(plan, relation, target->places);
  if (!plan.partitioned) check_identity(plan, relation, target->misfit);
}

EventWriter::Target* EventWriter::find(Oid relation) {
  const auto found = targets_.find(relation);
  return found != targets_.end() && found->second.rows ? &found->second : nullptr;
}

// The target that this transaction's change to the relation goes to, if any.
EventWriter::Target* EventWriter::enter(Oid relation) {
  Target* target = find(relation);
  if (target == nullptr || repeated_ || transaction_.commit_start < target->after) return nullptr;
  if (!std::exchange(clock_is_set_, true)) clock_ = std::max(transaction_.time, clock_ + 1);
  if (!std::exchange(target->touched, true)) touched_.push_back(target);
  return target;
}

void EventWriter::write(const pgoutput::Change& change, EventSink& sink) {
  Target* target = enter(change.relation);
  // A partition is described just before its first change, which bears the whole table's name.
  if (other_relation_ && target != nullptr && target->rows->plan().partitioned) {
    target->partitions.insert(other_relation_->oid);
    check_identity(target->rows->plan(), *other_relation_, target->misfit);
  }
  other_relation_.reset();
  if (target == nullptr) return;
  const std::size_t held_before = target->rows->bytes();
  try {
    write_rows(*target, change);
  } catch (const RowError& error) {
    stop(*target, error.fault());
    return;
  }
  held_bytes_ += target->rows->bytes() - held_before;
  if (target->rows->is_full()) flush(*target, sink);
  if (held_bytes_ >= kMostHeldBytes) flush(sink);
}

void EventWriter::write_rows(Target& target, const pgoutput::Change& change) {
  RowBuilder& rows = *target.rows;
  const TablePlan& plan = rows.plan();
  if (!target.misfit.empty()) throw RowError(changed_outside_log(plan.name, target.misfit));
  const bool has_before = change.before != nullptr;
  if (has_before) pick(*change.before, target.logged_columns, target.places, before_);
  if (change.after == nullptr) {
    rows.append_event(before_, EventKind::kRemove, ++sequence_, clock_, {});
    return;
  }

  pick(*change.after, target.logged_columns, target.places, after_);
  unchanged_.clear();
  for (std::size_t column = 0; column < after_.size(); ++column) {
    if (after_[column].form != Field::Form::kUnchanged) continue;
    if (has_before && before_[column].has_value()) {
      after_[column] = before_[column];
    } else if (plan.key.empty() || std::ranges::contains(plan.key, column)) {
      throw RowError(changed_outside_log(plan.name, "the log left out a value that identifies a row"));
    } else {
      unchanged_.push_back(static_cast<std::int16_t>(column));
    }
  }
  const auto differs = [&](std::size_t column) { return before_[column] != after_[column]; };
  const bool moves = has_before && std::ranges::any_of(plan.key, differs);
  if (moves || (has_before && plan.key.empty())) {
    rows.append_event(before_, EventKind::kRemove, ++sequence_, clock_, unchanged_);
  }
  rows.append_event(after_, moves ? EventKind::kMove : EventKind::kPut, ++sequence_, clock_, unchanged_);
}

void EventWriter::write(const pgoutput::Truncate& truncate, EventSink& sink) {
  other_relation_.reset();
  for (const Oid relation : truncate.relations) {
    Target* target = enter(relation);
    if (target == nullptr) continue;
    flush(*target, sink);
    sightings_[target->number].truncated_by = transaction_.transaction;
    sink.truncate(target->number, {.sequence = ++sequence_, .time = clock_});
  }
}

void EventWriter::flush(Target& target, EventSink& sink) {
  if (!target.rows || target.rows->rows() == 0) return;
  held_bytes_ -= target.rows->bytes();
  Batch batch;
  try {
    batch = target.rows->finish();
  } catch (const RowError& error) {
    stop(target, error.fault());
    return;
  }
  if (!target.rows->labels().empty() || !target.partitions.empty()) {
    Sightings& seen = sightings_[target.number];
    seen.labels.merge(std::exchange(target.rows->labels(), {}));
    seen.partitions.merge(std::exchange(target.partitions, {}));
  }
  sink.append(target.number, std::move(batch));
}

void EventWriter::flush(EventSink& sink) {
  for (Target* target : std::exchange(touched_, {})) {
    target->touched = false;
    flush(*target, sink);
  }
  held_bytes_ = 0;
}

std::map<std::size_t, TableFault> EventWriter::take_faults() { return std::exchange(faults_, {}); }

std::map<std::size_t, Sightings> EventWriter::take_sightings() { return std::exchange(sightings_, {}); }

}  // namespace headrace::postgres
