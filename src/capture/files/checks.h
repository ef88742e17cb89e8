#pragma once

#include "capture/files/ledger.h"
#include "capture/files/sheet.h"

namespace headrace::files {

// What a drop's rows have to pass before any of them is applied. The checks throw TableError.

// A condition on the sheet's rows.
[[nodiscard]] std::string is_delete(const Sheet& sheet);

// Every row has a key and a known operation. In a full snapshot, no two have the same key.
void check_rows(const Sheet& sheet, const Table& table);

// What the rows that are `due` leave, unless they delete most of the table and are not confirmed.
[[nodiscard]] Ledger::Census check_losses(const Sheet& sheet, const Table& table, const std::string& due,
                                          const Ledger::Census& before);

}  // namespace headrace::files
