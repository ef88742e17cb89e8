#include "plan/delta/history_rule.h"

#include <algorithm>

#include "plan/delta/join_rule.h"

namespace headrace::plan {
namespace {

Expr bigint(const char* label) { return field(label, Type::bigint()); }
Expr instant(const Expr& time) { return call("make_timestamptz", Type::timestamptz(), {time}); }
Expr in_epoch() { return compare(time_field(), ">", before_all()); }

Keys equal_keys(const Fields& left, const Fields& right) {
  Keys keys = same_keys(left, right);
  for (Key& key : keys) key.nulls_match = false;
  return keys;
}

// Moves times up just enough that they rise strictly from `clock`. Only several sources, or a rebuild,
// can put a time behind it.
Plan after_clock(const Plan& changes, Micros clock) {
  const Expr time = bigint("time");
  const Expr rank = bigint("rank");
  const Expr floor = bigint("floor");
  const Plan ranked = window(distinct(project(changes, {{time, time_field()}}), {time}), {},
                             {{.result = rank, .function = "row_number", .order = ascending({time})}});
  const Plan floors = window(
      ranked, {}, {{.result = floor, .function = "max", .args = {time - rank}, .order = ascending({time})}});
  return extend(join(JoinKind::kInner, changes, floors, {equal(time_field(), time)}),
                {{time_field(), call("greatest", Type::bigint(), {floor, number(clock)}) + rank}});
}

}  // namespace

// Numbers each key's distinct rows. While a key has exactly one row, the running sum of weight times
// number is that row's number, so each commit's state costs one step however often the key changes.
class History::Update {
 public:
  Update(const History& history, Workspace& workspace, const Plan& changes)
      : h_(history), workspace_(workspace), changes_(changes) {
    Keys open_keys = equal_keys(h_.key_, h_.key_);
    open_keys.push_back({is_null(h_.valid_to_), truth(true)});
    open_ = hold(select(h_.versions_->matching(workspace, changes, open_keys), fields()));
    const Fields clash_key = substitute(h_.key_, substitution(h_.row_, h_.clashes_->fields()));
    clashed_ = hold(project(h_.clashes_->matching(workspace, changes, same_keys(clash_key, h_.key_)),
                            assign(h_.row_, h_.clashes_->fields())));
    find_states();
  }

  HistoryChanges finish(HistoryCounters counters) {
    const Plan spans = hold(version_spans());
    const Plan born = filter(spans, {in_epoch()});
    if (born || !h_.overwrite_.empty()) latest_ = latest_versions();
    const Held fresh = workspace_.hold(number_versions(born, counters.last_id));
    const std::vector<std::int64_t> found = workspace_.summary(
        states_, {{.result = bigint("latest"), .function = "max", .args = {time_field()}},
                  {.result = bigint("clashes"), .function = "count_star", .filter = clashing()}});

    const Fields key = fields_like(h_.key_);
    Assignments ending = assign(key, h_.key_);
    ending.emplace_back(until_);
    const Plan ended = join(JoinKind::kInner, open_, project(filter(spans, {negation(in_epoch())}), ending),
                            conditions_of(equal_keys(h_.key_, key)));
    const Plan closing =
        union_all(merged(fields(), {until_}), {ended, filter(fresh.plan, {has_value(until_)})});
    const auto closed = [&](const Plan& rows) { return extend(rows, {{h_.valid_to_, instant(until_)}}); };
    HistoryChanges result{
        .timed = union_all(
            change_fields(fields(), Timing::kTimed),
            {weighted(fresh.plan, 1), weighted(closing, -1, until_), weighted(closed(closing), 1, until_)}),
        .net = union_all(change_fields(fields(), Timing::kNet),
                         {weighted(ended, -1), weighted(closed(ended), 1), weighted(closed(fresh.plan), 1)}),
        .counters = {counters.last_id + fresh.rows, std::max(counters.clock, found[0])}};
    if (!h_.overwrite_.empty()) {
      result.timed = hold(overwritten(result.timed));
      result.net = net({result.timed}, fields(), Timing::kNet);
    }
    if (found[1] > 0) result.clashes = clash_changes();
    return result;
  }

 private:
  [[nodiscard]] const Fields& fields() const { return h_.versions_->fields(); }
  Plan hold(const Plan& plan) { return workspace_.hold(plan).plan; }

  [[nodiscard]] Expr clashing() const { return all_of({compare(rows_, ">", number(0)), is_null(tag_)}); }

