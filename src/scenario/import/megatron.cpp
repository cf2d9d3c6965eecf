#include "scenario/import/megatron.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "core/errors.h"
#include "scenario/import/launcher.h"
#include "scenario/import/unknown.h"

namespace shardlab::import {
namespace {

Dialect dialect_of(const MegatronJob& job) {
  const auto given = job.flags.unread();
  const auto has_any = [&](const Names& names) {
    return std::ranges::any_of(names, [&](const std::string& name) { return given.contains(name); });
  };
  if (job.dialect == Dialect::mindspeed ||
      has_any({"use-fused-rmsnorm", "use-fused-swiglu", "use-fused-rotary-pos-emb", "context-parallel-algo",
               "num-layer-list", "use-ascend-mc2", "use-mc2", "reuse-fp32-param", "swap-attention",
               "swap-optimizer"})) {
    return Dialect::mindspeed;
  }
  return has_any({"checkpoint-activations", "DDP-impl", "data-impl", "deepspeed", "use-legacy-models"})
             ? Dialect::legacy
             : Dialect::megatron;
}

}  // namespace

void MegatronJob::take(const std::string& key, std::initializer_list<std::string_view> names,
                       const std::string& if_absent) {
  if (const auto value = flags.find(names)) return claims.add(key, *value);
  if (!if_absent.empty()) imply(key, *names.begin(), if_absent, false);
}

bool is_megatron(const ShellCommand& command) {
  return std::ranges::any_of(command.words, [](const std::string& word) {
    const std::string name = without_unknowns(word.substr(0, word.find('=')));
    return name == "--num-layers" || name == "--micro-batch-size" || name == "--tensor-model-parallel-size";
  });
}

Claims read_megatron(MegatronJob job, bool is_log) {
  job.dialect = dialect_of(job);
  const Names profiles = {"megatron", "megatron-legacy", "mindspeed"};
  Value program = job.flags.place("");
  program.path = "the kind of options";
  job.claims.add("plan.framework", program, profiles[static_cast<std::size_t>(job.dialect)], Basis::by_default);
  read_megatron_model(job);
  read_megatron_plan(job);
  read_megatron_training(job);
  read_megatron_rest(job, !is_log);
  job.flags.account_for_strays(job.claims.notes);
  job.claims.warn_unmodelled(program.origin, job.unmodelled);
  return std::move(job.claims);
}

Claims read_megatron_command(const ShellCommand& command, std::string_view script) {
  MegatronJob job{Flags(command.origin, command.line)};
  const std::size_t start = program_arguments_start(command);
  for (const char* other : {"bert", "t5", "mamba", "vlm", "vision", "retro", "ict"}) {
    if (start == 0 || !boost::contains(command.words[start - 1], fmt::format("pretrain_{}", other))) continue;
    refuse("{}:{}: pretrain_{} trains an architecture that is not modelled; only decoder-only transformers are",
           printable(command.origin), command.line, other);
  }
  job.flags.parse(std::span(command.words).subspan(start));
  if (boost::contains(script, "NPUS_PER_NODE") || command.environment.contains("PYTORCH_NPU_ALLOC_CONF")) {
    job.dialect = Dialect::mindspeed;
  }
  read_launcher(command, script, job.claims);
  read_environment(command, job.claims);
  Claims claims = read_megatron(std::move(job), false);
  claims.add_remarks(remarks_in(script, command.origin));
  return claims;
}

}  // namespace shardlab::import
