#include "frameworks/megatron/table.h"

#include <fnmatch.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <charconv>

#include "core/shipped.h"
#include "frameworks/shell/words.h"

namespace shardlab::import {
namespace {

struct Table {
  std::vector<OptionRow> rows;  ///< the first that matches counts
  Names nvidia_only;
  Names switches;
};

bool matches(const std::string& pattern, const std::string& name) {
  return pattern.find('*') == std::string::npos ? pattern == name : fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

bool matches_any(const Names& patterns, const std::string& name) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) { return matches(pattern, name); });
}

void add_left_out(Table& table, const Value& entry, bool is_mindspeeds) {
  entry.allow_only({"options", "difference", "does", "most_share", "with"});
  const Names differences(kDifferenceNames.begin(), kDifferenceNames.end());
  for (const std::string& option : split_at_spaces(entry.at("options").text())) {
    Names parts;
    boost::split(parts, option, boost::is_any_of("=|"));
    OptionRow& row = table.rows.emplace_back(OptionRow{parts.front(), is_mindspeeds, entry.at("does").text()});
    row.difference = static_cast<Difference>(entry.at("difference").choice(differences));
    row.neutral.assign(parts.begin() + 1, parts.end());
    if (const Value* share = entry.find("most_share")) row.most_share = share->number(0, 1);
    if (const Value* with = entry.find("with")) row.with = with->text();
  }
}

Table read_table() {
  const ShippedFile file = find_shipped("options", "megatron").value();
  const Value document = parse_document(file.text, std::string(file.path));
  Table table{.nvidia_only = split_at_spaces(document.at("nvidia_only").text()),
              .switches = split_at_spaces(document.at("switches").text())};
  const std::array sections = {std::pair{&document.at("mindspeed"), true}, std::pair{&document.at("megatron"), false}};
  for (const auto& [section, is_mindspeeds] : sections) {
    for (const Value& entry : section->at("left_out").items()) add_left_out(table, entry, is_mindspeeds);
  }
  for (const auto& [section, is_mindspeeds] : sections) {
    std::string names = section->at("modelled").text();
    for (const Value& group : section->at("harmless").entries()) names += " " + group.text();
    for (const std::string& name : split_at_spaces(names)) table.rows.push_back({name, is_mindspeeds});
  }
  return table;
}

const Table& table() {
  static const Table shipped = read_table();
  return shipped;
}

std::optional<double> number_in(const std::string& text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

}  // namespace

bool OptionRow::is_left_out(const std::string& value) const {
  const std::string words = boost::join(listed_words(value), ",");
  return !does.empty() &&
         std::ranges::none_of(neutral, [&](const std::string& each) { return is_same_value(each, words); });
}

const OptionRow* option_row(const std::string& name) {
  const auto row =
      std::ranges::find_if(table().rows, [&](const OptionRow& each) { return matches(each.pattern, name); });
  return row == table().rows.end() ? nullptr : &*row;
}

bool is_mindspeed_option(const std::string& name) {
  const OptionRow* row = option_row(name);
  return row != nullptr && row->is_mindspeeds;
}

bool is_nvidia_option(const std::string& name) { return matches_any(table().nvidia_only, name); }

bool is_switch(const std::string& name) { return matches_any(table().switches, name); }

Names familiar_options() {
  Names names;
  for (const OptionRow& row : table().rows) {
    if (row.pattern.find('*') == std::string::npos) names.push_back("--" + row.pattern);
  }
  return names;
}

Names listed_words(const std::string& value) {
  Names words;
  boost::split(words, value, boost::is_any_of(" ,[]{}'"));
  std::erase(words, "");
  return words;
}

bool is_same_value(const std::string& left, const std::string& right) {
  return boost::iequals(left, right) || (number_in(left) && number_in(left) == number_in(right));
}

}  // namespace shardlab::import
