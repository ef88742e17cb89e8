#include "capture/sqlite/source.h"

#include <format>
#include <mutex>

#include "base/text.h"
#include "capture/polled/column_builder.h"
#include "capture/polled/comparing.h"
#include "capture/sqlite/schema.h"

namespace headrace::sqlite {
namespace {

// Returns whether it fits, and adds its size to `bytes`.
bool add_value(ColumnBuilder& column, sqlite3_value* value, std::size_t& bytes) {
  bytes += sizeof(std::int64_t);
  const int type = sqlite3_value_type(value);
  if (type == SQLITE_INTEGER) return column.add_integer(sqlite3_value_int64(value));
  if (type == SQLITE_FLOAT) return column.add_real(sqlite3_value_double(value));
  if (type == SQLITE_NULL) {
    column.add_null();
    return true;
  }
  const void* start = type == SQLITE_TEXT ? sqlite3_value_text(value) : sqlite3_value_blob(value);
  const std::string_view content(static_cast<const char*>(start),
                                 static_cast<std::size_t>(sqlite3_value_bytes(value)));
  bytes += content.size();
  return type == SQLITE_TEXT ? column.add_text(content) : column.add_bytes(content);
}

class FileReading final : public ScanningReading {
 public:
  FileReading(const SourceSettings& source, LogOffset offset, std::size_t memory_bytes, bool at_once)
      : ScanningReading(source, offset),
        source_(&source),
        memory_bytes_(memory_bytes),
        stamp_(stamp_of(source.path)) {
    if (at_once) database();
  }

  void copy(const Table& table, const RowSink& sink, std::stop_token stop) override {
    copy_where(table, "1", sink, stop);
  }

 protected:
  [[nodiscard]] std::string stamp() const override { return stamp_; }

  Table definition(const RelationName& name, const Table* /*staged*/) override {
    const std::scoped_lock lock(mutex_);
    return define_table(*source_, database(), name);
  }

  std::string highest(const Table& table, const std::string& column) override {
    const std::scoped_lock lock(mutex_);
    const std::string sql = std::format("SELECT nullif(quote(max({})), 'NULL') FROM {}", quote_name(column),
                                        quote_name(table.name.name));
    return database().texts(sql).at(0).at(0);
  }

  void copy_where(const Table& table, const std::string& condition, const RowSink& sink,
                  const std::stop_token& stop) override {
    const std::scoped_lock lock(mutex_);
    const std::string names =
        joined(table.columns, ", ", [](const Column& each) { return quote_name(each.name); });
    const auto select = database().prepare(
        std::format("SELECT {} FROM {} WHERE {}", names, quote_name(table.name.name), condition));
    std::vector<ColumnBuilder> columns;
    columns.reserve(table.columns.size());
    for (const Column& column : table.columns) columns.emplace_back(column.type);
    const auto value = [&](std::size_t place) {
      return sqlite3_column_value(select.get(), static_cast<int>(place));
    };

    std::size_t rows = 0;
    std::size_t bytes = 0;
    while (database_->step(select)) {
      for (const std::size_t place : table.key) {
        if (sqlite3_value_type(value(place)) != SQLITE_NULL) continue;
        throw TableError(cannot_follow(
            *source_, table.name,
            std::format("a row has NULL in the key column {}", quote_name(table.columns[place].name)),
            "give that row a key, or delete it"));
      }
      for (std::size_t place = 0; place < columns.size(); ++place) {
        if (!add_value(columns[place], value(place), bytes))
          throw TableError(unfit(table, place, select.get()));
      }
      if (++rows < kRowsPerBatch && bytes < kBytesPerBatch) continue;
      throw_if_stopped(stop);
      sink(0, finish_batch(columns), 0);
      rows = bytes = 0;
    }
    if (rows > 0) sink(0, finish_batch(columns), 1);
  }

 private:
  Database& database() {
    if (database_) return *database_;
    database_.emplace(*source_).stand_still(memory_bytes_);
    if (stamp_of(source_->path) != stamp_) stamp_.clear();
    return *database_;
  }

  static Problem unfit(const Table& table, std::size_t place, sqlite3_stmt* row) {
    const Column& column = table.columns[place];
    const std::string key = joined(table.key, " and ", [&](std::size_t part) {
      const auto* text = sqlite3_column_text(row, static_cast<int>(part));
      return table.columns[part].name + " = " +
             std::string(text, text + sqlite3_column_bytes(row, static_cast<int>(part)));
    });
    const std::string setting = table.name.name + "." + column.name;
    return {.what = std::format("cannot stage column {} of {} as {}", quote_name(column.name),
                                table.name.text(), column.type.name),
            .cause = std::format("the value in {} is of another type, or has too many digits",
                                 key.empty() ? "a row" : "the row with " + key),
            .fix = column.type == Type::text()
                       ? std::format(R"(change the value, or add "{}" to exclude_columns)", setting)
                       : std::format(R"(change the value, or give the source types = {{ "{}" = "VARCHAR" }})",
                                     setting)};
  }

  const SourceSettings* source_;
  std::size_t memory_bytes_;
  std::string stamp_;
  std::mutex mutex_;
  std::optional<Database> database_;
};

class SqliteSource final : public PolledSource {
 public:
  using PolledSource::PolledSource;

  Inspection inspect() override {
    Inspection found;
    Database database(settings());
    std::vector<SourceName> all;
    ColumnNames columns;
    for (const auto& [name, is_table] : list_tables(database)) {
      all.push_back(name);
      if (!is_chosen(settings(), name, is_table)) continue;
      try {
        columns[name] = column_names(database, name.table);
        Table table = define_table(settings(), database, staged_name(settings(), name));
        if (const auto problem = marker_problem(settings(), table)) throw TableError(*problem);
        found.tables.push_back(std::move(table));
      } catch (const TableError& error) {
        found.refused[staged_name(settings(), name)] = error.problem();
      }
    }
    check_names(settings(), all, columns, found);
    if (std::error_code ignored;
        database.blocks_writers() &&
        std::filesystem::file_size(settings().path, ignored) > options().memory_bytes) {
      found.problems.push_back(
          {.what = "cannot follow source " + settings().name,
           .cause = "reading it would lock its writers out for long: it has no write-ahead log, and is too "
                    "large to take into memory",
           .fix = "run PRAGMA journal_mode = WAL; on it once, or raise `memory` to four times its size",
           .place = settings().place});
    }
    return found;
  }

 protected:
  std::shared_ptr<Reading> look(LogOffset offset, bool shared, const std::stop_token& /*stop*/) override {
    return std::make_shared<FileReading>(settings(), offset, options().memory_bytes, shared);
  }
};

}  // namespace

std::unique_ptr<Source> open(const SourceSettings& settings, const SourceOptions& options) {
  return std::make_unique<SqliteSource>(settings, options);
}

}  // namespace headrace::sqlite
