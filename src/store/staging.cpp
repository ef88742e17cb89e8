#include "store/staging.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace headrace {
namespace {

using namespace plan;  // NOLINT(google-build-using-namespace): this file does nothing but build plans.

Expr bigint(const char* label) { return field(label, Type::bigint()); }
Expr earlier(const Expr& first, const Expr& second) { return call("least", Type::bigint(), {first, second}); }

class Stager {
 public:
  Stager(Workspace& workspace, const Relation& relation, const HeldEvents& held)
      : workspace_(&workspace),
        relation_(&relation),
        row_(relation.fields()),
        truncations_(held.truncations) {
    const Fields fields = merged(row_, {sequence_, time_field(), kind_, unchanged_});
    std::vector<Plan> parts;
    parts.reserve(held.parts.size());
    for (const Plan& part : held.parts) parts.push_back(project(part, assign(fields, part->fields)));
    events_ = union_all(held.omits_values ? fields : without(fields, {unchanged_}), parts);
  }

  // Every event carries its whole row, so it is a change as it stands.
  Update whole_rows(Micros clock) {
    const Plan changes =
        extend(events_, {{weight_field(), choose(is(EventKind::kRemove), number(-1), number(1))}});
    std::vector<Plan> parts{changes};
    if (!truncations_.empty()) {
      const Expr cut = bigint("truncated");
      parts.push_back(
          negated(extend(filter(with_truncation(changes, cut), {has_value(cut)}), {{time_field(), cut}})));
      parts.push_back(weighted(relation_->before(), -1, number(truncations_.front().time)));
    }
    return timed_update(*workspace_, *relation_, net(parts, row_, Timing::kTimed), clock);
  }

  Update difference(const Image& image, const Plan& blocks, Micros clock) {
    Plan before = relation_->before();
    if (image.scope == Image::Scope::kItsKeys) {
      const Fields key = relation_->layout().key().value();
      before = relation_->matching(*workspace_, events_, same_keys(key, key));
    } else if (image.scope == Image::Scope::kBlocks) {
      before = blocks ? relation_->matching(*workspace_, blocks, same_keys({row_.back()}, blocks->fields))
                      : nullptr;
    }
    const Plan changes =
        workspace_->hold(net({weighted(events_, 1), weighted(before, -1)}, row_, Timing::kNet)).plan;
    return timed_update(*workspace_, *relation_, extend(changes, {{time_field(), number(image.time)}}), clock,
                        changes);
  }

  // Drops the events that are older, by the column `time`, than the stored row with their key.
  void ignore_older(const Fields& key, const Expr& time) {
    const Fields own = merged(key, {time});
    const Fields stored = fields_like(own);
    Exprs conditions = conditions_of(same_keys(key, {stored.begin(), stored.begin() + std::ssize(key)}));
    conditions.push_back(
        compare(time, "<", stored[static_cast<std::size_t>(std::ranges::find(own, time) - own.begin())]));
    const Plan rows =
        project(relation_->matching(*workspace_, events_, same_keys(key, key)), assign(stored, own));
    events_ = workspace_->hold(join(JoinKind::kAnti, events_, rows, conditions)).plan;
  }

  // Every put starts a version of its key's row, which lasts until the key's next event.
  Update keyed(const Fields& key, bool omits_values) {
    const Expr& until = Layout::until();
    Plan ordered = window(events_, sortable(key),
                          {neighbour("lead", until, time_field(), {sequence_}),
                           neighbour("lag", previous_, sequence_, {sequence_})});
    if (ordered && !truncations_.empty()) {
      const Expr cut = bigint("truncated");
      ordered =
          select(extend(with_truncation(ordered, cut), {{until, earlier(until, cut)}}), ordered->fields);
    }
    Held steps = workspace_->hold(ordered);
    const Held replaced = workspace_->hold(replaced_rows(key, filter(steps.plan, {is_null(previous_)})));
    if (omits_values) steps = workspace_->hold(with_unchanged_values(steps.plan, replaced.plan));

    const Plan puts = filter(steps.numbered(Layout::id()), {negation(is(EventKind::kRemove))});
    const Plan lasting = filter(puts, {is_null(until)});
    const Plan passing = filter(puts, {compare(until, ">", time_field())});
    const Plan past = union_all(
        relation_->layout().past_fields(),
        {weighted(replaced.plan, 1), weighted(extend(passing, {{Layout::since(), time_field()}}), 1)});
    return {.timed = union_all(change_fields(row_, Timing::kTimed),
                               {weighted(lasting, 1), weighted(passing, 1), weighted(past, -1, until)}),
            .net = union_all(change_fields(row_, Timing::kNet),
                             {weighted(lasting, 1), weighted(replaced.plan, -1)}),
            .added = relation_->with_ids(lasting, time_field()),
            .ended = select(replaced.plan, {Layout::id()}),
            .past = past,
            .ended_rows = replaced.rows,
            .ids_used = steps.rows};
  }

 private:
  [[nodiscard]] Expr is(EventKind kind) const {
    return equal(kind_, literal(std::to_string(std::to_underlying(kind)), kind_.type()));
  }