  // `states_`: for each key and time, the numbers of its only row, whole and without overwritten columns.
  void find_states() {
    const Fields tracked = without(h_.row_, h_.overwrite_);
    const auto numbering = [](const Expr& result, const Fields& row) {
      return Call{.result = result, .function = "dense_rank", .order = ascending(sortable_identity_of(row))};
    };
    const Plan all =
        union_all(change_fields(h_.row_, Timing::kTimed),
                  {weighted(open_, 1, before_all()), weighted(clashed_, 1, before_all()), changes_});
    const Plan tagged = window(all, sortable(h_.key_), {numbering(tag_, merged(tracked, h_.overwrite_))});
    tagged_ = hold(h_.overwrite_.empty() ? extend(tagged, {{shape_, tag_}})
                                         : window(tagged, sortable(h_.key_), {numbering(shape_, tracked)}));
    const Plan steps = aggregate(tagged_, merged(h_.key_, {time_field()}),
                                 {sum_of(rows_, weight_field()), sum_of(tag_, tag_ * weight_field()),
                                  sum_of(shape_, shape_ * weight_field())});
    const Fields totals = fields_like({rows_, tag_, shape_});
    const Plan summed =
        window(steps, h_.key_,
               {running_sum(totals[0], rows_, {time_field()}), running_sum(totals[1], tag_, {time_field()}),
                running_sum(totals[2], shape_, {time_field()})});
    Exprs unique{equal(totals[0], number(1))};
    for (const Expr& part : h_.key_) unique.push_back(has_value(part));
    states_ = hold(select(extend(summed, {{rows_, totals[0]},
                                          {tag_, only_if(all_of(unique), totals[1])},
                                          {shape_, only_if(all_of(unique), totals[2])}}),
                          merged(h_.key_, {time_field(), rows_, tag_, shape_})));
  }

  // Gives states their row back, with `carried`.
  Plan with_rows(const Plan& states, const Fields& carried) {
    const Fields name = merged(h_.key_, {tag_});
    const Fields renamed = fields_like(name);
    Assignments wanted = assign(renamed, name);
    wanted.insert(wanted.end(), carried.begin(), carried.end());
    std::vector<Call> any;
    for (const Expr& each : without(h_.row_, h_.key_))
      any.push_back({.result = each, .function = "first", .args = {each}});
    return select(join(JoinKind::kInner, aggregate(tagged_, name, any), project(states, wanted),
                       conditions_of(equal_keys(name, renamed))),
                  merged(h_.row_, carried));
  }

  // Each new version, and each open one that ends, with its time, its end and its place among the key's new.
  Plan version_spans() {
    const Expr previous = bigint("previous");
    const Plan turns = filter(window(states_, h_.key_, {neighbour("lag", previous, shape_, {time_field()})}),
                              {negation(same(shape_, previous))});
    const Expr starts = choose(all_of({in_epoch(), has_value(shape_)}), number(1), number(0));
    const Plan spans = window(turns, h_.key_,
                              {neighbour("lead", until_, time_field(), {time_field()}),
                               running_sum(place_, starts, {time_field()})});
    return with_rows(filter(spans, {has_value(shape_), any_of({in_epoch(), has_value(until_)})}),
                     {time_field(), until_, place_});
  }

  // The last stored version of each changed key. Only a key with no open one needs its older versions read.
  Plan latest_versions() {
    const Keys by_key = equal_keys(h_.key_, h_.key_);
    if (!h_.versions_->before()) return nullptr;
    const Plan closed_keys = hold(select(restrict(JoinKind::kAnti, changes_, open_, by_key), h_.key_));
    const Expr last = bigint("last");
    const Plan closed = window(h_.versions_->matching(workspace_, closed_keys, by_key), sortable(h_.key_),
                               {{.result = last, .function = "max", .args = {h_.version_}}});
    return union_all(fields(), {open_, hold(select(filter(closed, {equal(h_.version_, last)}), fields()))});
  }

  Plan number_versions(const Plan& born, std::int64_t last_id) {
    const Fields known = fields_like(merged(h_.key_, {h_.version_}));
    const Expr rank = bigint("rank");
    const Plan continued = left_join(born, project(latest_, assign(known, merged(h_.key_, {h_.version_}))),
                                     known, conditions_of(equal_keys(h_.key_, known)));
    const Plan ranked = window(continued, {},
                               {{.result = rank,
                                 .function = "row_number",
                                 .order = ascending(merged({time_field()}, sortable(h_.key_)))}});
    return select(extend(ranked, {{h_.id_, rank + number(last_id)},
                                  {h_.version_, coalesce(known.back(), number(0)) + place_},
                                  {h_.valid_from_, instant(time_field())},
                                  {h_.valid_to_, null(h_.valid_to_.type())}}),
                  merged(fields(), {time_field(), until_}));
  }

