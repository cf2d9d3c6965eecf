#pragma once

#include <stdexcept>

namespace shardlab {

/// The user's input is wrong. The message names the cause and what would be valid. Anything else that is thrown is our
/// own fault or the host's.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace shardlab