  // Adds the time of the next truncation, or NULL.
  [[nodiscard]] Plan with_truncation(const Plan& events, const Expr& cut) const {
    const Fields span{bigint("after"), bigint("before"), cut};
    Values spans;
    std::int64_t after = 0;
    for (const Truncation& each : truncations_) {
      spans.rows.push_back(
          {number(std::exchange(after, each.sequence)), number(each.sequence), number(each.time)});
    }
    return left_join(events, make(std::move(spans), span), span,
                     {compare(sequence_, ">", span[0]), compare(sequence_, "<", span[1])});
  }

  // The stored rows that end, with when, and with minus the sequence of their key's first event.
  Plan replaced_rows(const Fields& key, const Plan& firsts) {
    const Fields named = fields_like(key);
    const Fields first = merged(named, {Layout::until(), sequence_});
    const Plan ends = project(firsts, assign(first, merged(key, {time_field(), -sequence_})));
    Keys keys = same_keys(key, named);
    for (Key& each : keys) each.nulls_match = false;
    const Fields fields = merged(relation_->layout().row_fields(), {Layout::until(), sequence_});
    if (truncations_.empty()) {
      const Plan rows = lookup_pays(relation_->rows(), ends) ? relation_->matching(*workspace_, ends, keys)
                                                             : relation_->before();
      return select(join(JoinKind::kInner, rows, ends, conditions_of(keys)), fields);
    }
    return select(extend(left_join(relation_->before(), ends, first, conditions_of(keys)),
                         {{Layout::until(), earlier(Layout::until(), number(truncations_.front().time))}}),
                  fields);
  }

  // Each omitted value points at the version before. Following the pointers by doubling takes a
  // logarithmic number of steps however often a row is updated or its key is changed.
  Plan with_unchanged_values(const Plan& steps, const Plan& replaced) {
    const Fields link{bigint("event"), field("column", {"SMALLINT"}), bigint("donor")};
    const Expr before = choose(is(EventKind::kMove), sequence_ - number(1), coalesce(previous_, -sequence_));
    Held links = workspace_->hold(
        project(unnest(steps, {{link[1], unchanged_}}), {{link[0], sequence_}, link[1], {link[2], before}}));
    if (!links.plan) return steps;
    const Fields next = fields_like(link);
    const Exprs onward{equal(link[2], next[0]), equal(link[1], next[1])};
    for (;;) {
      const Plan renamed = project(links.plan, assign(next, link));
      if (workspace_->summary(join(JoinKind::kSemi, links.plan, renamed, onward), {count_rows()})[0] == 0)
        break;
      links = workspace_->hold(select(
          extend(left_join(links.plan, renamed, next, onward), {{link[2], coalesce(next[2], link[2])}}),
          link));
    }
    const Plan donors = union_all(merged(row_, {sequence_}), {steps, replaced});
    const Exprs donates{equal(link[2], sequence_)};
    if (workspace_->summary(join(JoinKind::kAnti, links.plan, donors, donates), {count_rows()})[0] > 0)
      throw Inconsistent();

    Plan filled = steps;
    for (const auto& column : workspace_->numbers(
             distinct(project(links.plan, {{link[2], cast(link[1], Type::bigint())}}), {link[2]}))) {
      const Expr& own = row_.at(static_cast<std::size_t>(column[0]));
      const Fields gift{bigint("event"), field_like(own)};
      const Plan gifts = project(
          join(JoinKind::kInner, donors, filter(links.plan, {equal(link[1], number(column[0]))}), donates),
          assign(gift, {link[0], own}));
      filled = select(extend(left_join(filled, gifts, gift, {equal(sequence_, gift[0])}),
                             {{own, choose(has_value(gift[0]), gift[1], own)}}),
                      steps->fields);
    }
    return filled;
  }

  Workspace* workspace_;
  const Relation* relation_;
  Fields row_;
  std::vector<Truncation> truncations_;
  Expr sequence_ = bigint("sequence");
  Expr kind_ = field("kind", {"TINYINT"});
  Expr unchanged_ = field("unchanged", {"SMALLINT[]"});
  Expr previous_ = bigint("previous");
  Plan events_;
};

}  // namespace

Fields event_fields(const Table& table) {
  Fields fields;
  for (const Column& column : table.columns) fields.push_back(field(column.name, column.type));
  return merged(fields, {bigint("sequence"), bigint("time"), field("kind", {"TINYINT"}),
                         field("unchanged", {"SMALLINT[]"})});
}

Update stage_events(Workspace& workspace, const Relation& relation, const HeldEvents& events, Micros clock) {
  Stager stager(workspace, relation, events);
  if (events.image) return stager.difference(*events.image, events.blocks, clock);
  const std::optional<Fields> key = relation.layout().key();
  if (key && events.time_column) stager.ignore_older(*key, relation.fields().at(*events.time_column));
  return key ? stager.keyed(*key, events.omits_values) : stager.whole_rows(clock);
}

}  // namespace headrace
