#include <format>

#include "base/text.h"
#include "capture/polled/comparing.h"
#include "capture/postgres/inspection.h"
#include "capture/postgres/source.h"
#include "capture/postgres/table_reader.h"

namespace headrace::postgres {
namespace {

class SnapshotReading final : public ScanningReading {
 public:
  SnapshotReading(const std::shared_ptr<Server>& server, LogOffset offset, std::size_t workers,
                  const std::stop_token& stop)
      : ScanningReading(server->settings(), offset), reader_(server, begin(*server, stop), workers, stop) {
    position_.clock = reader_.time();
  }

  void copy(const Table& table, const RowSink& sink, std::stop_token stop) override {
    reader_.copy(table, sink, stop);
  }

 protected:
  [[nodiscard]] std::string stamp() const override { return ""; }

  Table definition(const RelationName& name, const Table* staged) override {
    if (staged == nullptr) return reader_.describe(name);
    TablePlan plan = reader_.find(name).second;
    return plan.adopt(*staged) ? *staged : plan.table();
  }

  std::string highest(const Table& table, const std::string& column) override {
    return reader_
        .ask(table.name,
             std::format("SELECT quote_literal(max({})) FROM {}", quote_name(column), from(table)))
        .text(0);
  }

  void copy_where(const Table& table, const std::string& condition, const RowSink& sink,
                  const std::stop_token& stop) override {
    reader_.copy(table, sink, stop, [&, source = from(table)](const std::string& values) {
      return std::vector{std::format("SELECT {} FROM {} WHERE {}", values, source, condition)};
    });
  }

 private:
  static Lease begin(Server& server, const std::stop_token& stop) {
    Lease holder = server.lease(stop);
    holder->query(kBeginReading, stop);
    return holder;
  }

  std::string from(const Table& table) { return from_clause(*reader_.find(table.name).first); }

  TableReader reader_;
};

class SnapshotSource final : public PolledSource {
 public:
  SnapshotSource(const SourceSettings& settings, const SourceOptions& options)
      : PolledSource(settings, options), server_(std::make_shared<Server>(settings, options.identity)) {}

  Inspection inspect() override {
    Inspection found = inspect_source(*server_, *server_->lease());
    std::erase_if(found.tables, [&](const Table& table) {
      const auto problem = marker_problem(settings(), table);
      if (problem) found.refused[table.name] = *problem;
      return problem.has_value();
    });
    return found;
  }

 protected:
  std::shared_ptr<Reading> look(LogOffset offset, bool /*shared*/, const std::stop_token& stop) override {
    return std::make_shared<SnapshotReading>(server_, offset, options().copy_workers, stop);
  }

 private:
  std::shared_ptr<Server> server_;
};

}  // namespace

std::unique_ptr<Source> open_snapshot_source(const SourceSettings& settings, const SourceOptions& options) {
  return std::make_unique<SnapshotSource>(settings, options);
}

}  // namespace headrace::postgres
