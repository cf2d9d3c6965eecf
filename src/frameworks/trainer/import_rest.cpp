// The options of a Trainer job that no key stands for.
#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "frameworks/trainer/import.h"
#include "scenario/loading/unknown.h"
#include "scenario/text.h"

namespace shardlab::frameworks {
namespace {

/// The first of `words` that is a whole word of the last part of the path.
std::optional<std::string> word_in(const Value* path, const Names& words) {
  if (path == nullptr) return std::nullopt;
  const std::string text = boost::trim_right_copy_if(without_unknowns(path->scalar), boost::is_any_of("/"));
  const std::string name = boost::to_lower_copy(text.substr(text.rfind('/') + 1));
  const Names parts = split_at(name, "-_.");
  const auto found = std::ranges::find_first_of(words, parts);
  return found == words.end() ? std::nullopt : std::optional(*found);
}

/// The option that chooses another objective than the next token, with that objective as its value.
std::optional<Value> other_objective(TrainerJob& job) {
  if (const Value* stage = job.tool == Tool::llamafactory ? job.known({"stage"}) : nullptr) {
    const Names stages = {"pt", "sft", "rm", "ppo", "dpo", "kto"};
    const std::string& lower = stages[stage->choice(stages)];
    if (lower != stage->text()) stage->reject("LLaMA-Factory takes this only in lower case");
    if (lower != "sft" && lower != "pt") return *stage;
  }
  if (const Value* type = job.known({"rlhf_type"})) return *type;
  if (const auto name = word_in(&job.program, {"dpo", "grpo", "ppo", "kto", "orpo", "rloo", "mpo", "reward", "rlhf"})) {
    Value program = Claims::with_text(job.program, *name == "rlhf" && job.tool == Tool::swift ? "dpo" : *name);
    program.path = *name;
    return program;
  }
  const Value* task = job.known({"task_type"});
  return task == nullptr || boost::iequals(task->text(), "causal_lm") ? std::nullopt : std::optional(*task);
}

void leave_out_quantised(TrainerJob& job) {
  for (const char* name : {"quantization_bit", "quant_bits", "bits", "load_in_4bit", "load_in_8bit", "q_lora", "fp8"}) {
    const Value* option = job.known({name});
    if (option == nullptr || is_off(*option) || option->scalar == "16") continue;
    job.claims.leave_out(*option, Difference::other_job, "trains with quantised weights, as QLoRA and fp8 do");
  }
  const Value* model = job.find({"model_name_or_path", "model", "model_id_or_path"});
  if (word_in(model, {"gptq", "awq", "aqlm", "bnb", "int4", "int8", "4bit", "8bit", "fp8", "w8a8"})) {
    job.claims.leave_out(*model, Difference::other_job, "names quantised weights");
  }
}

}  // namespace

void require_training(TrainerJob& job) {
  if (job.flag({"do_train"}, job.find({"export_dir", "infer_backend"}) == nullptr)) return;
  job.place_of({"do_train", "export_dir", "infer_backend"}).reject("this job does not train");
}

void read_trainer_rest(TrainerJob& job) {
  const std::optional<Value> objective = other_objective(job);
  if (objective) {
    job.claims.leave_out(*objective, Difference::other_job,
                         fmt::format("trains with the objective {}, and not on the next token",
                                     printable(boost::to_upper_copy(objective->text()))));
  }
  leave_out_quantised(job);
  const OptionList& list = trainer_options();
  const Names familiar(job.read.begin(), job.read.end());
  for (const Value& option : job.options) {
    if (job.tool == Tool::llamafactory && !is_off(option)) job.claims.switches.insert(option.key);
    if (job.read.contains(option.key)) continue;
    // Another objective has many options of its own, which are left out with it.
    if (objective && !is_listed("use_galore use_apollo use_badam use_unsloth use_dora device_map", option.key))
      continue;
    if (list.leave_out(option, job.claims) || list.knows(option.key)) continue;
    const bool names_data =
        option_list("trainer", "own_data").knows(option.key) && !option_list("trainer", "not_data").knows(option.key);
    if (job.tool == Tool::trainer && names_data) continue;
    leave_out_unfamiliar(option, familiar, job.claims);
  }
}

}  // namespace shardlab::frameworks
