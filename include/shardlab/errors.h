#pragma once

#include <memory>
#include <stdexcept>
#include <string>

namespace shardlab {

/// Where in the input an error is. A part that is not known is empty, or 0.
struct InputPlace {
  std::string file;
  int line = 0;
  std::string key;
};

/// The user's input is wrong. The message names the cause and what would be valid. Anything else that is thrown is our
/// own fault or the host's.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  InputError(const std::string& message, const InputPlace& place)
      : std::runtime_error(message), place_(std::make_shared<const InputPlace>(place)) {}

  [[nodiscard]] InputPlace place() const { return place_ ? *place_ : InputPlace(); }

 private:
  std::shared_ptr<const InputPlace> place_;  ///< shared, since copying an exception must not throw
};

}  // namespace shardlab
