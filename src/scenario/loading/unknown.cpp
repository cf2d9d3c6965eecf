#include "scenario/loading/unknown.h"

#include <boost/algorithm/hex.hpp>

#include "core/errors.h"

namespace shardlab {
namespace {

constexpr char kOpen = '\x01';
constexpr char kClose = '\x02';

template <typename Replace>
std::string replace_unknowns(std::string_view text, Replace replace) {
  std::string result;
  for (std::size_t open = text.find(kOpen); open != std::string::npos; open = text.find(kOpen)) {
    const std::size_t close = std::min(text.find(kClose, open), text.size() - 1);
    result += text.substr(0, open);
    result += replace(text.substr(open, close + 1 - open));
    text.remove_prefix(close + 1);
  }
  return result += text;
}

}  // namespace

std::string unknown(std::string_view name) { return kOpen + boost::algorithm::hex(printable(name)) + kClose; }

bool is_unknown(std::string_view text) { return text.find(kOpen) != std::string::npos; }

std::string unknown_name(std::string_view text) {
  text.remove_prefix(text.find(kOpen) + 1);
  text = text.substr(0, text.find_first_not_of("0123456789ABCDEF"));
  return boost::algorithm::unhex(std::string(text.substr(0, text.size() / 2 * 2)));
}

std::string without_unknowns(std::string_view text) {
  return replace_unknowns(text, [](std::string_view) { return ""; });
}

std::string blamed_on(const std::string& variable, std::string_view text) {
  return replace_unknowns(text, [&](std::string_view marker) {
    const std::string name = unknown_name(marker);
    return name.starts_with('$') ? std::string(marker) : unknown(fmt::format("${} ({})", variable, name));
  });
}

void ask_for(const Value& value, const std::string& key) {
  const std::string name = unknown_name(value.scalar);
  Names ways;
  if (name.starts_with('$')) ways.push_back(fmt::format("--set script.{}=VALUE", name.substr(1, name.find(' ') - 1)));
  if (!key.empty()) ways.push_back(fmt::format("--set {}=VALUE", key));
  refuse("{} depends on {}, which only running the job would give; {}", value.place(), name,
         ways.empty() ? "write its value in the script" : "pass " + one_of(ways));
}

}  // namespace shardlab
