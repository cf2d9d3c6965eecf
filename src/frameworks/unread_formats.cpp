// Recognises the files of trainers that are not read.
#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "core/errors.h"
#include "frameworks/sources.h"
#include "scenario/text.h"

namespace shardlab::frameworks {
namespace {

[[noreturn]] void refuse_format(const std::string& origin, std::string_view trainer) {
  refuse(
      "{}: is a job of {}, whose files are not read; describe it with --model and the other options, or in a scenario",
      printable(origin), trainer);
}

/// The lines without their comments, and with one space between words.
Names code_lines(std::string_view text) {
  Names lines = split_at(text, "\n");
  for (std::string& line : lines) line = boost::join(words_in(line.substr(0, line.find('#')), " \t\r\f\v"), " ");
  std::erase(lines, "");
  return lines;
}

}  // namespace

void refuse_toml(std::string_view text, const std::string& origin) {
  const Names lines = code_lines(text);
  const auto has_table = [&](const char* name) { return std::ranges::count(lines, fmt::format("[{}]", name)) > 0; };
  const bool is_toml =
      boost::iends_with(origin, ".toml") || (lines.size() > 1 && lines[0].starts_with('[') && lines[0].ends_with(']') &&
                                             !boost::contains(lines[0], " ") && boost::contains(lines[1], "="));
  if (!is_toml) return;
  if (has_table("model") || has_table("training") || has_table("parallelism")) refuse_format(origin, "torchtitan");
  refuse("{}: TOML files are not read; expected YAML, JSON or a launch script", printable(origin));
}

void refuse_unread_script(std::string_view text, const std::string& origin) {
  const std::string code = boost::join(code_lines(text), "\n");
  for (const Value& entry : option_list("trainer", "unread_scripts").items) {
    for (const Value& mark : entry.at("marks").items()) {
      if (boost::contains(code, mark.text())) refuse_format(origin, entry.at("trainer").text());
    }
  }
}

void refuse_unread_document(const Value& document) {
  if (document.kind != Value::Kind::map || document.find("architectures") != nullptr) return;
  const auto has = [&](const Names& keys) { return has_any(document, keys); };
  const Value* model = document.find("model");
  const bool has_model_map = model != nullptr && model->kind == Value::Kind::map;
  for (const auto& [is_it, trainer] :
       {std::pair{has({"base_model"}), "axolotl"},
        {has({"run_mode", "runner_config", "parallel_config"}), "MindFormers"},
        {has({"actor_rollout_ref"}), "verl"},
        {has({"image_encoder", "text_decoder"}), "MindSpeed-MM"},
        {has_model_map && model->find("_component_") != nullptr, "torchtune"},
        {has_model_map && has({"data"}) && has({"parallel", "training"}), "MindSpeed's FSDP2 back end"},
        {model != nullptr && has({"model_class", "dist_config", "peft_config", "kernel_config", "train_dataset"}),
         "LLaMA-Factory v1"},
        {model != nullptr && has({"micro_batch_size", "global_batch_size"}) && has({"dataset"}), "Megatron-SWIFT"}}) {
    if (is_it) refuse_format(document.origin, trainer);
  }
}

}  // namespace shardlab::frameworks
