#pragma once

#include <optional>
#include <string>
#include <vector>

#include "store/catalog.h"

namespace headrace {

// A relation's three tables. Columns go by place, so none of a user's names can collide with ours.
//
//   rows_N    the columns, `id`, and `since`: the commit time at which a source's row came to be, if known
//   ended_N   the `id`s of rows that are gone but not yet deleted from rows_N
//   past_N    kept changes: the columns, with `copies` of the row arriving at `since` and leaving at `until`
//
// A rewrite of rows_N is prepared in next_N.
//
// Plans made here are right at any time and in any transaction.
class Layout {
 public:
  explicit Layout(RelationRecord record);

  [[nodiscard]] const RelationRecord& record() const { return record_; }
  [[nodiscard]] const plan::Fields& fields() const { return fields_; }
  [[nodiscard]] std::optional<plan::Fields> key() const;
  [[nodiscard]] plan::Fields row_fields() const { return plan::merged(fields_, {id(), since()}); }
  [[nodiscard]] plan::Fields past_fields() const {
    return plan::merged(fields_, {since(), until(), plan::weight_field()});
  }

  static const plan::Expr& id();
  static const plan::Expr& since();
  static const plan::Expr& until();

  [[nodiscard]] std::string rows_table() const;
  [[nodiscard]] std::string ended_table() const;
  [[nodiscard]] std::string past_table() const;
  [[nodiscard]] std::string next_table() const;
  [[nodiscard]] std::vector<std::string> tables() const {
    return {rows_table(), ended_table(), past_table()};
  }

  [[nodiscard]] static bool is_table_name(const std::string& table);

  [[nodiscard]] plan::Plan rows() const;
  [[nodiscard]] plan::Plan ended() const;
  [[nodiscard]] plan::Plan past() const;
  [[nodiscard]] plan::Plan next() const;

  // `rows()` without the ended ones.
  [[nodiscard]] plan::Plan live() const;
  // The timed changes after `time`. Requires: they were kept.
  [[nodiscard]] plan::Plan changes_after(Micros time) const;
  // `rows` has at least the fields.
  [[nodiscard]] View view(const plan::Plan& rows) const;

  void create(Session& session) const;
  // Adds `rows`, whose fields go by place, and returns their number. Requires: there are none yet.
  std::int64_t fill(Session& session, const plan::Plan& rows) const;
  void create_next(Session& session) const;

 private:
  RelationRecord record_;
  plan::Fields fields_;
};

// The rows of `rows` whose id is not in `ended`.
[[nodiscard]] plan::Plan without_ended(const plan::Plan& rows, const plan::Plan& ended);

}  // namespace headrace
