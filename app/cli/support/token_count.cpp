#include "app/cli/support/token_count.h"

#include <boost/algorithm/string.hpp>
#include <cmath>
#include <map>

#include "core/errors.h"
#include "io/document.h"

namespace shardlab::cli {

int64_t token_count(const std::string& text) {
  constexpr double kMostTokens = 1e18;
  const std::map<std::string, double> scales = {{"", 1}, {"K", 1e3}, {"M", 1e6}, {"B", 1e9}, {"G", 1e9}, {"T", 1e12}};
  char* suffix = nullptr;
  const double amount = std::strtod(text.c_str(), &suffix);
  const auto scale = scales.find(boost::to_upper_copy(boost::trim_copy(std::string(suffix))));
  const double tokens = scale == scales.end() || !std::isfinite(amount) ? 0 : amount * scale->second;
  if (tokens < 1 || tokens > kMostTokens) {
    refuse("--tokens {}: expected a count from 1 to 1e18, such as 300B, 1.4T or 2e12", printable(text));
  }
  return std::llround(tokens);
}

}  // namespace shardlab::cli
