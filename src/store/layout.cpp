#include "store/layout.h"

#include <format>
#include <utility>

namespace headrace {
namespace {

using plan::Plan;

// The user's columns, then ours under their labels.
std::vector<Column> stored_columns(const plan::Fields& fields, std::size_t own) {
  std::vector<Column> columns;
  for (const plan::Expr& each : fields) {
    const std::string ours = each == plan::weight_field() ? "copies" : each.text();
    columns.push_back({columns.size() < own ? std::format("c{}", columns.size()) : ours, each.type()});
  }
  return columns;
}

Plan scan(std::string table, const plan::Fields& fields, std::size_t own) {
  plan::TableScan op{.table = {.name = {.name = std::move(table)}}};
  for (Column& column : stored_columns(fields, own)) op.columns.push_back(std::move(column.name));
  return plan::make(std::move(op), fields);
}

}  // namespace

Layout::Layout(RelationRecord record) : record_(std::move(record)) {
  for (const Column& column : record_.columns) fields_.push_back(plan::field(column.name, column.type));
}

std::optional<plan::Fields> Layout::key() const {
  if (!record_.key) return std::nullopt;
  return plan::pick(fields_, *record_.key);
}

const plan::Expr& Layout::id() {
  static const plan::Expr instance = plan::field("id", Type::bigint());
  return instance;
}

const plan::Expr& Layout::since() {
  static const plan::Expr instance = plan::field("since", Type::bigint());
  return instance;
}

const plan::Expr& Layout::until() {
  static const plan::Expr instance = plan::field("until", Type::bigint());
  return instance;
}

std::string Layout::rows_table() const { return std::format("rows_{}", record_.number); }
std::string Layout::ended_table() const { return std::format("ended_{}", record_.number); }
std::string Layout::past_table() const { return std::format("past_{}", record_.number); }

std::string Layout::next_table() const { return std::format("next_{}", record_.number); }

bool Layout::is_table_name(const std::string& table) {
  return table.starts_with("rows_") || table.starts_with("ended_") || table.starts_with("past_") ||
         table.starts_with("next_");
}

Plan Layout::rows() const { return scan(rows_table(), row_fields(), fields_.size()); }
Plan Layout::ended() const { return scan(ended_table(), {id()}, 0); }
Plan Layout::past() const { return scan(past_table(), past_fields(), fields_.size()); }
Plan Layout::next() const { return scan(next_table(), row_fields(), fields_.size()); }
Plan Layout::live() const { return without_ended(rows(), ended()); }

Plan Layout::changes_after(Micros time) const {
  const auto after = [&](const Plan& source, const plan::Expr& moment) {
    return plan::extend(plan::filter(source, {plan::compare(moment, ">", plan::number(time))}),
                        {{plan::time_field(), moment}});
  };
  return plan::union_all(plan::change_fields(fields_, plan::Timing::kTimed),
                         {plan::weighted(after(live(), since()), 1), after(past(), since()),
                          plan::negated(after(past(), until()))});
}

View Layout::view(const Plan& rows) const {
  View view;
  for (const Column& column : visible(record_.columns)) view.columns.push_back(column.name);
  const plan::Fields shown(fields_.begin(), fields_.begin() + std::ssize(view.columns));
  view.plan = plan::or_empty(plan::select(rows, shown), shown);
  return view;
}

void Layout::create(Session& session) const {
  session.create_table(rows_table(), stored_columns(row_fields(), fields_.size()));
  session.create_table(ended_table(), stored_columns({id()}, 0));
  session.create_table(past_table(), stored_columns(past_fields(), fields_.size()));
}

std::int64_t Layout::fill(Session& session, const Plan& rows) const {
  if (!rows) return 0;
  plan::Assignments columns = plan::assign(fields_, rows->fields);
  columns.emplace_back(id(), session.serial());
  return session.insert(rows_table(), plan::union_all(row_fields(), {plan::project(rows, columns)}));
}

void Layout::create_next(Session& session) const {
  session.drop_table(next_table());
  session.create_table(next_table(), stored_columns(row_fields(), fields_.size()));
}

Plan without_ended(const Plan& rows, const Plan& ended) {
  return plan::restrict(plan::JoinKind::kAnti, rows, ended, {{Layout::id(), Layout::id()}});
}

}  // namespace headrace
