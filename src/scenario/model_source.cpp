#include "scenario/model_source.h"

#include <tuple>

#include "core/errors.h"
#include "core/shipped.h"
#include "scenario/hugging_face.h"
#include "scenario/safetensors.h"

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

/// The Hugging Face cache keeps a model in models--OWNER--NAME/snapshots/COMMIT.
std::string folder_name(const fs::path& folder) {
  const fs::path path = fs::canonical(folder);
  const std::string cached = path.parent_path().parent_path().filename();
  return cached.starts_with("models--") ? cached.substr(cached.rfind("--") + 2) : path.filename().string();
}

ModelSource from_folder(const Setting& from) {
  const fs::path folder = from.file();
  std::error_code error;
  if (!fs::is_regular_file(folder / "config.json", error)) from.reject("this folder holds no config.json");
  ModelSource source = translate_hugging_face(read_document(folder / "config.json"));
  source.name = folder_name(folder);
  if (holds_safetensors(folder)) {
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
  ModelSource source = translate_hugging_face(document);
  source.name = file.filename() == "config.json" ? folder_name(fs::absolute(file).parent_path()) : file.stem().string();
  return source;
}

}  // namespace

ModelSource read_model_source(const Setting& from) {
  std::error_code error;
  if (const auto preset = find_shipped("models", from.text())) {
    ModelSource source = from_model_file(parse_document(preset->text, std::string(preset->path)), preset->path);
    if (fs::is_directory(from.file(), error)) {
      source.notes.push_back(fmt::format("{0} is the preset; write ./{0} for the folder of that name", from.text()));
    }
    return source;
  }
  if (fs::is_directory(from.file(), error)) return from_folder(from);
  if (fs::is_regular_file(from.file(), error)) return from_file(from.file());
  const Names presets = shipped_names("models");
  from.reject(fmt::format("there is no such preset, and nothing at {}; {}expected a config.json, a folder with one, {}",
                          printable(fs::absolute(from.file()).string()),
                          did_you_mean(from.file().filename().string(), presets), one_of(presets)));
}

}  // namespace shardlab
