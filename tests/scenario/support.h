#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include "core/errors.h"
#include "model/model_shape.h"

namespace shardlab::test {

using ::testing::HasSubstr;

/// The message with which the action is refused.
template <typename Action>
std::string refusal_of(Action action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

inline std::filesystem::path in_source(const std::string& path) {
  return std::filesystem::path(SHARDLAB_SOURCE_DIR) / path;
}

inline std::string contents_of(const std::filesystem::path& file) {
  std::ostringstream text;
  text << std::ifstream(file, std::ios::binary).rdbuf();
  return text.str();
}

class ScratchFolder {
 public:
  ScratchFolder() {
    std::string name = ::testing::TempDir() + "shardlab 模型 XXXXXX";
    ensure(mkdtemp(name.data()) != nullptr, "cannot create {}", name);
    path_ = name;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  std::string write(const std::string& name, const std::string& bytes) {
    std::filesystem::create_directories((path_ / name).parent_path());
    std::ofstream(path_ / name, std::ios::binary) << bytes;
    return path_ / name;
  }

 private:
  std::filesystem::path path_;
};

/// With the projector, which ends `width` wide.
inline int64_t tower_parameter_count(const VisionShape& tower, int64_t width) {
  const int64_t hidden = tower.hidden;
  const int64_t merged = tower.merge * hidden;
  const int64_t attention = 4 * hidden * hidden + (tower.qkv_bias ? 4 : 1) * hidden + (tower.qk_norm ? 2 * hidden : 0);
  const int64_t plain_layer = attention + (tower.rms_norm ? 2 : 4) * hidden + (2 * hidden + 1) * tower.ffn + hidden;
  const int64_t patches = tower.patch_values * hidden;
  if (tower.family == VisionFamily::qwen) {
    const int64_t gate = (hidden + 1) * tower.ffn;
    return patches + tower.layers * (plain_layer + gate) + hidden + (merged + 1) * (merged + width);
  }
  const int64_t bias_class_and_positions = (2 + tower.patches + 1) * hidden;
  const int64_t projector = 2 * merged + (merged + 1) * width + (width + 1) * width;
  return patches + bias_class_and_positions + tower.layers * (plain_layer + 2 * hidden) + projector;
}

/// The textbook count, independent of the compiler's.
inline int64_t parameter_count(const ModelShape& model) {
  const bool gpt = model.arch.name == "gpt";
  const int64_t norm = model.hidden * (gpt ? 2 : 1);
  const int64_t qkv_width = (model.heads + 2 * model.kv_heads) * model.head_dim;
  const int64_t mlp_width = model.ffn * (gpt ? 1 : 2);
  const int64_t mlps = std::max<int64_t>(model.experts, 1) * (mlp_width + model.ffn) + model.experts;
  const int64_t matrices = model.hidden * (qkv_width + model.heads * model.head_dim + mlps);
  const int64_t biases = (model.qkv_bias ? qkv_width : 0) + (model.attention_out_bias ? model.hidden : 0) +
                         (model.mlp_bias ? mlp_width + model.hidden : 0);
  const int64_t layer = matrices + biases + 2 * norm + (model.qk_norm ? 2 * model.head_dim : 0);
  const int64_t tower = model.vision ? tower_parameter_count(*model.vision, model.hidden) : 0;
  return model.layers * layer + norm + (model.vocab * (model.tied ? 1 : 2) + model.positions) * model.hidden + tower;
}

}  // namespace shardlab::test
