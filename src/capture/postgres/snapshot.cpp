#include "capture/postgres/snapshot.h"

#include <algorithm>
#include <atomic>
#include <format>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "base/text.h"
#include "capture/postgres/row_builder.h"
#include "capture/postgres/scanners.h"
#include "capture/postgres/selection.h"
#include "capture/postgres/slot.h"

namespace headrace::postgres {
namespace {

// A table cut into ranges of blocks. Each range is read from every partition.
struct Ranges {
  std::int64_t count = 1;
  std::int64_t blocks_each = 0;

  [[nodiscard]] std::string condition(std::int64_t range) const {
    if (count == 1) return "";
    const std::string from = std::format("WHERE ctid >= '({},0)'", range * blocks_each);
    return range + 1 == count ? from : std::format("{} AND ctid < '({},0)'", from, (range + 1) * blocks_each);
  }
};

Ranges cut_into_ranges(Connection& connection, const CatalogTable& table) {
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
  return {.count = count, .blocks_each = (blocks + count - 1) / count};
}

// A cast to text is not always the type's own text: it trims char(n), and adds a mask to inet.
std::string copied_value(const ColumnPlan& column) {
  const std::string name = quote_name(column.name);
  return column.sent_as_text ? std::format("CASE WHEN num_nulls({0}) = 0 THEN format('%s', {0}) END", name)
                             : name;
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

class PostgresSnapshot final : public Snapshot {
 public:
  PostgresSnapshot(std::shared_ptr<Server> server, SlotUse use, std::size_t workers, std::stop_token stop)
      : server_(std::move(server)),
        workers_(std::max<std::size_t>(workers, 1)),
        stop_(std::move(stop)),
        holder_(server_->lease(stop_)) {
    const auto replication = server_->connect(Connection::Kind::kReplication, stop_);
    position_.origin = read_origin(*replication);
    const bool temporary = use == SlotUse::kDiscard;
    const std::string name = temporary ? server_->temporary_name() : server_->object_name();
    const NewSlot slot = create_slot(*server_, *replication, name, temporary, stop_);
    // Exporting the snapshot again lets it outlast the replication connection.
    const Row row = holder_
                        ->query(std::format(R"(BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
        SET TRANSACTION SNAPSHOT {};
        SELECT pg_export_snapshot(), (extract(epoch FROM clock_timestamp()) * 1000000)::bigint)",
                                            quote_text(slot.snapshot)))
                        .at(0);
    if (temporary) replication->query("DROP_REPLICATION_SLOT " + name);
    position_.offset = slot.offset;
    position_.clock = row.number(1);
    exported_ = row.text(0);

    const auto listed = list_relations(*holder_, server_->object_name());
    names_ = std::make_unique<NameIndex>(server_->settings(), listed);
    std::set<Oid> published;
    for (const Listed& relation : listed) {
      if (relation.published) published.insert(relation.oid);
    }
    catalog_ = read_catalog_in_transaction(*holder_, server_->object_name(), published);
  }

  [[nodiscard]] const Position& position() const override { return position_; }

  Table describe(const RelationName& name) override {
    auto [table, plan] = find(name);
    std::vector<ColumnPlan*> open;
    for (ColumnPlan& column : plan.columns) {
      if (column.scale_from_data) open.push_back(&column);
    }
    if (open.empty()) return plan.table();
    const std::string sql = std::format(
        "SELECT {} FROM {}", joined(open, ", ", [](const auto* column) { return digit_counts(*column); }),
        from_clause(*table));
    Row digits;
    scanners().scan(
        *table, plan, [](Connection&) { return 1; },
        [&](std::size_t, Connection& connection, const std::stop_token& stop) {
          digits = connection.query(sql, stop).at(0);
        },
        stop_);
    for (std::size_t i = 0; i < open.size(); ++i) {
      open[i]->set_decimal(kDecimalDigits, scale_for(static_cast<int>(digits.number(2 * i)),
                                                     static_cast<int>(digits.number((2 * i) + 1))));
    }
    return plan.table();
  }

  void copy(const Table& staged, const RowSink& sink, std::stop_token stop) override {
    auto [table, plan] = find(staged.name);
    if (!plan.adopt(staged))
      throw RowError(changed_outside_log(staged.name, "its columns or its key changed"));
    for (ColumnPlan& column : plan.columns) column.sent_as_text = column.codec == Codec::kPrinted;
    const std::string select =
        std::format("SELECT {} FROM {} ", joined(plan.columns, ", ", copied_value), from_clause(*table));
    Ranges ranges;
    std::atomic<std::int64_t> next_range = 0;
    std::atomic<std::int64_t> finished_ranges = 0;
    std::unique_lock turn(one_large_table_, std::defer_lock);
    const auto has_turn = [&] { return ranges.count == 1 || turn.owns_lock(); };
    const auto prepare = [&](Connection& connection) -> std::size_t {
      ranges = cut_into_ranges(connection, *table);
      if (!has_turn() && !turn.try_lock()) return 0;
      return std::min(workers_, static_cast<std::size_t>(ranges.count));
    };
    const auto work = [&](std::size_t worker, Connection& connection, const std::stop_token& aborted) {
      if (ranges.count > 1) connection.query("SET LOCAL enable_seqscan = off", aborted);
      RowBuilder rows(plan, [this](Oid type, auto values) { return server_->lease()->print(type, values); });
      const auto hand_over = [&] {
        sink(worker, rows.finish(), static_cast<double>(finished_ranges) / static_cast<double>(ranges.count));
      };
      for (std::int64_t range = next_range++; range < ranges.count; range = next_range++) {
        copy_out(connection, select + ranges.condition(range), rows, hand_over, aborted);
        ++finished_ranges;
      }
      if (rows.rows() > 0) hand_over();
    };
    scanners().scan(*table, plan, prepare, work, stop);
    if (has_turn()) return;
    turn.lock();  // Not sooner: we never wait while we hold a lock on the source.
    scanners().scan(*table, plan, prepare, work, stop);
  }

 private:
  // The calling thread's own.
  Scanners& scanners() {
    const std::scoped_lock lock(mutex_);
    return scanners_.try_emplace(std::this_thread::get_id(), *server_, exported_).first->second;
  }

  [[nodiscard]] std::pair<const CatalogTable*, TablePlan> find(const RelationName& name) {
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

  std::shared_ptr<Server> server_;
  std::size_t workers_;
  std::stop_token stop_;
  Lease holder_;  // Keeps the snapshot alive, and locks no table.
  Position position_;
  std::string exported_;
  std::mutex mutex_;
  std::mutex one_large_table_;  // It takes all the workers.
  std::map<std::thread::id, Scanners> scanners_;
  std::unique_ptr<NameIndex> names_;
  Catalog catalog_;
};

}  // namespace

std::unique_ptr<Snapshot> take_snapshot(std::shared_ptr<Server> server, SlotUse use, std::size_t workers,
                                        const std::stop_token& stop) {
  return std::make_unique<PostgresSnapshot>(std::move(server), use, workers, stop);
}

}  // namespace headrace::postgres
