#include "frameworks/shell/flags.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "core/errors.h"
#include "scenario/loading/unknown.h"

namespace shardlab::frameworks {
namespace {

/// As "-bf16" does. "-m", "-np" and "-inf" are meant as they stand.
bool lacks_a_dash(const std::string& word) {
  const std::string name = word.substr(0, word.find('='));
  return name.size() > 2 && name[0] == '-' && boost::is_alpha()(name[1]) && name != "-np" && name != "-inf" &&
         boost::all(name, boost::is_alnum() || boost::is_any_of("-_"));
}

}  // namespace

Flags::Flags(std::string origin, int line, std::span<const std::string> words)
    : place_{.origin = std::move(origin), .line = line} {
  Option* last = nullptr;
  for (const std::string& word : words) {
    if (word.starts_with("\xe2\x80\x93") || word.starts_with("\xe2\x80\x94")) {
      refuse("{}: {} starts with a typographic dash; write --", place_.place(), printable(word));
    }
    if (lacks_a_dash(word)) refuse("{0}: {1} has one dash; write -{1}", place_.place(), printable(word));
    if (word.starts_with("--")) {
      const std::size_t equals = word.find('=');
      const std::string written = word.substr(2, equals - 2);
      if (without_unknowns(written).empty() && is_unknown(written)) strays_.push_back(written);
      const std::string name = boost::replace_all_copy(without_unknowns(written), "_", "-");
      add(name, equals == std::string::npos ? Names() : Names{word.substr(equals + 1)}, place_.line,
          is_unknown(written) ? unknown(unknown_name(written)) : "");
      last = &options_[name];
    } else if (is_unknown(word) && without_unknowns(word).empty() && (last == nullptr || !last->values.empty())) {
      strays_.push_back(word);
    } else if (last != nullptr && !boost::trim_copy(word).empty()) {
      last->values.push_back(word);
    } else if (last != nullptr && last->values.empty()) {
      last->is_blank = true;
    }
  }
}

void Flags::add(const std::string& name, const Names& values, int line, const std::string& doubt) {
  options_[name] = {values, line, doubt};
}

void Flags::add_from(const std::string& name, const Value& source, const std::string& value) {
  options_[name] = {.values = value.empty() ? Names() : Names{value},
                    .source = Value{.path = source.path, .origin = source.origin, .line = source.line}};
}

std::optional<Value> Flags::find(const Spellings& names) {
  std::optional<Value> found;
  for (const std::string_view name : names) {
    read_.emplace(name);
    const auto option = options_.find(name);
    if (found || option == options_.end()) continue;
    found = place(name);
    found->kind = Value::Kind::scalar;
    found->scalar = boost::join(option->second.values, " ") + option->second.doubt;
    if (found->scalar.empty()) refuse("{} has no value", found->place());
  }
  return found;
}

std::optional<Value> Flags::known(const Spellings& names) {
  std::optional<Value> value = find(names);
  if (value && is_unknown(value->scalar)) ask_for(*value);
  return value;
}

bool Flags::has(const Spellings& names) {
  bool found = false;
  for (const std::string_view name : names) {
    mark_switch(name);
    const auto option = options_.find(name);
    if (option == options_.end()) continue;
    found = true;
    Value doubted = place(name);
    doubted.scalar = option->second.doubt;
    if (!doubted.scalar.empty()) ask_for(doubted);
  }
  return found;
}

void Flags::mark_switch(std::string_view name) {
  const auto option = options_.find(name);
  if (!read_.emplace(name).second || option == options_.end()) return;
  std::ranges::copy_if(option->second.values, std::back_inserter(strays_), is_unknown);
}

int64_t Flags::count(const Spellings& names, int64_t if_absent) {
  const std::optional<Value> value = known(names);
  return value ? value->integer(1, 1 << 30) : if_absent;
}

Value Flags::place(std::string_view name) const {
  Value value = place_;
  const auto option = options_.find(name);
  if (option != options_.end() && option->second.source) return *option->second.source;
  value.path = fmt::format("{}--{}", option == options_.end() ? "without " : "", name);
  if (option != options_.end()) value.line = option->second.line;
  return value;
}

std::map<std::string, std::string> Flags::given() const {
  std::map<std::string, std::string> values;
  for (const auto& [name, option] : options_) values[name] = boost::join(option.values, " ");
  return values;
}

std::vector<Value> Flags::all() const {
  std::vector<Value> values;
  for (const auto& [name, option] : options_) {
    Value& value = values.emplace_back(place(name));
    value.kind = Value::Kind::scalar;
    const bool is_switch = option.values.empty() && !option.is_blank;
    value.scalar = (is_switch ? "true" : boost::join(option.values, " ")) + option.doubt;
    value.key = boost::replace_all_copy(name, "-", "_");
    value.path = "--" + value.key;
  }
  return values;
}

void Flags::account_for_strays(Names& notes) const {
  for (const std::string& word : strays_) {
    const std::string name = unknown_name(word);
    if (!name.starts_with('$') || boost::contains(name, " ")) {
      ask_for({.scalar = word, .path = "the command", .origin = place_.origin, .line = place_.line});
    }
    notes.push_back(fmt::format("{} never sets {}, which is taken as empty; --set script.{}=VALUE sets it",
                                printable(place_.origin), name, name.substr(1)));
  }
}

}  // namespace shardlab::frameworks
