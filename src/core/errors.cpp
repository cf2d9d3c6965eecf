#include "core/errors.h"

#include <algorithm>
#include <charconv>
#include <filesystem>

namespace shardlab {

InputPlace place_of(const InputError& error) {
  InputPlace place = error.place();
  if (!place.file.empty() || !place.key.empty()) return place;
  const std::string message = error.what();
  const std::string opening = message.substr(0, message.find(": "));
  const std::size_t colon = std::min(opening.rfind(':'), opening.size());
  std::error_code unusable;
  if (!std::filesystem::exists(opening.substr(0, colon), unusable)) return place;
  place.file = opening.substr(0, colon);
  if (colon < opening.size()) std::from_chars(&opening[colon + 1], opening.data() + opening.size(), place.line);
  return place;
}

}  // namespace shardlab
