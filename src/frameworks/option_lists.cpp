#include "frameworks/option_lists.h"

#include <fnmatch.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <map>
#include <mutex>

#include "core/lists.h"
#include "core/shipped.h"
#include "scenario/text.h"

namespace shardlab::frameworks {
namespace {

bool matches(const std::string& pattern, const std::string& name) {
  return pattern.find_first_of("*?") == std::string::npos ? pattern == name
                                                          : fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

KeyRow read_row(const Value& entry) {
  entry.allow_only({"key", "names", "if_given", "default", "off", "tools", "gives_way", "write", "trainer_checks"});
  const auto column = [&](const char* name) { return entry.find(name) == nullptr ? Value() : entry.at(name); };
  const std::optional<KeyName> key = KeyName::parse(entry.at("key").text());
  if (!key) entry.at("key").reject("there is no such scenario key");
  KeyRow row{*key,
             words_in(entry.at("names").text()),
             column("if_given").scalar,
             column("default"),
             column("off").scalar,
             words_in(column("tools").scalar)};
  if (!is_off(column("gives_way"))) row.basis = Basis::by_default;
  row.trainer_checks = !is_off(column("trainer_checks"));
  if (const Value* write = entry.find("write")) {
    row.writing = static_cast<KeyRow::Writing>(
        write->choice({"always", "if_given", "if_present", "unless_trainers", "with_optimizer", "by_hand"}));
  }
  return row;
}

void add_left_out(OptionList& list, const Value& entry) {
  entry.allow_only({"options", "difference", "does", "most_share", "with"});
  const auto difference =
      static_cast<Difference>(entry.at("difference").choice({kDifferenceNames.begin(), kDifferenceNames.end()}));
  for (const std::string& written : words_in(entry.at("options").text())) {
    const Names parts = split_at(written, "=|");
    LeftOutOption option{parts.front(), {parts.begin() + 1, parts.end()}, difference, entry.at("does").text()};
    if (const Value* share = entry.find("most_share")) option.most_share = share->number(0, 1);
    if (const Value* with = entry.find("with")) option.with = with->text();
    list.left_out.push_back(std::move(option));
  }
}

OptionList read_list(const Value& section) {
  if (section.kind == Value::Kind::scalar) return {.known = words_in(section.text())};
  if (section.kind == Value::Kind::list) return {.items = section.items()};
  section.allow_only({"keys", "modelled", "harmless", "left_out"});
  const Value* modelled = section.find("modelled");
  std::string names = modelled == nullptr ? "" : modelled->text();
  if (const Value* harmless = section.find("harmless")) {
    for (const Value& group : harmless->entries()) names += " " + group.text();
  }
  OptionList list{.known = words_in(names)};
  if (const Value* keys = section.find("keys"))
    std::ranges::transform(keys->items(), std::back_inserter(list.rows), read_row);
  for (const Value& entry : section.at("left_out").items()) add_left_out(list, entry);
  return list;
}

bool reads_as(const Value& setting, const Spellings& words) {
  return setting.children.empty() && is_one_of(boost::to_lower_copy(setting.scalar), words);
}

}  // namespace

bool is_listed(std::string_view patterns, const std::string& name) {
  return OptionList{.known = words_in(patterns)}.knows(name);
}

bool is_off(const Value& setting) { return reads_as(setting, {"", "false", "no", "off", "0", "0.0", "none", "null"}); }

std::string KeyRow::default_of(const std::string& tool) const {
  const Value* value = if_absent.kind == Value::Kind::map ? if_absent.find(tool) : &if_absent;
  return value == nullptr ? "" : value->scalar;
}

std::vector<std::pair<std::string, std::string>> OptionList::pairs() const {
  return mapped(known, [](const std::string& word) {
    const std::size_t equals = word.find('=');
    return std::pair{word.substr(0, equals), word.substr(equals + 1)};
  });
}

bool OptionList::knows(const std::string& name) const {
  return std::ranges::any_of(known, [&](const std::string& pattern) { return matches(pattern, name); });
}

const LeftOutOption* OptionList::find_left_out(const std::string& name) const {
  const auto option = std::ranges::find_if(left_out, [&](const auto& each) { return matches(each.pattern, name); });
  return option == left_out.end() ? nullptr : &*option;
}

bool OptionList::leave_out(const Value& setting, Claims& claims) const {
  const LeftOutOption* option = find_left_out(setting.key);
  if (option == nullptr) return false;
  const auto is_as = [&](const std::string& usual) {
    return reads_as(setting, {usual, usual + ".0", "", "none", "null"});
  };
  const bool is_idle = option->neutral.empty() ? is_off(setting) : std::ranges::any_of(option->neutral, is_as);
  if (!is_idle) claims.leave_out(setting, option->difference, option->does, option->most_share);
  return true;
}

const OptionList& option_list(const std::string& file, const std::string& section) {
  static std::mutex mutex;
  static std::map<std::string, std::map<std::string, OptionList>> files;
  const std::scoped_lock lock(mutex);
  std::map<std::string, OptionList>& lists = files[file];
  if (lists.empty()) {
    const ShippedFile shipped = find_shipped("options", file).value();
    const Value document = parse_document(shipped.text, std::string(shipped.path));
    for (const Value& entry : document.entries()) lists[entry.key] = read_list(entry);
  }
  return lists.at(section);
}

void leave_out_unfamiliar(const Value& setting, const Names& familiar, Claims& claims) {
  const std::string hint = boost::trim_copy(did_you_mean(setting.key, familiar));
  claims.leave_out(setting, Difference::other_job,
                   fmt::format("is unfamiliar{}, and could change anything", hint.empty() ? "" : " (" + hint + ")"));
}

}  // namespace shardlab::frameworks
