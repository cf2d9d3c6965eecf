#include "model/family.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "core/errors.h"
#include "core/lists.h"
#include "core/shipped.h"
#include "io/shipped_document.h"

namespace shardlab {
namespace {

constexpr const char* kDefaultArchitecture = "llama";

/// An entry of a section replaces the inherited one, and a null removes it.
void inherit(Value& inherited, const Value& own, int depth) {
  for (const Value& entry : own.entries()) {
    auto same = std::ranges::find(inherited.children, entry.key, &Value::key);
    if (same == inherited.children.end()) same = inherited.children.insert(same, entry);
    if (entry.kind == Value::Kind::null) {
      inherited.children.erase(same);
    } else if (entry.kind == Value::Kind::map && depth > 0) {
      inherit(*same, entry, depth - 1);
    } else {
      *same = entry;
    }
  }
}

Architecture read_blocks(const std::string& name, const Value& blocks) {
  blocks.allow_only({"norm", "activation", "gated", "positions", "always_biased", "tied", "vocab"});
  using kernels::Activation;
  return {name,
          blocks.at("norm").choice({"rms", "layer"}) == 0 ? kernels::NormKind::rms : kernels::NormKind::layer,
          blocks.at("activation").choice({"silu", "gelu_tanh"}) == 0 ? Activation::silu : Activation::gelu_tanh,
          blocks.at("gated").flag(),
          blocks.at("positions").choice({"rotary", "learned"}) == 0,
          blocks.at("always_biased").flag(),
          blocks.at("tied").flag(),
          blocks.at("vocab").integer(2, 1 << 22)};
}

Family read_family(const std::string& name) {
  const std::optional<ShippedFile> shipped = find_shipped("families", name);
  if (!shipped) refuse("this version has no model family called {}", printable(name));
  const Value own = parse_document(shipped->text, std::string(shipped->path));
  own.allow_only({"from", "model_type", "class", "own_code", "blocks", "config", "only", "rope", "window", "exports",
                  "mtp", "sparse_step", "tensors", "also_stored_as"});
  Family family{.file = {.kind = Value::Kind::map, .origin = own.origin}};
  if (const Value* from = own.find("from")) family = family_named(from->text());
  family.name = name;
  inherit(family.file, own, 1);
  if (own.find("blocks") != nullptr) family.arch = read_blocks(name, family.file.at("blocks"));
  if (const Value* rope = family.file.find("rope"))
    rope->allow_only({"types", "theta", "fraction", "width", "window_theta", "required"});
  if (const Value* window = family.file.find("window"))
    window->allow_only({"switch", "layer_types", "first_layer", "period", "between"});
  return family;
}

}  // namespace

const std::vector<Value>& Family::entries(std::string_view section) const {
  static const std::vector<Value> none;
  return file.find(section) == nullptr ? none : file.at(section).children;
}

ConfigRow::ConfigRow(const Value& row) {
  const Value* named = &row;
  if (row.kind == Value::Kind::map) {
    row.allow_only({"key", "default", "required", "value", "times", "when"});
    if (row.find("times") != nullptr) times = row.at("times").text();
    when = row.find("when");
    named = row.find("key");
    fallback = named == nullptr ? &row.at("value") : row.find("default");
    is_required = row.find("required") != nullptr && row.at("required").flag();
  }
  if (named == nullptr) return;
  for (const Value& key : one_or_many(*named)) keys.push_back(key.text());
}

/// Each is parsed when it is first asked for, since most commands need only one.
const Family& family_named(const std::string& name) {
  static std::recursive_mutex mutex;
  static std::map<std::string, Family> known;
  const std::scoped_lock lock(mutex);
  if (const auto found = known.find(name); found != known.end()) return found->second;
  return known.emplace(name, read_family(name)).first->second;
}

const Value& tower_file(VisionFamily family) {
  constexpr std::array kNames = {"internvl", "qwen", "qwen3"};
  return shipped_document(*find_shipped("towers", kNames.at(static_cast<std::size_t>(family))));
}

const Architecture& default_architecture() {
  static const Architecture& arch = family_named(kDefaultArchitecture).arch;
  return arch;
}

Names architecture_names() {
  Names names = {kDefaultArchitecture};
  for (const std::string& name : shipped_names("families")) {
    const bool has_blocks = find_shipped("families", name)->text.find("\nblocks:") != std::string_view::npos;
    if (has_blocks && name != kDefaultArchitecture) names.push_back(name);
  }
  return names;
}

std::vector<const Family*> all_families() {
  std::vector<const Family*> families;
  for (const Names& names : {architecture_names(), shipped_names("families")}) {
    for (const std::string& name : names) {
      if (std::ranges::count(families, name, &Family::name) == 0) families.push_back(&family_named(name));
    }
  }
  return families;
}

}  // namespace shardlab
