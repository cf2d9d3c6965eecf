#include "tests/fuzz/parsers.h"

#include <unistd.h>

#include <fstream>

#include "core/errors.h"
#include "frameworks/load.h"
#include "frameworks/shell/reader.h"
#include "io/npy.h"
#include "io/safetensors.h"
#include "logs/read_log.h"
#include "scenario/files/card_file.h"
#include "scenario/keys/lengths_file.h"
#include "shardlab/diagnose.h"
#include "training/calibrate/measurement.h"
#include "training/checkpoint/card_files.h"
#include "training/resilience/history/run_history.h"

namespace shardlab::testing {
namespace {

namespace fs = std::filesystem;

constexpr const char* kOtherLog = SHARDLAB_SOURCE_DIR "/tests/fuzz/corpus/log/good-megatron.log";

struct ScratchFile {
  ScratchFile() { fs::create_directories(path.parent_path()); }
  ~ScratchFile() { fs::remove_all(path.parent_path()); }

  fs::path path = fs::temp_directory_path() / fmt::format("shardlab-fuzz-{}", getpid()) / "input";
};

void read_every_element(const IntegerArray& array) {
  for (int64_t index = 0; index < array.size(); ++index) static_cast<void>(array[index]);
}

void read_every_element(const StoredTensors& tensors) {
  for (const auto& [name, tensor] : tensors) {
    std::vector<float> values(tensor.bytes.size() / (tensor.dtype == "F32" ? 4 : 2));
    if (tensor.is_readable()) tensor.read(0, 1, values);
  }
}

/// Beside the one file that a good index lists.
void read_as_index(const fs::path& folder, std::string_view bytes) {
  if (fs::create_directory(folder)) {
    fs::copy(SHARDLAB_SOURCE_DIR "/tests/fuzz/corpus/safetensors/good-two.safetensors", folder / "two.safetensors");
  }
  std::ofstream(folder / "model.safetensors.index.json", std::ios::binary) << bytes;
  read_every_element(open_safetensors(folder));
}

/// Beside the tensors of a real checkpoint, and with a checksum that holds.
void read_as_manifest(const fs::path& folder, std::string_view bytes) {
  if (!fs::exists(folder))
    fs::copy(SHARDLAB_SOURCE_DIR "/tests/resilience/release-0.1/bf16-zero2/ckpt/step-00000003", folder);
  std::ofstream(folder / "manifest.json", std::ios::binary) << bytes;
  std::ofstream(folder / "manifest.crc32") << fmt::format("{:08x}\n", checkpoint::checksum_of(bytes).crc32);
  try {
    const checkpoint::Manifest manifest = checkpoint::read_manifest(folder);
    checkpoint::require_sound_layout(folder, manifest);
    checkpoint::read_state(folder, manifest, checkpoint::needs_everything);
  } catch (const checkpoint::Damaged& error) {
    throw InputError(error.what());
  }
}

void read_as_history(std::string_view bytes) {
  static const Scenario drill = load_scenario(SHARDLAB_SOURCE_DIR "/tests/fuzz/drill.yaml");
  const auto history = nlohmann::json::parse(bytes, nullptr, false);
  if (history.is_discarded()) refuse("the manifest's own reader stops at what is not JSON");
  try {
    RunHistory recalled;
    recall_history(drill, history, {}, recalled);
  } catch (const checkpoint::Damaged& error) {
    throw InputError(error.what());
  }
}

void read(const std::string& kind, const std::string& file, std::string_view bytes) {
  // A job is a scenario, a config of Hugging Face, DeepSpeed or LLaMA-Factory, a launch script or a Megatron log.
  if (kind == "job") return static_cast<void>(load_partial_scenario({file}, {}));
  if (kind == "log") {
    diagnose({file});
    return static_cast<void>(logs::read_log({file}).steps.empty() ? Comparison() : compare({{file}}, {{kOtherLog}}));
  }
  if (kind == "card") return static_cast<void>(load_card(file));
  if (kind == "profile") return static_cast<void>(parse_scenario("model: gpt2", {"plan.framework=" + file}));
  // Alone, these take many times more inputs a second than they would in a scenario.
  if (kind == "script") return static_cast<void>(frameworks::read_shell(bytes, file, {}));
  if (kind == "lengths") {
    Names notes;
    return static_cast<void>(read_lengths(Setting{{.kind = Value::Kind::scalar, .scalar = file}}, notes));
  }
  if (kind == "npy") return read_every_element(parse_npy(bytes, file));
  if (kind == "safetensors" && bytes.starts_with('{')) return read_as_index(file + "-model", bytes);
  if (kind == "safetensors") return read_every_element(open_safetensors_file(file));
  if (kind == "manifest") return read_as_manifest(file + "-checkpoint", bytes);
  if (kind == "history") return read_as_history(bytes);
  if (kind == "measurements") return static_cast<void>(calibrate::read_measurements({file}, {}));
  ensure(kind == "benchmark", "there is no parser of {}", kind);
  calibrate::read_measurements(
      {file}, {.overrides = {"cluster.card=ascend-910b3", "cluster.cards=8"}, .collective = "all-reduce"});
}

}  // namespace

bool is_accepted_as(const std::string& kind, std::string_view bytes) {
  static const ScratchFile file;
  std::ofstream(file.path, std::ios::binary) << bytes;
  try {
    read(kind, file.path, bytes);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace shardlab::testing
