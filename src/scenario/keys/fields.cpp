#include "scenario/keys/fields.h"

#include <algorithm>
#include <array>
#include <boost/algorithm/string.hpp>
#include <limits>

#include "core/units.h"
#include "scenario/files/card_file.h"

namespace shardlab::fields {
namespace {

constexpr const char* kDefaultCard = "ascend-910b3";

int64_t memory_bytes(const Value& size) {
  const int64_t bytes = size.bytes();
  if (bytes < kKiB || bytes > 1024 * kKiB * kGiB) size.reject("expected a size from 1 KiB to 1048576 GiB");
  return bytes;
}

void set_card(Scenario& scenario, const Setting& setting) { scenario.cluster.card = load_card(setting); }

void set_loss_scale(Scenario& scenario, const Setting& setting) {
  if (boost::iequals(setting.scalar, "dynamic")) return;
  try {
    scenario.precision.loss_scale = {.rule = ScalerRule::fixed, .initial = setting.number(1e-30, 1e38)};
  } catch (const InputError&) {
    setting.reject("expected dynamic, a fixed scale from 1e-30 to 1e+38, or a map such as {rule: megatron}");
  }
}

void set_betas(Scenario& scenario, const Setting& setting) {
  constexpr double kLargestBeta = 0.999999;
  if (setting.items().size() != 2) setting.reject("expected two numbers, such as [0.9, 0.95]");
  scenario.train.beta1 = setting.items()[0].number(0, kLargestBeta);
  scenario.train.beta2 = setting.items()[1].number(0, kLargestBeta);
}

void set_data(Scenario& scenario, const Setting& setting) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(setting.file(), error)) {
    setting.reject(fmt::format("{} is not a file; expected a text file or a .npy of token ids",
                               printable(std::filesystem::absolute(setting.file()).string())));
  }
  scenario.train.data = setting.file();
  const Names containers = {".npz", ".bin", ".idx", ".pt", ".parquet", ".arrow", ".gz", ".zst", ".zip"};
  if (std::count(containers.begin(), containers.end(), boost::to_lower_copy(setting.file().extension().string())) > 0) {
    scenario.notes.push_back(
        fmt::format("{} is read byte by byte, as text is; token ids are read only from .npy", setting.shown()));
  }
}

}  // namespace

// The model's file is read before the table is applied, since it supplies other keys.
Field model_source() {
  return {"a preset, a hub name, a file or a folder", [](Scenario&, const Setting&) {},
          [](const Scenario&) { return ""; }};
}

// So is the profile.
Field framework() {
  return {"a profile's name, or a file", [](Scenario&, const Setting&) {},
          [](const Scenario& scenario) { return scenario.framework.name; }};
}

Field card() {
  return {"a preset or a file", set_card, [](const Scenario& scenario) { return scenario.cluster.card.name; }};
}

Default default_card() {
  return {kDefaultCard, [](Scenario& scenario) { scenario.cluster.card = load_card(kDefaultCard); }};
}

Field hbm() {
  return {"a size, such as 32 GiB",
          [](Scenario& scenario, const Setting& setting) {
            scenario.cluster.card.usable_hbm_bytes = memory_bytes(setting);
          },
          [](const Scenario& scenario) { return format_bytes(scenario.cluster.card.usable_hbm_bytes); }};
}

Field host_memory() {
  return {"a size, such as 512 GiB",
          [](Scenario& scenario, const Setting& setting) {
            scenario.cluster.card.host.memory_bytes = memory_bytes(setting);
          },
          [](const Scenario& scenario) { return format_bytes(scenario.cluster.card.host.memory_bytes); }};
}

Field network_per_node() {
  const auto set = [](Scenario& scenario, const Setting& setting) {
    if (setting.bytes_per_s() < 1e6 / 8) setting.reject("expected a rate of 1 Mb/s or more");
    scenario.cluster.card.network_bytes_per_s = setting.bytes_per_s() / scenario.cluster.cards_per_node;
  };
  const auto shown = [](const Scenario& scenario) {
    const Cluster& cluster = scenario.cluster;
    if (cluster.cards <= cluster.cards_per_node) return std::string();
    return fmt::format("{:g} Gb/s", cluster.card.network_bytes_per_s * cluster.cards_per_node * 8 / 1e9);
  };
  return {"a rate, such as 1600 Gb/s", set, shown};
}

Field hccl_buffer(std::optional<int> Cluster::*size_mib, int64_t CardSpec::*held_bytes, int least_mib) {
  Field field = integer(size_mib, least_mib, 1 << 16);
  field.set = [=, set_size = field.set](Scenario& scenario, const Setting& setting) {
    set_size(scenario, setting);
    scenario.cluster.card.*held_bytes = 2 * kMiB * (scenario.cluster.*size_mib).value_or(0);
  };
  return field;
}

Field grad_dtype() {
  const auto set = [](Scenario& scenario, const Setting& setting) {
    const std::array dtypes = {DType::fp32, DType::bf16, DType::fp16, scenario.precision.dtype};
    scenario.precision.grad_dtype = dtypes.at(setting.choice({"fp32", "bf16", "fp16", "same"}));
  };
  return Field{"fp32, bf16, fp16, same", set,
               [](const Scenario& scenario) { return std::string(name_of(scenario.precision.grad_dtype)); }}
      .within({.names = {"fp32", "bf16", "fp16", "same"}});
}

Field loss_scale() {
  return {"dynamic, a number, or a map of the keys below", set_loss_scale, [](const Scenario& scenario) {
            const LossScale& scale = scenario.precision.loss_scale;
            return scale.rule == ScalerRule::fixed ? show(scale.initial) : "dynamic";
          }};
}

// From PyTorch's amp/grad_scaler.py, DeepSpeed's fp16/loss_scaler.py and Megatron-LM's optimizer/grad_scaler.py.
LossScale defaults_of(ScalerRule rule) {
  constexpr double kNoCeiling = std::numeric_limits<double>::infinity();
  switch (rule) {
    case ScalerRule::pytorch: return {.rule = rule, .initial = 0x1p16, .min = 0, .max = kNoCeiling};
    case ScalerRule::deepspeed:
      return {.rule = rule, .initial = 0x1p16, .window = 1000, .hysteresis = 2, .max = kNoCeiling};
    case ScalerRule::megatron:
      return {.rule = rule, .initial = 0x1p32, .window = 1000, .hysteresis = 2, .max = kNoCeiling};
    default: return {.rule = rule, .initial = 0x1p16};
  }
}

Field betas() {
  return {"two numbers from 0 to 0.999999", set_betas,
          [](const Scenario& scenario) { return fmt::format("[{}, {}]", scenario.train.beta1, scenario.train.beta2); }};
}

Field data() {
  return {"a file", set_data, [](const Scenario& scenario) {
            return scenario.train.data.empty() ? "the built-in language" : scenario.train.data.string();
          }};
}

Field miniature() {
  const auto set = [](Scenario& scenario, const Setting& setting) {
    // A tool that rewrites YAML turns `off` into `false`.
    scenario.train.allow_miniature = !boost::iequals(setting.scalar, "false") && setting.choice({"auto", "off"}) == 0;
  };
  return Field{"auto, off", set,
               [](const Scenario& scenario) { return scenario.train.allow_miniature ? "auto" : "off"; }}
      .within({.names = {"auto", "off"}});
}

}  // namespace shardlab::fields
