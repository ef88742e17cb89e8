#pragma once

#include <arrow/result.h>
#include <arrow/status.h>

#include <utility>

#include "base/error.h"

namespace headrace {

// Turn Arrow's statuses into our errors.
inline void require(const arrow::Status& status) {
  if (!status.ok()) [[unlikely]] {
    throw Error({.what = "cannot hold a batch of rows", .cause = status.message()});
  }
}

template <class T>
T require(arrow::Result<T> result) {
  require(result.status());
  return std::move(result).ValueUnsafe();
}

}  // namespace headrace
