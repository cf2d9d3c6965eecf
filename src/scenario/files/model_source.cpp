#include "scenario/files/model_source.h"

#include <boost/algorithm/string.hpp>
#include <map>
#include <tuple>

#include "core/errors.h"
#include "io/safetensors.h"
#include "io/shipped_document.h"
#include "io/text_sources.h"
#include "model/hugging_face.h"
#include "scenario/files/model_names.h"

namespace shardlab {
namespace {

namespace fs = std::filesystem;

ModelSource from_model_file(const Value& document, const fs::path& path) {
  if (const Value* from = document.find("from")) from->reject("a model file cannot name another; write its keys out");
  for (const char* key : {"layers", "hidden", "heads"}) std::ignore = document.at(key);
  ModelSource source{.name = path.stem()};
  source.settings.add("model", document, Layer::model_file);
  return source;
}

ModelSource from_config(const Value& config) {
  const TranslatedConfig translated = translate_hugging_face(config);
  ModelSource source{.notes = translated.notes, .family = translated.family, .is_quantised = translated.is_quantised};
  for (const auto& [key, value] : translated.keys) source.settings.add("model." + key, value, Layer::model_file);
  for (const auto& [key, value] : translated.train_keys) source.settings.add("train." + key, value, Layer::model_file);
  return source;
}

std::string folder_name(const fs::path& folder) { return model_name_in(fs::canonical(folder)); }

ModelSource from_preset(const Setting& from, const ShippedFile& preset) {
  ModelSource source = from_model_file(shipped_document(preset), preset.path);
  if (const Value keys = preset_named(from).keys; !keys.children.empty()) {
    Settings own;
    own.add("model", keys, Layer::model_file);
    own.fall_back_on(source.settings);
    source.settings = own;
  }
  std::string name = boost::trim_right_copy_if(from.text(), boost::is_any_of("/"));
  Value format = from;
  format.scalar = take_format(name);
  if (!format.scalar.empty()) source.settings.add("train.lora.quantize", format, Layer::model_file);
  std::error_code error;
  if (!boost::iequals(from.text(), source.name)) {
    source.notes.push_back(
        fmt::format("{} is not a folder here, so it is the preset {}, with seeded weights", from.shown(), source.name));
  } else if (fs::is_directory(from.file(), error)) {
    source.notes.push_back(fmt::format("{0} is the preset; write ./{0} for the folder of that name", from.text()));
  }
  return source;
}

[[noreturn]] void refuse_missing(const Setting& from) {
  const std::string name = plain_model_name(from.text());
  for (const char* mark :
       {"-awq", "-gptq", "-gguf", "-bnb", "-int4", "-int8", "-fp8", "-4bit", "-8bit", "-w8a8", "-aqlm"}) {
    if (boost::contains(name, mark))
      from.reject("weights that are quantised in this way are not modelled; name the original model");
  }
  if (find_shipped("models", name + "-text")) {
    from.reject(fmt::format("this version lacks its vision tower; {}-text is its language model", name));
  }
  for (const auto& [start, model_type] : {std::pair{"deepseek-v3.2", "deepseek_v32"},
                                          {"deepseek-v4", "deepseek_v4"},
                                          {"glm-5", "glm_moe_dsa"},
                                          {"gemma-4", "gemma4"},
                                          {"qwen2-audio", "qwen2_audio"},
                                          {"qwen2.5-omni", "qwen2_5_omni"},
                                          {"qwen3-omni", "qwen3_omni_moe"}}) {
    if (name.starts_with(start)) reject_if_a_block_is_missing(from, model_type);
  }
  from.reject(fmt::format(
      "there is no such preset, and nothing at {} or in the Hugging Face cache; {}pass --model with the model's "
      "config.json, a folder with one, or a name in `shardlab list models`",
      printable(fs::absolute(from.file()).string()), did_you_mean(name, shipped_names("models"))));
}

ModelSource from_folder(const Setting& from, const fs::path& folder) {
  std::error_code error;
  if (!fs::is_regular_file(folder / "config.json", error)) from.reject("this folder holds no config.json");
  ModelSource source = from_config(read_document(folder / "config.json"));
  source.name = folder_name(folder);
  if (source.is_quantised) {
    source.notes.emplace_back("quantised safetensors are not read, so the weights are seeded");
  } else if (holds_safetensors(folder)) {
    source.weights_folder = folder;
  } else {
    source.notes.push_back(fmt::format("{} holds no safetensors, so the weights are seeded and not pretrained",
                                       printable(folder.string())));
  }
  return source;
}

ModelSource from_file(const fs::path& file) {
  const Value document = read_document(file);
  if (document.find("model_type") == nullptr && document.find("architectures") == nullptr) {
    return from_model_file(document, file);
  }
  ModelSource source = from_config(document);
  source.name = file.filename() == "config.json" ? folder_name(fs::absolute(file).parent_path()) : file.stem().string();
  return source;
}

}  // namespace

std::optional<ShippedFile> find_model_preset(const Setting& from) {
  if (const auto preset = find_shipped("models", from.text())) return preset;
  std::error_code error;
  if (fs::exists(from.file(), error) || find_text_source(from.file()) != nullptr) return std::nullopt;
  if (!is_hub_name(from.text()) && from.layer != Layer::imported_file) return std::nullopt;
  return find_shipped("models", preset_named(from).preset);
}

ModelSource read_model_source(const Setting& from) {
  if (const auto preset = find_model_preset(from)) return from_preset(from, *preset);
  std::error_code error;
  if (fs::is_directory(from.file(), error)) return from_folder(from, from.file());
  if (fs::is_regular_file(from.file(), error) || find_text_source(from.file()) != nullptr)
    return from_file(from.file());
  const std::optional<fs::path> cached = cached_model(from.text());
  if (!cached) refuse_missing(from);
  ModelSource source = from_folder(from, *cached);
  source.notes.push_back(fmt::format("{} is read from {}", from.shown(), printable(cached->string())));
  return source;
}

}  // namespace shardlab
