#include "scenario/files/vocabulary.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/errors.h"
#include "io/json_read.h"
#include "io/text_file.h"
#include "scenario/files/model_names.h"
#include "scenario/files/model_source.h"

namespace shardlab {
namespace {

namespace fs = std::filesystem;

/// The length of a Hugging Face tokenizer is one past its largest id.
int64_t tokens_in(const fs::path& file) {
  try {
    const auto tokenizer = nlohmann::json::parse(file_bytes(file));
    auto tokens = static_cast<int64_t>(tokenizer.at("model").at("vocab").size());
    for (const auto& added : tokenizer.value("added_tokens", nlohmann::json::array()))
      tokens = std::max(tokens, int64_t{read_as<int>(added.at("id"))} + 1);
    return tokens;
  } catch (const nlohmann::json::exception&) {
    refuse("{}: is no Hugging Face tokenizer; pass --set model.vocab=N", printable(file.string()));
  }
}

double number_of(const Value& preset, const char* key, double if_absent) {
  const Value* value = preset.find(key);
  return value == nullptr ? if_absent : value->number(0, 1e15);
}

}  // namespace

std::optional<Vocabulary> tokenizers_vocabulary(const Setting& path) {
  std::error_code error;
  fs::path folder = cached_model(path.text()).value_or(path.file());
  if (fs::is_regular_file(folder, error)) folder = folder.parent_path();
  if (const fs::path file = folder / "tokenizer.json"; fs::is_regular_file(file, error))
    return Vocabulary{tokens_in(file), printable(file.string())};
  if (const fs::path file = folder / "config.json"; fs::is_regular_file(file, error)) {
    const Value config = read_document(file);
    if (const Value* size = config.find("vocab_size"))
      return Vocabulary{size->integer(2, 1 << 22), printable(file.string())};
  }
  Setting named = path;
  if (const fs::path file = path.text(); file.filename().string().starts_with("tokenizer."))
    named.scalar = file.parent_path().string();
  if (named.scalar.empty() || !find_model_preset(named)) return std::nullopt;
  const ModelSource preset = read_model_source(named);
  const Setting* size = preset.settings.find("model.vocab");
  if (size == nullptr) return std::nullopt;
  return Vocabulary{size->integer(2, 1 << 22), fmt::format("{}, which the tokenizer's path names", preset.name)};
}

std::optional<Vocabulary> vocabulary_of_shape(const ModelShape& shape) {
  std::vector<Value> alike;
  for (const std::string& name : shipped_names("models")) {
    Value preset = parse_document(find_shipped("models", name).value().text, name);
    const auto has = [&](const char* key, int64_t size) {
      return number_of(preset, key, 0) == static_cast<double>(size);
    };
    const Value* bias = preset.find("qkv_bias");
    if (has("hidden", shape.hidden) && has("ffn", shape.ffn) && has("heads", shape.heads) &&
        has("experts", shape.experts) && (bias != nullptr && bias->flag()) == shape.qkv_bias &&
        preset.find("vision") == nullptr && preset.find("vocab") != nullptr)
      alike.push_back(std::move(preset));
  }
  // Scripts change the depth and the rotary base freely, so these only choose among models that are alike.
  for (const auto& [key, value, usual] :
       {std::tuple{"layers", static_cast<double>(shape.layers), 0.0}, {"rope_theta", shape.rope_theta, 1e4}}) {
    const auto differs = [&](const Value& preset) { return number_of(preset, key, usual) != value; };
    if (!std::ranges::all_of(alike, differs)) std::erase_if(alike, differs);
  }
  const auto tokens = [](const Value& preset) { return preset.at("vocab").integer(2, 1 << 22); };
  if (alike.empty() || std::ranges::count(alike, tokens(alike.front()), tokens) != std::ssize(alike))
    return std::nullopt;
  return Vocabulary{tokens(alike.front()), fmt::format("{}, whose layers have this shape", alike.front().origin)};
}

}  // namespace shardlab
