#include "scenario/unmodelled.h"

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>
#include <cmath>

#include "core/units.h"

namespace shardlab {
namespace {

std::string without_dashes(std::string_view name) {
  return boost::trim_left_copy_if(std::string(name), boost::is_any_of("-"));
}

}  // namespace

std::string Unmodelled::effect() const {
  constexpr std::array kDirections = {"the real step is shorter",
                                      "the real step is longer",
                                      "the real step may be shorter or longer",
                                      "the real loss differs, but not the time or the memory",
                                      "the real job needs less memory",
                                      "the real job needs more memory",
                                      "the figures are those of another job"};
  std::string bound = std::isfinite(most_share) ? fmt::format(", by {:.3g}% at most", 100 * most_share) : "";
  if (most_bytes > 0) bound = fmt::format(", by {} at most", format_bytes(most_bytes));
  return fmt::format("{}, so {}{}", does, kDirections.at(static_cast<std::size_t>(difference)), bound);
}

std::string Unmodelled::bare_name() const { return without_dashes(setting); }

bool Unmodelled::is_named(std::string_view name) const {
  return boost::iequals(boost::replace_all_copy(bare_name(), "_", "-"),
                        boost::replace_all_copy(without_dashes(name), "_", "-"));
}

}  // namespace shardlab
