#include "capture/postgres/table_reader.h"

#include <algorithm>
#include <atomic>
#include <format>
#include <utility>

#include "base/text.h"
#include "capture/postgres/row_builder.h"

namespace headrace::postgres {
namespace {

// Cuts a large table into ranges of blocks. Each range is read from every partition.
std::vector<std::string> in_ranges(Connection& connection, const CatalogTable& table,
                                   const std::string& values) {
  constexpr std::int64_t kLeastBytes = std::int64_t{8} << 20;
  constexpr std::int64_t kMostRanges = 1000;
  std::set<Oid> leaves;
  for (const CatalogRelation* leaf : table.leaves()) leaves.insert(leaf->oid);
  const Row sizes = connection
                        .query(std::format("SELECT sum(pg_table_size(leaf)), max(pg_relation_size(leaf)) / "
                                           "current_setting('block_size')::int FROM unnest({}) leaf",
                                           oid_array(leaves)))
                        .at(0);
  const std::int64_t blocks = sizes.number(1);
  const auto count =
      std::clamp<std::int64_t>(std::min(sizes.number(0) / kLeastBytes, blocks), 1, kMostRanges);
  const std::int64_t each = (blocks + count - 1) / count;
  const bool has_blocks =
      std::ranges::all_of(table.leaves(), [](const CatalogRelation* leaf) { return leaf->file != 0; });
  const std::string select = std::format("SELECT {} FROM {}", values, from_clause(table));
  if (count == 1 || !has_blocks) return {select};
  std::vector<std::string> selects;
  for (std::int64_t range = 0; range < count; ++range) {
    selects.push_back(std::format("{} WHERE ctid >= '({},0)'", select, range * each));
    if (range + 1 < count) selects.back() += std::format(" AND ctid < '({},0)'", (range + 1) * each);
  }
  return selects;
}

// The most digits before the point, and after it.
std::string digit_counts(const ColumnPlan& column) {
  const auto greatest = [&](std::string_view measure) {
    const std::string name = quote_name(column.name);
    return column.is_list ? std::format("max((SELECT max({}(v)) FROM unnest({}) v))", measure, name)
                          : std::format("max({}({}))", measure, name);
  };
  // NaN and infinity count as a few digits here; the copy refuses them.
  return std::format("length(ltrim(trunc({})::text, '0')), {}", greatest("abs"), greatest("min_scale"));
}

void copy_out(Connection& connection, const std::string& select, RowBuilder& rows,
              const std::function<void()>& hand_over, const std::stop_token& stop) {
  connection.query(std::format("COPY ({}) TO STDOUT (FORMAT binary)", select), stop);
  CopyParser parser(rows.plan().columns.size());
  std::string_view message;
  for (auto state = Connection::Copy::kPending; state != Connection::Copy::kEnd;) {
    state = connection.take_copy_data(message);
    if (state == Connection::Copy::kPending) connection.wait_for_input(Deadline::max(), stop);
    if (state != Connection::Copy::kData) continue;
    if (const Tuple* row = parser.parse(message)) rows.append(*row);
    if (rows.is_full()) {
      throw_if_stopped(stop);
      hand_over();
    }
  }
  connection.receive(stop);
}

}  // namespace

// A cast to text is not always the type's own text: it trims char(n), and adds a mask to inet.
std::string copied_value(const ColumnPlan& column) {
  // Eight bytes that read as a number: the partition, then the block.
  if (column.name == kBlockColumn) return "oidsend(tableoid) || substr(tidsend(ctid), 1, 4)";
  const std::string name = quote_name(column.name);
  return column.codec == Codec::kPrinted
             ? std::format("CASE WHEN num_nulls({0}) = 0 THEN format('%s', {0}) END", name)
             : name;
}

TableReader::TableReader(std::shared_ptr<Server> server, Lease holder, std::size_t workers,
                         std::stop_token stop)
    : server_(std::move(server)),
      workers_(std::max<std::size_t>(workers, 1)),
      stop_(std::move(stop)),
      holder_(std::move(holder)) {
  const Row row =
      holder_->query("SELECT pg_export_snapshot(), (extract(epoch FROM clock_timestamp()) * 1000000)::bigint")
          .at(0);
  exported_ = row.text(0);
  time_ = row.number(1);

  const auto listed = list_relations(*holder_, server_->object_name());
  names_ = std::make_unique<NameIndex>(server_->settings(), listed);
  std::set<Oid> tables;
  if (server_->settings().capture != Capture::kLog) tables = chosen_tables(server_->settings(), listed);
  for (const Listed& relation : listed) {
    if (relation.published) tables.insert(relation.oid);
  }
  catalog_ = read_catalog_in_transaction(*holder_, server_->object_name(), tables);
}

Table TableReader::describe(const RelationName& name) {
  auto [table, plan] = find(name);
  std::vector<ColumnPlan*> open;
  for (ColumnPlan& column : plan.columns) {
    if (column.scale_from_data) open.push_back(&column);
  }
  if (open.empty()) return plan.table();

  const Row digits =
      ask(name, std::format("SELECT {} FROM {}",
                            joined(open, ", ", [](const auto* column) { return digit_counts(*column); }),
                            from_clause(*table)));
  for (std::size_t i = 0; i < open.size(); ++i) {
    open[i]->set_decimal(kDecimalDigits, scale_for(static_cast<int>(digits.number(2 * i)),
                                                   static_cast<int>(digits.number((2 * i) + 1))));
  }
  return plan.table();
}

Row TableReader::ask(const RelationName& name, const std::string& sql) {
  const auto [table, plan] = find(name);
  Row row;
  scanners().scan(
      *table, plan, [](Connection&) { return 1; },
      [&](std::size_t, Connection& connection, const std::stop_token& stop) {
        row = connection.query(sql, stop).at(0);
      },
      stop_);
  return row;
}

std::pair<const CatalogTable*, TablePlan> TableReader::find_as(const Table& staged) {
  auto found = find(staged.name);
  if (!found.second.adopt(staged))
    throw RowError(changed_outside_log(staged.name, "its columns or its key changed"));
  for (ColumnPlan& column : found.second.columns) column.sent_as_text = column.codec == Codec::kPrinted;
  return found;
}

Printer TableReader::printer() {
  return [this](Oid type, auto binary) { return server_->lease()->print(type, binary); };
}

void TableReader::copy_result(const RelationName& table, const std::string& select, const TablePlan& result,
                              const RowSink& sink, const std::stop_token& stop) {
  const auto [first, plan] = find(table);
  const auto work = [&](std::size_t worker, Connection& connection, const std::stop_token& aborted) {
    RowBuilder rows(result, printer());
    const auto hand_over = [&] { sink(worker, rows.finish(), 0); };
    copy_out(connection, select, rows, hand_over, aborted);
    if (rows.rows() > 0) hand_over();
  };
  scanners().scan(*first, plan, [](Connection&) { return 1; }, work, stop);
}

void TableReader::copy(const Table& staged, const RowSink& sink, const std::stop_token& stop,
                       const Selects& selects) {
  const auto [table, plan] = find_as(staged);
  const std::string values = joined(plan.columns, ", ", copied_value);

  std::vector<std::string> parts;
  std::atomic<std::size_t> next_part = 0;
  std::atomic<std::size_t> finished_parts = 0;
  std::unique_lock turn(one_large_table_, std::defer_lock);
  const auto has_turn = [&] { return parts.size() <= 1 || turn.owns_lock(); };
  const auto prepare = [&](Connection& connection) -> std::size_t {
    parts = selects ? selects(values) : in_ranges(connection, *table, values);
    return has_turn() || turn.try_lock() ? std::min(workers_, parts.size()) : 0;
  };
  const auto work = [&](std::size_t worker, Connection& connection, const std::stop_token& aborted) {
    // The server would rather scan everything than a range of blocks that it knows nothing of.
    if (parts.size() > 1 || server_->settings().capture == Capture::kStandby)
      connection.query("SET LOCAL enable_seqscan = off", aborted);
    RowBuilder rows(plan, printer());
    const auto hand_over = [&] {
      sink(worker, rows.finish(), static_cast<double>(finished_parts) / static_cast<double>(parts.size()));
    };
    for (std::size_t part = next_part++; part < parts.size(); part = next_part++) {
      copy_out(connection, parts[part], rows, hand_over, aborted);
      ++finished_parts;
    }
    if (rows.rows() > 0) hand_over();
  };
  scanners().scan(*table, plan, prepare, work, stop);
  if (has_turn()) return;
  turn.lock();  // Not sooner: we never wait while we hold a lock on the source.
  scanners().scan(*table, plan, prepare, work, stop);
}

// The calling thread's own.
Scanners& TableReader::scanners() {
  const std::scoped_lock lock(mutex_);
  return scanners_.try_emplace(std::this_thread::get_id(), *server_, exported_).first->second;
}

std::pair<const CatalogTable*, TablePlan> TableReader::find(const RelationName& name) {
  const std::scoped_lock lock(mutex_);
  const Oid oid = names_->find(name);
  if (oid == 0) throw TableError(missing_table(server_->settings(), name));
  const CatalogTable* table = catalog_.find(oid);
  if (table == nullptr) {
    // It was passed over for a reason, or was replaced between the publishing and the snapshot.
    const Catalog catalog = read_catalog_in_transaction(*holder_, server_->object_name(), {oid});
    throw TableError(plan_table(server_->settings(), catalog, catalog.tables.at(oid))
                         .error_or(Problem{.what = std::format("cannot copy {}", name.text()),
                                           .cause = "it is not in the publication",
                                           .retry = Retry::kLater}));
  }
  auto plan = plan_table(server_->settings(), catalog_, *table);
  if (!plan) throw TableError(plan.error());
  return {table, std::move(*plan)};
}

}  // namespace headrace::postgres
