#include "app/report/text/layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <sstream>
#include <utility>

#include "core/units.h"

namespace shardlab::report {

std::string table(const std::vector<Row>& rows, std::string_view alignment) {
  std::vector<std::size_t> widths(alignment.size());
  for (const Row& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths.at(column) = std::max(widths.at(column), row[column].size());
    }
  }
  std::string text;
  for (const Row& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string padding(widths[column] - row[column].size(), ' ');
      line += "  " + (alignment[column] == 'l' ? row[column] + padding : padding + row[column]);
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

std::string flowed(std::string line, const std::vector<std::string>& words, std::size_t indent, std::string_view mark) {
  constexpr std::size_t kLineWidth = 100;
  std::string text;
  for (const std::string& word : words) {
    if (&word != words.data()) {
      line += mark;
      if (line.size() + 1 + word.size() + mark.size() <= kLineWidth) {
        line += ' ';
      } else {
        text += std::exchange(line, std::string(indent, ' ')) + "\n";
      }
    }
    line += word;
  }
  return text + line + "\n";
}

std::string labelled(std::string_view label, const std::vector<std::string>& items) {
  constexpr std::size_t kLabelWidth = 14;
  return items.empty() ? "" : flowed(fmt::format("  {:<{}}", label, kLabelWidth - 2), items, kLabelWidth, ",");
}

std::string wrapped(const std::string& lead, const std::vector<std::string>& words) {
  return flowed(lead, words, lead.size());
}

std::string paragraph(const std::string& sentences, const std::string& lead) {
  std::istringstream stream(sentences);
  return wrapped(lead, {std::istream_iterator<std::string>(stream), {}});
}

std::string counted(long long count, std::string_view one, std::string_view many) {
  if (count == 1) return fmt::format("1 {}", one);
  return many.empty() ? fmt::format("{} {}s", count, one) : fmt::format("{} {}", count, many);
}

std::string percent(double share) { return fmt::format("{:.1f}%", 100 * share); }
std::string whole_percent(double share) { return fmt::format("{:.0f}%", 100 * share); }
std::string percent_over(double value, double base) { return fmt::format("{:+.1f}%", 100 * (value / base - 1)); }

std::string long_duration(double seconds) {
  constexpr double kDay = 86'400;
  constexpr double kYear = 365 * kDay;
  if (seconds < 120) return format_seconds(seconds < 1e-9 ? 0 : seconds);
  if (seconds < 7200) return fmt::format("{:.1f} min", seconds / 60);
  if (seconds < 2 * kDay) return fmt::format("{:.1f} h", seconds / 3600);
  if (seconds < 2 * kYear) return fmt::format("{:.1f} days", seconds / kDay);
  return seconds < 1e4 * kYear ? fmt::format("{:.1f} years", seconds / kYear) : "forever";
}

double in_gib(int64_t bytes) { return static_cast<double>(bytes) / kGiB; }

}  // namespace shardlab::report
