#include "capture/postgres/snapshot.h"

#include <format>
#include <utility>

#include "base/text.h"
#include "capture/postgres/slot.h"
#include "capture/postgres/table_reader.h"

namespace headrace::postgres {
namespace {

class SlotSnapshot final : public Snapshot {
 public:
  SlotSnapshot(const std::shared_ptr<Server>& server, SlotUse use, std::size_t workers,
               const std::stop_token& stop) {
    Lease holder = server->lease(stop);
    const auto replication = server->connect(Connection::Kind::kReplication, stop);
    position_.origin = read_origin(*replication);
    const bool temporary = use == SlotUse::kDiscard;
    const std::string name = temporary ? server->temporary_name() : server->object_name();
    const NewSlot slot = create_slot(*server, *replication, name, temporary, stop);
    // Taking the snapshot over lets it outlast the replication connection.
    holder->query(std::format("{}; SET TRANSACTION SNAPSHOT {}", kBeginReading, quote_text(slot.snapshot)));
    if (temporary) replication->query("DROP_REPLICATION_SLOT " + name);
    reader_ = std::make_unique<TableReader>(server, std::move(holder), workers, stop);
    position_.offset = slot.offset;
    position_.clock = reader_->time();
  }

  [[nodiscard]] const Position& position() const override { return position_; }
  Table describe(const RelationName& name) override { return reader_->describe(name); }
  void copy(const Table& staged, const RowSink& sink, std::stop_token stop) override {
    reader_->copy(staged, sink, stop);
  }

 private:
  Position position_;
  std::unique_ptr<TableReader> reader_;
};

}  // namespace

std::unique_ptr<Snapshot> take_snapshot(const std::shared_ptr<Server>& server, SlotUse use,
                                        std::size_t workers, const std::stop_token& stop) {
  return std::make_unique<SlotSnapshot>(server, use, workers, stop);
}

}  // namespace headrace::postgres
