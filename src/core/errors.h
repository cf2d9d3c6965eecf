#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

#include "shardlab/errors.h"

namespace shardlab {

/// Rejects the user's input: exit status 2.
template <typename... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> message, Args&&... args) {
  throw InputError(fmt::format(message, std::forward<Args>(args)...));
}

/// An error that is not about one value has no place, but its message may open with "FILE: " or "FILE:LINE: ".
InputPlace place_of(const InputError& error);

/// Reports a fault of our own: exit status 1.
template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw std::logic_error(fmt::format(message, std::forward<Args>(args)...));
}

/// An invariant, checked in release builds too.
template <typename... Args>
void ensure(bool holds, fmt::format_string<Args...> message, Args&&... args) {
  if (!holds) [[unlikely]] {
    fail(message, std::forward<Args>(args)...);
  }
}

}  // namespace shardlab