  // Every version shows its key's newest overwritten values: a join of the versions with those.
  Plan overwritten(const Plan& version_changes) {
    const Fields tracked = without(fields(), h_.overwrite_);
    const Fields key = fields_like(h_.key_);
    const Fields values = merged(key, h_.overwrite_);
    const auto as_values = [&](const Plan& rows) { return extend(rows, assign(key, h_.key_)); };
    Plan before = select(as_values(latest_), values);
    const Plan seen = as_values(with_rows(filter(states_, {in_epoch(), has_value(tag_)}), {time_field()}));
    const Plan spans =
        hold(window(union_all(merged(values, {time_field()}), {weighted(before, 1, before_all()), seen}), key,
                    {neighbour("lead", until_, time_field(), {time_field()})}));
    const JoinSide versions{.fields = tracked,
                            .changes = hold(net({version_changes}, tracked, Timing::kTimed)),
                            .matching = [&](const Plan& probe, const Keys& keys) {
                              return h_.versions_->matching(workspace_, probe, keys);
                            }};
    const JoinSide newest{.fields = values,
                          .changes = hold(net(lifetimes(spans, until_), values, Timing::kTimed)),
                          .matching = [&](const Plan& /*probe*/, const Keys& /*keys*/) { return before; }};
    return select(
        join_changes(workspace_, versions, newest, {.keys = equal_keys(h_.key_, key)}, Timing::kTimed),
        change_fields(fields(), Timing::kTimed));
  }

  Plan clash_changes() {
    const Expr next = bigint("next");
    const Plan last =
        filter(window(states_, h_.key_, {neighbour("lead", next, time_field(), {time_field()})}),
               {is_null(next), clashing()});
    const Plan changes =
        net({restrict(JoinKind::kSemi, tagged_, last, same_keys(h_.key_, h_.key_)), weighted(clashed_, -1)},
            h_.row_, Timing::kNet);
    return project(changes, assign(change_fields(h_.clashes_->fields(), Timing::kNet),
                                   change_fields(h_.row_, Timing::kNet)));
  }

  // NOLINTBEGIN(cppcoreguidelines-avoid-const-or-ref-data-members): lives for one call.
  const History& h_;
  Workspace& workspace_;
  // NOLINTEND(cppcoreguidelines-avoid-const-or-ref-data-members)
  Plan changes_;
  Plan open_;
  Plan clashed_;
  Plan tagged_;
  Plan states_;
  Plan latest_;
  Expr rows_ = bigint("rows");
  Expr tag_ = bigint("row");
  Expr shape_ = bigint("tracked row");
  Expr until_ = bigint("until");
  Expr place_ = bigint("place");
};

const std::vector<Column>& version_columns() {
  static const std::vector<Column> columns{{"version_id", Type::bigint()},
                                           {"version", Type::bigint()},
                                           {"valid_from", Type::timestamptz()},
                                           {"valid_to", Type::timestamptz()}};
  return columns;
}

History::History(const Input& versions, const Input& clashes, const HistorySettings& settings)
    : versions_(&versions),
      clashes_(&clashes),
      row_(versions.fields().begin(), versions.fields().end() - std::ssize(version_columns())),
      key_(pick(row_, settings.key)),
      overwrite_(pick(row_, settings.overwrite)),
      id_(versions.fields().at(row_.size())),
      version_(versions.fields().at(row_.size() + 1)),
      valid_from_(versions.fields().at(row_.size() + 2)),
      valid_to_(versions.fields().at(row_.size() + 3)) {}

Plan History::current() const {
  return union_all(row_, {filter(versions_->before(), {is_null(valid_to_)}),
                          project(clashes_->before(), assign(row_, clashes_->fields()))});
}

HistoryChanges History::apply(Workspace& workspace, const Plan& changes, Micros earliest,
                              HistoryCounters counters) const {
  Plan netted = workspace.hold(net({changes}, row_, Timing::kTimed)).plan;
  if (!netted) return {.counters = counters};
  if (earliest <= counters.clock) {
    netted = workspace.hold(select(after_clock(netted, counters.clock), netted->fields)).plan;
  }
  return Update(*this, workspace, netted).finish(counters);
}

}  // namespace headrace::plan
