// The files of configs/families/, which map Hugging Face's config keys and tensor names to ours.
// docs/internals/extending.md describes their format.
#pragma once

#include "io/document.h"
#include "model/model_shape.h"

namespace shardlab {

struct Family {
  std::string name;
  Architecture arch;
  Value file;  ///< with all that it inherits

  [[nodiscard]] const std::string& model_type() const { return file.at("model_type").text(); }
  [[nodiscard]] const std::string& class_name() const { return file.at("class").text(); }
  /// Whether transformers lacks its class, so that its checkpoints bring their own.
  [[nodiscard]] bool has_own_code() const { return file.find("own_code") != nullptr && file.at("own_code").flag(); }
  /// Empty if the file has no such section.
  [[nodiscard]] const std::vector<Value>& entries(std::string_view section) const;
};

/// One row of a family's `config`.
struct ConfigRow {
  explicit ConfigRow(const Value& row);

  Names keys;                       ///< of config.json: the one that we write, and its aliases
  const Value* fallback = nullptr;  ///< where the config has none of them
  bool is_required = false;
  std::string times;            ///< one of our keys, by which their value is multiplied
  const Value* when = nullptr;  ///< their keys, and the values that those must have for the row to count
};

const Family& family_named(const std::string& name);

/// Whose tensor names a model has: those of its config.json, or else of its architecture.
inline const Family& family_of(const ModelShape& model) {
  return family_named(model.family.empty() ? model.arch.name : model.family);
}

/// The file of configs/towers/ that names a tower's tensors.
const Value& tower_file(VisionFamily family);

/// The architectures come first.
std::vector<const Family*> all_families();

/// The families that define blocks, which `model.arch` can name. The default is first.
Names architecture_names();

}  // namespace shardlab
