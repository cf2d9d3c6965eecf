
#include <fmt/format.h>

#include <boost/algorithm/string.hpp>
#include <cctype>
#include <nlohmann/json.hpp>

#include "core/shipped.h"
#include "scenario/keys/keys.h"
#include "scenario/text.h"

namespace shardlab {
namespace {

using Json = nlohmann::ordered_json;

/// Schemas have no switch for ignoring letter case.
std::string in_any_case(const Names& names) {
  std::string pattern;
  for (const char letter : boost::join(names, "|")) {
    const auto upper = static_cast<char>(std::toupper(letter));
    pattern += upper == letter ? std::string(1, letter) : fmt::format("[{}{}]", letter, upper);
  }
  return "^(" + pattern + ")$";
}

/// The first alternative is what an editor offers, and the rest are other ways of writing it.
Json alternatives_of(const Domain& domain) {
  const auto text = [](const std::string& pattern) { return Json{{"type", "string"}, {"pattern", pattern}}; };
  if (domain.kind == Domain::Kind::flag) {
    return {{{"type", "boolean"}},
            {{"enum", {0, 1}}},
            text(in_any_case({"true", "false", "yes", "no", "on", "off", "0", "1"}))};
  }
  if (domain.kind == Domain::Kind::choice) {
    Json choices = {{{"enum", domain.names}}, text(in_any_case(domain.names))};
    if (std::ranges::count(domain.names, "off") > 0) choices.push_back({{"const", false}});
    return choices;
  }
  return {{{"type", domain.kind == Domain::Kind::integer ? "integer" : "number"},
           {"minimum", domain.min},
           {"maximum", domain.max}},
          text("^[-+]?[0-9._]+([eE][-+]?[0-9]+)?$")};
}

/// A key can also be a section, as `precision.loss_scale` is, so this leaves the type of a section open.
Json& entry_at(Json& root, const std::string& path) {
  Json* node = &root;
  for (const std::string& name : split_at(path, ".")) {
    (*node)["patternProperties"] = {{"\\.", Json::object()}};  // `plan.zero: 3`
    (*node)["additionalProperties"] = false;
    node = &(*node)["properties"][name];
  }
  return *node;
}

template <typename Kinds>
Json list_of_kinds(const Kinds& kinds) {
  const Json kind = {{"examples", Names(kinds.begin(), kinds.end())}};
  Json item = kind;
  item["properties"]["kind"] = kind;
  return item;
}

}  // namespace

std::string scenario_json_schema() {
  Json root = {
      {"$schema", "http://json-schema.org/draft-07/schema#"}, {"title", "shardlab scenario"}, {"type", "object"}};
  for (const Key& key : scenario_keys()) {
    Json& entry = entry_at(root, key.path);
    const std::string fallback = key.default_text();
    entry["description"] = fmt::format("{}. Values: {}. Default: {}{}", key.help, key.field.values, fallback,
                                       key.only_with.text.empty() ? "" : ". Only with " + key.only_with.text);
    if (key.field.domain) entry["anyOf"] = alternatives_of(*key.field.domain);
  }
  for (const auto& [name, section] : root["properties"].items()) {
    if (name != "model" && !section.contains("description")) section["type"] = {"object", "null"};
  }
  entry_at(root, "imported")["description"] =
      "The keys and sections that `shardlab import` took from another tool's file";
  entry_at(root, "unmodelled")["description"] = "The settings of those files that the figures leave out";
  entry_at(root, "schema")["const"] = 1;
  for (const char* path : {"model", "model.from"}) entry_at(root, path)["examples"] = shipped_names("models");
  entry_at(root, "cluster.card")["examples"] = shipped_names("cards");
  entry_at(root, "plan.framework")["examples"] = shipped_names("frameworks");
  entry_at(root, "faults")["items"] = list_of_kinds(kFaultNames);
  entry_at(root, "pitfalls")["items"] = list_of_kinds(kPitfallNames);
  return root.dump(2) + "\n";
}

}  // namespace shardlab
