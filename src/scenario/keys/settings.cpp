#include "scenario/keys/settings.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <cstdlib>
#include <span>
#include <utility>

#include "core/errors.h"
#include "scenario/keys/keys.h"
#include "scenario/text.h"

namespace shardlab {
namespace {

std::string prefix_of(const std::string& section) { return section.empty() ? "" : section + "."; }

/// The keys and sections directly inside `section`.
Names names_in(const std::string& section, const Names& paths) {
  const std::string prefix = prefix_of(section);
  Names names;
  for (const std::string& path : paths) {
    if (!path.starts_with(prefix)) continue;
    const std::string name = path.substr(prefix.size(), path.find('.', prefix.size()) - prefix.size());
    if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
  }
  return names;
}

const Names& key_paths() {
  static const Names paths = [] {
    Names all;
    for (const Key& key : scenario_keys()) all.push_back(key.path);
    return all;
  }();
  return paths;
}

bool is_section(const std::string& path) { return !names_in(path, key_paths()).empty(); }

[[noreturn]] void reject_unknown(const std::string& key, const Value& value) {
  std::string section = key;
  std::string name;
  do {
    const std::size_t dot = section.rfind('.');
    name = section.substr(dot + 1);
    section.resize(dot == std::string::npos ? 0 : dot);
  } while (!is_section(section));

  const Names& known = key_paths();
  const auto elsewhere =
      std::ranges::find_if(known, [&](const std::string& path) { return path.ends_with("." + name); });
  std::string hint = elsewhere == known.end() ? did_you_mean(name, names_in(section, known))
                                              : fmt::format("did you mean {}? ", *elsewhere);
  if (name.find(':') != std::string::npos) hint = "a colon needs a space after it; ";
  value.reject(fmt::format("unknown key; {}{} takes {}", hint, section.empty() ? "a scenario" : section,
                           one_of(names_in(section, key_paths()))));
}

/// `true`, written where `value` is.
Value switched_on(Value value) {
  value.kind = Value::Kind::scalar;
  value.scalar = "true";
  return value;
}

/// Puts `value` at `path` inside a tree of maps and lists, whose items are counted from 0. A null takes the entry out.
void put_inside(Value& tree, std::span<const std::string> path, const Value& value) {
  if (tree.kind == Value::Kind::scalar) {
    value.reject(fmt::format("{} is a single value, with nothing inside it; set it whole", printable(tree.path)));
  }
  std::vector<Value>& children = tree.children;
  auto child = children.end();
  if (tree.kind == Value::Kind::list) {
    for (std::size_t i = 0; i < children.size(); ++i) {
      if (path.front() == std::to_string(i)) child = children.begin() + static_cast<std::ptrdiff_t>(i);
    }
    if (child == children.end()) {
      value.reject(fmt::format("{} is a list of {}, counted from 0; name one of them, or set the whole list", tree.path,
                               children.size()));
    }
  } else {
    tree.kind = Value::Kind::map;
    child = std::ranges::find_if(children, [&](const Value& entry) { return boost::iequals(entry.key, path.front()); });
    if (child == children.end()) {
      if (value.kind == Value::Kind::null) value.reject("there is no such entry to take out");
      child =
          children.insert(child, {.key = path.front(), .path = tree.path + "." + path.front(), .origin = value.origin});
    }
  }
  if (path.size() > 1) return put_inside(*child, path.subspan(1), value);
  if (value.kind == Value::Kind::null) {
    children.erase(child);
  } else {
    child->key = std::exchange(*child, value).key;
  }
}

}  // namespace

std::filesystem::path Setting::file() const {
  // No shell expands the ~ in a file, or in `--set train.data=~/corpus.txt`.
  const char* home = std::getenv("HOME");
  if (home != nullptr && text().starts_with("~/")) return std::filesystem::path(home) / text().substr(2);
  return folder / text();
}

void Settings::add(const std::string& path, const Value& value, Layer layer, const std::filesystem::path& folder) {
  const bool is_null = value.kind == Value::Kind::null;
  const std::optional<KeyName> key = KeyName::parse(path);
  if (is_section(path)) {
    const bool is_empty_map = value.kind == Value::Kind::map && value.children.empty();
    if (is_empty_map && key == "train.lengths"_key) value.reject("expected at least a mean, as in {mean: 600}");
    if (is_empty_map && key == "train.lora"_key) return add(path, switched_on(value), layer, folder);
    if (value.kind == Value::Kind::map) return add_section(path, value, layer, folder);
    // A plain value stands for the whole section. --model keeps a --set model.layers on either side of it.
    if (layer == Layer::command_line) erase_within(path, path == "model" ? Layer::scenario_file : layer);
    if (path == "model" && !is_null) return add("model.from"_key, value, layer, folder);
    if (!key) return add_section(path, value, layer, folder);
  }
  if (!key) reject_unknown(path, value);
  if (is_null) {
    if (layer != Layer::command_line) value.reject("give the key a value, or remove it to take the default");
    const auto is_of_lora = [](const auto& entry) { return entry.first.starts_with("train.lora"); };
    // LoRA stays on when the only key that switched it on returns to its default.
    if (values_.erase(*key) > 0 && path.starts_with("train.lora.") && std::ranges::none_of(values_, is_of_lora)) {
      put("train.lora", {switched_on(value), layer});
    }
    return;
  }
  if (const Setting* earlier = find(*key); earlier != nullptr && layer != Layer::command_line) {
    value.reject(fmt::format("this key is written twice, first on line {}; keep one", earlier->line));
  }
  // An option's distribution replaces a list of lengths, and an option's rank switches LoRA on.
  for (const KeyName section : {"train.lengths"_key, "train.lora"_key}) {
    if (layer == Layer::command_line && path.starts_with(section + ".")) erase(section);
  }
  put(*key, {value, layer, folder});
}

void Settings::add_inside(const std::string& key, const Value& value) {
  const Names path = split_at(boost::erase_all_copy(key, "]"), ".[");
  const KeyName whole = KeyName::parse(boost::to_lower_copy(path.front())).value();
  Setting tree = find(whole) != nullptr ? *find(whole) : Setting{{.path = whole, .origin = value.origin}};
  if (whole == "faults") {
    if (tree.kind != Value::Kind::null) tree.children = one_or_many(tree);
    tree.kind = Value::Kind::list;
  }
  tree.layer = Layer::command_line;
  put_inside(tree, std::span(path).subspan(1), value);
  put(whole, tree);
}

void Settings::add_section(const std::string& section, const Value& value, Layer layer,
                           const std::filesystem::path& folder) {
  if (const auto key = KeyName::parse(section); key && layer == Layer::command_line) erase(*key);
  for (const Value& entry : value.entries()) {
    if (entry.key.empty()) entry.reject("a key must have a name");
    add(prefix_of(section) + boost::to_lower_copy(entry.key), entry, layer, folder);
  }
}

void Settings::erase_within(const std::string& section, Layer up_to) {
  std::erase_if(values_, [&](const auto& entry) {
    return entry.first.starts_with(section + ".") && entry.second.layer <= up_to;
  });
}

void Settings::add_override(const std::string& assignment) {
  const std::size_t equals = assignment.find('=');
  const std::string key = boost::trim_copy(assignment.substr(0, equals));
  const std::string text = equals == std::string::npos ? "" : boost::trim_copy(assignment.substr(equals + 1));
  if (key.empty() || text.empty()) refuse("--set {}: expected key=value, such as plan.zero=3", printable(assignment));
  // Other text is taken as it stands, since a path may hold a # or a colon.
  const bool is_yaml = text == "null" || boost::is_any_of("[{\"'")(text.front());
  const Value value = is_yaml ? parse_document(text, "--set", key)
                              : Value{.kind = Value::Kind::scalar, .scalar = text, .path = key, .origin = "--set"};
  for (const char* tree : {"faults.", "faults[", "strategies."}) {
    if (boost::istarts_with(key, tree)) return add_inside(key, value);
  }
  add(boost::to_lower_copy(key), value, Layer::command_line);
}

void Settings::fall_back_on(const Settings& lower) { values_.insert(lower.values_.begin(), lower.values_.end()); }

const Setting* Settings::find(KeyName key) const {
  const auto entry = values_.find(key);
  return entry == values_.end() ? nullptr : &entry->second;
}

std::vector<Value> items_of(const Value& value, const char* separators) {
  if (value.kind != Value::Kind::scalar) return value.items();
  std::vector<Value> items;
  for (const std::string& word : words_in(with_plain_commas(value.text()), separators))
    items.emplace_back(value).scalar = word;
  if (items.empty()) value.reject("expected a list, written as [a, b]");
  return items;
}

}  // namespace shardlab
