#include "capture/files/ledger.h"

#include <algorithm>
#include <utility>

namespace headrace::files {

const Ledger::Entry* Ledger::entry_of(const Drop& drop) const {
  const auto found = files.find(drop.name);
  return found == files.end() ? nullptr : &found->second;
}

bool Ledger::is_pending(const Drop& drop, Micros now) const {
  const Entry* entry = entry_of(drop);
  return drop.ready && (entry == nullptr || entry->next <= now);
}

// A file that replaces the last one is its correction, whatever its modification time.
bool Ledger::is_late(const Drop& drop) const { return drop.time < last_time && drop.name != last_name; }

Ledger::Entry& Ledger::enter(const Drop& drop) {
  if (!files.contains(drop.name)) files[drop.name] = {drop.size, drop.modified, checksum(drop)};
  return files.at(drop.name);
}

bool Ledger::reconcile(const std::vector<Drop>& drops) {
  bool touched = false;
  std::map<std::string, Entry> present;
  for (const Drop& drop : drops) {
    const auto found = files.find(drop.name);
    if (found == files.end() || found->second.size != drop.size) continue;
    if (found->second.modified != drop.modified) {
      // Copying a folder changes the times of its files, and must not make the old ones new.
      if (!drop.time_in_name || found->second.checksum != checksum(drop)) continue;
      found->second.modified = drop.modified;
      touched = true;
    }
    present.insert(files.extract(found));
  }
  for (const auto& [name, gone] : std::exchange(files, std::move(present))) {
    lacks_some = lacks_some || gone.needed;
    lost_delete = std::max(lost_delete, gone.last_delete);
  }
  return touched;
}

}  // namespace headrace::files
