#include "scenario/files/model_names.h"

#include <fnmatch.h>
#include <cstdlib>

#include <boost/range/adaptor/reversed.hpp>
#include "core/shipped.h"
#include "io/text_file.h"
#include "scenario/files/preset_file.h"
#include "scenario/text.h"

namespace shardlab {
namespace {

namespace fs = std::filesystem;

/// People write Qwen2.5-7B as qwen25_7b too, so names are compared without what parts their words.
constexpr const char* kNameSeparators = "-_. ";

std::string squashed(const std::string& name) { return boost::join(words_in(name, kNameSeparators), ""); }

bool has_form(const char* pattern, const std::string& word) { return fnmatch(pattern, word.c_str(), 0) == 0; }

Names known_models() {
  Names names = shipped_names("models");
  for (const Value& relative : other_names().at("models").entries()) names.push_back(relative.key);
  return names;
}

std::string whole_name(const std::string& path) {
  std::string name = boost::to_lower_copy(model_name_in(boost::trim_right_copy_if(path, boost::is_any_of("/"))));
  if (name.starts_with("meta-llama-")) boost::erase_first(name, "meta-");
  take_format(name);
  return name;
}

/// The known model that is called so, but for its separators, or with its count of active parameters left off.
std::optional<std::string> known_as(const std::string& name) {
  static const Names models = known_models();
  const std::string wanted = squashed(name);
  Names shortened;
  for (const std::string& known : models) {
    if (squashed(known) == wanted) return known;
    if (has_form("*-a[0-9]*b", known) && squashed(known.substr(0, known.rfind('-'))) == wanted)
      shortened.push_back(known);
  }
  return shortened.size() == 1 ? std::optional(shortened.front()) : std::nullopt;
}

/// What follows the model's name must not go on with its version or its size, or name a format of its weights.
std::optional<std::string> known_at_start(const std::string& name) {
  const Names words = words_in(name, kNameSeparators);
  if (mentions_any(name, {"awq", "gptq", "gguf", "bnb", "int4", "int8", "fp8", "bit", "w8a8", "aqlm", "prun"}))
    return std::nullopt;
  for (std::size_t count = words.size(); count > 1; --count) {
    auto known = known_as(boost::join(Names(words.begin(), words.begin() + static_cast<int>(count)), "-"));
    const auto is_size = [](const std::string& word) { return has_form("[0-9]*b", word); };
    const auto rest = words.begin() + static_cast<int>(count);
    // A name with no size, as InternVL-Chat-V1-5 is, does not stand for a run that has one.
    const bool adds_size = std::none_of(words.begin(), rest, is_size) && std::any_of(rest, words.end(), is_size);
    if (known && !adds_size && (rest == words.end() || (!has_form("[0-9]*", *rest) && *rest != "vl"))) return known;
  }
  return std::nullopt;
}

NamedPreset with_keys(const std::string& preset, const std::string& keys) {
  return {preset, parse_document(keys, "models/" + preset)};
}

NamedPreset shape_of(const std::string& name, const std::string& whole) {
  if (whole.ends_with("-2507")) return with_keys(name, name == "qwen3-30b-a3b" ? "rope_theta: 1e7" : "rope_theta: 5e6");
  if (boost::contains(whole, "-instruct") && name == "mixtral-8x22b") return with_keys(name, "vocab: 32768");
  if (whole == "kimi-k2-thinking") return with_keys(name, "rope_scaling: {factor: 64}");
  if (name == "mistral-7b" && whole.ends_with("-v0.1"))
    return with_keys(name, "{vocab: 32000, rope_theta: 1e4, window: 4096}");
  if (name == "mistral-7b" && whole.ends_with("-v0.2")) return with_keys(name, "vocab: 32000");
  const Value* relative = other_names().at("models").find(name);
  if (relative == nullptr) return {name};
  if (relative->kind == Value::Kind::scalar) return {relative->text()};
  return {relative->at("preset").text(), relative->at("keys")};
}

NamedPreset relative_of(const std::string& known, const std::string& whole) {
  NamedPreset named = shape_of(known, whole);
  const bool is_variant = !named.keys.children.empty() && other_names().at("models").find(known) == nullptr;
  named.name = is_variant ? whole : known;
  return named;
}

std::optional<fs::path> folder_in(const char* variable, const char* below = "") {
  const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): nothing sets the environment
  return value == nullptr || *value == 0 ? std::nullopt : std::optional(fs::path(value) / below);
}

}  // namespace

