// Value's readers of numbers and of quantities with units.
#include <boost/algorithm/string.hpp>
#include <charconv>
#include <cmath>
#include <map>
#include <optional>

#include "core/errors.h"
#include "io/document.h"

namespace shardlab {
namespace {

using Units = std::map<std::string, double>;

struct Quantity {
  double amount = 0;
  std::string unit;
};

/// Without the spaces around it, a plus sign, or the underscores of 500_000. Data sheets have no-break spaces.
std::string tidy(const std::string& scalar) {
  const std::string text = boost::erase_all_copy(boost::trim_copy(boost::replace_all_copy(scalar, "\u00a0", " ")), "_");
  return text.starts_with('+') ? text.substr(1) : text;
}

std::optional<Quantity> split_quantity(const std::string& scalar) {
  const std::string text = tidy(scalar);
  double amount = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), amount);
  if (error != std::errc() || !std::isfinite(amount)) return std::nullopt;
  return Quantity{amount, boost::erase_all_copy(std::string(rest, text.data() + text.size()), " ")};
}

/// The amount in base units, if it is not negative and its unit, in lower case, is one of these.
std::optional<double> convert(const std::optional<Quantity>& quantity, const Units& units) {
  if (!quantity || quantity->amount < 0) return std::nullopt;
  if (quantity->amount == 0 && quantity->unit.empty()) return 0;
  const auto unit = units.find(boost::to_lower_copy(quantity->unit));
  if (unit == units.end() || quantity->amount * unit->second > 0x1p60) return std::nullopt;
  return quantity->amount * unit->second;
}

/// Each suffix under every decimal and binary prefix.
Units prefixed(const Names& suffixes, double scale) {
  const Units prefixes = {{"", 1},        {"k", 1e3},     {"m", 1e6},     {"g", 1e9},    {"t", 1e12},
                          {"ki", 0x1p10}, {"mi", 0x1p20}, {"gi", 0x1p30}, {"ti", 0x1p40}};
  Units units;
  for (const auto& [prefix, factor] : prefixes) {
    for (const std::string& suffix : suffixes) units[prefix + suffix] = factor * scale;
  }
  return units;
}

}  // namespace

int64_t Value::integer(int64_t min, int64_t max) const {
  const std::string digits = tidy(scalar);
  int64_t whole = 0;
  const auto [rest, error] = std::from_chars(digits.data(), digits.data() + digits.size(), whole);
  bool is_whole = error == std::errc() && rest == digits.data() + digits.size();
  if (const auto real = split_quantity(scalar); !is_whole && real && real->unit.empty()) {  // 5e8 or 8.0
    is_whole = std::abs(real->amount) <= 0x1p53 && real->amount == std::floor(real->amount);
    whole = is_whole ? static_cast<int64_t>(real->amount) : 0;
  }
  if (!is_whole || whole < min || whole > max) reject(fmt::format("expected a whole number from {} to {}", min, max));
  return whole;
}

double Value::number(double min, double max) const {
  const auto real = split_quantity(scalar);
  if (!real || !real->unit.empty() || real->amount < min || real->amount > max) {
    reject(fmt::format("expected a number from {:g} to {:g}", min, max));
  }
  return real->amount;
}

int64_t Value::bytes() const {
  auto quantity = split_quantity(scalar);
  // A large bare number can only be bytes, while a small one has lost its unit.
  if (quantity && quantity->unit.empty() && quantity->amount >= 0x1p20) quantity->unit = "B";
  const auto size = convert(quantity, prefixed({"b", "bytes"}, 1));
  const bool reads_as_bits = quantity && quantity->unit.size() == 2 && quantity->unit.ends_with('b') &&
                             quantity->unit != boost::to_lower_copy(quantity->unit);
  if (!size || reads_as_bits) reject("expected a size with its unit, such as 64 GiB, 80 GB, 200 MiB or 512 B");
  return std::llround(*size);
}

double Value::bytes_per_s() const {
  const auto quantity = split_quantity(scalar);
  const std::string unit = quantity ? quantity->unit : "";
  // Only the case of the b tells bits from bytes, so "gb/s" and "GBPS" say neither.
  Units units = prefixed({"bit/s", "bits/s"}, 0.125);
  if (unit.ends_with("B/s") || unit.ends_with("Bps")) units = prefixed({"b/s", "bps"}, 1);
  if (unit.ends_with("bps") || (unit.ends_with("b/s") && unit != boost::to_lower_copy(unit))) {
    units = prefixed({"b/s", "bps"}, 0.125);
  }
  const auto rate = convert(quantity, units);
  if (!rate) reject("expected a rate with its unit, such as 200 Gb/s (bits) or 25 GB/s (bytes)");
  return *rate;
}

double Value::seconds() const {
  const Units units = {{"ns", 1e-9}, {"us", 1e-6}, {"µs", 1e-6}, {"μs", 1e-6},  {"ms", 1e-3},
                       {"s", 1},     {"min", 60},  {"h", 3600},  {"d", 86'400}, {"y", 365 * 86'400}};
  const auto duration = convert(split_quantity(scalar), units);
  if (!duration) reject("expected a duration in ns, us, ms, s, min or h, such as 10 us");
  return *duration;
}

double Value::hertz() const {
  const auto frequency = convert(split_quantity(scalar), {{"hz", 1}, {"khz", 1e3}, {"mhz", 1e6}, {"ghz", 1e9}});
  if (!frequency) reject("expected a frequency with its unit, such as 1.8 GHz or 1800 MHz");
  return *frequency;
}

}  // namespace shardlab