bool is_hub_name(const std::string& text) {
  return text.find_first_of("./~") != 0 && text.find('/') == text.rfind('/');
}

/// The cache keeps a model in models--OWNER--NAME/snapshots/COMMIT.
std::string model_name_in(const fs::path& path) {
  const std::string cached = path.parent_path().parent_path().filename();
  return cached.starts_with("models--") ? cached.substr(cached.rfind("--") + 2) : path.filename().string();
}

std::string plain_model_name(const std::string& path) {
  std::string name = boost::replace_all_copy(whole_name(path), "___", ".");  // as ModelScope names its folders
  for (const std::string_view suffix : {"-hf", "-v0.1", "-v0.2", "-v0.3", "-2507", "-mpo", "-instruct", "-thinking",
                                        "-chat", "-base", "-pretrained", "-it", "-pt"}) {
    if (name.ends_with(suffix)) boost::erase_tail(name, static_cast<int>(suffix.size()));
  }
  if (name.starts_with("internlm")) boost::replace_first(name, "-chat-", "-");
  return name;
}

std::string take_format(std::string& name) {
  for (const auto& [suffix, format] : {std::pair{"-gptq-int8", "int8"},
                                       {"-gptq-int4", "int4"},
                                       {"-awq-int4", "int4"},
                                       {"-gptq", "int4"},
                                       {"-awq", "int4"},
                                       {"-bnb-4bit", "nf4"}}) {
    if (!boost::iends_with(name, suffix)) continue;
    boost::ierase_last(name, suffix);
    return format;
  }
  return "";
}

NamedPreset preset_named(const Setting& from) {
  const std::string name = plain_model_name(from.text());
  const std::string whole = whole_name(from.text());
  if (const auto known = known_as(name)) return relative_of(*known, whole);
  // On a hub, a longer name is another model.
  if (from.layer != Layer::imported_file || is_hub_name(from.text())) return {name};
  const Names parts = words_in(from.text(), "/");
  for (const std::string& part : boost::adaptors::reverse(parts)) {
    if (const auto known = known_at_start(plain_model_name(part))) return relative_of(*known, whole_name(part));
    // Only the folders of a run's versions and checkpoints stand below the one that names its model.
    if (!has_form("checkpoint*", part) && !has_form("v?*-*", part) && !has_form("*[0-9][0-9]", part)) break;
  }
  return {name};
}

std::optional<fs::path> cached_model(const std::string& hub_name) {
  if (!is_hub_name(hub_name)) return std::nullopt;
  std::error_code error;
  const auto holds_model = [&](const fs::path& folder) { return fs::is_regular_file(folder / "config.json", error); };
  for (const auto& cache :
       {folder_in("HF_HUB_CACHE"), folder_in("HF_HOME", "hub"), folder_in("XDG_CACHE_HOME", "huggingface/hub"),
        folder_in("HOME", ".cache/huggingface/hub")}) {
    if (!cache) continue;
    const fs::path model = *cache / ("models--" + boost::replace_all_copy(hub_name, "/", "--"));
    if (!fs::is_regular_file(model / "refs/main", error)) continue;
    const fs::path snapshot = model / "snapshots" / boost::trim_copy(read_text(model / "refs/main"));
    if (holds_model(snapshot)) return snapshot;
  }
  for (const auto& cache :
       {folder_in("MODELSCOPE_CACHE", "models"), folder_in("HOME", ".cache/modelscope/hub/models")}) {
    if (cache && holds_model(*cache / hub_name)) return *cache / hub_name;
  }
  return std::nullopt;
}

}  // namespace shardlab
