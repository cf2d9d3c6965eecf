// Gathers a Trainer job's options from its command line, its YAML file, or both.
#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <span>

#include "core/errors.h"
#include "scenario/import/flags.h"
#include "scenario/import/launcher.h"
#include "scenario/import/shell_words.h"
#include "scenario/import/text_file.h"
#include "scenario/import/trainer.h"
#include "scenario/import/unknown.h"

namespace shardlab::import {
namespace {

namespace fs = std::filesystem;

struct Launch {
  Tool tool = Tool::trainer;
  std::size_t first_option = 0;
  std::string program;
  bool launches = false;  ///< the tool starts its own ranks, as its environment says
};

bool is_among(std::string_view word, TrainerJob::Spellings words) { return std::ranges::count(words, word) > 0; }

bool names_document(const std::string& word) {
  return !word.starts_with("--") && (word.ends_with(".yaml") || word.ends_with(".yml") || word.ends_with(".json"));
}

std::optional<Launch> launch_of(const ShellCommand& command) {
  const Names& words = command.words;
  for (std::size_t at = 0; at + 1 < words.size(); ++at) {
    const std::string name = fs::path(words[at]).filename().string();
    const std::string& verb = words[at + 1];
    if (is_among(name, {"llamafactory-cli", "lmf", "llamafactory.cli"}) && verb == "train") {
      return Launch{Tool::llamafactory, at + 2, verb, true};
    }
    if (name == "swift" && is_among(verb, {"sft", "pt", "rlhf"})) return Launch{Tool::swift, at + 2, verb, true};
    if (name == "megatron" && is_among(verb, {"sft", "pt", "rlhf"})) {
      refuse("{}:{}: the options of Megatron-SWIFT are not read; describe the job in a scenario",
             printable(command.origin), command.line);
    }
    if (name == "trl" && is_among(verb, {"sft", "dpo", "grpo", "kto", "reward", "rloo"})) {
      return Launch{Tool::trainer, at + 2, verb};
    }
  }
  const std::size_t start = program_arguments_start(command);
  const fs::path program = start == 0 ? std::string() : words[start - 1];
  const std::string stem = without_unknowns(program.stem().string());
  const auto has = [&](TrainerJob::Spellings names) {
    return std::ranges::any_of(std::span(words).subspan(start), [&](const std::string& word) {
      const std::string name = without_unknowns(word.substr(0, word.find('=')));
      return name.starts_with("--") && is_among(boost::replace_all_copy(name.substr(2), "-", "_"), names);
    });
  };
  if (boost::contains(program.string(), "swift/cli/") && is_among(stem, {"sft", "pt", "rlhf"})) {
    return Launch{Tool::swift, start, stem};
  }
  const bool takes_file = start < words.size() && names_document(words[start]);
  if (has({"finetuning_type", "cutoff_len"}) && has({"stage", "template"})) {
    return Launch{Tool::llamafactory, start, stem};
  }
  if (takes_file && is_among(stem, {"train", "launcher"})) return Launch{Tool::llamafactory, start, stem};
  if (has({"per_device_train_batch_size"}) ||
      (has({"model_name_or_path"}) && has({"do_train", "learning_rate", "deepspeed", "num_train_epochs"}))) {
    return Launch{Tool::trainer, start, stem};
  }
  return std::nullopt;
}

void add_document(TrainerJob& job, const Value& document, std::string_view text) {
  for (const Value& entry : document.entries()) job.put(entry);
  job.remarks.push_back(remarks_in(text, document.origin));
}

void add_named_document(TrainerJob& job, const std::string& word) {
  Value named = Claims::with_text(job.place, word);
  named.path = "the job's file";
  if (is_unknown(word) && !boost::contains(unknown_name(word), "dirname")) ask_for(named);
  const auto file = locate(named);
  if (!file) named.reject("there is no such file here, beside the script or in a folder above it");
  const std::string text = read_text(*file);
  add_document(job, parse_document(text, file->string()), text);
}

/// After its file, LLaMA-Factory takes key=value, and ms-swift takes more options.
void add_words(TrainerJob& job, std::span<const std::string> words) {
  if (!words.empty() && (names_document(words.front()) || (is_unknown(words.front()) && words.size() == 1))) {
    add_named_document(job, words.front());
    words = words.subspan(1);
  }
  for (; !words.empty() && !words.front().starts_with("--") && boost::contains(words.front(), "=");
       words = words.subspan(1)) {
    const std::size_t equals = words.front().find('=');
    Value option = Claims::with_text(job.place, words.front().substr(equals + 1));
    option.key = option.path = words.front().substr(0, equals);
    job.put(option);
  }
  Flags flags(job.place.origin, job.place.line);
  flags.parse(words);
  for (const Value& option : flags.all()) {
    if (option.key == "config" && job.tool != Tool::llamafactory && names_document(option.scalar)) {
      add_named_document(job, option.scalar);
    }
  }
  // The command line wins over a --config.
  for (const Value& option : flags.all()) job.put(option);
  flags.account_for_strays(job.claims.notes);
}

}  // namespace

void TrainerJob::put(const Value& option) {
  const auto earlier = std::ranges::find(options, option.key, &Value::key);
  if (earlier == options.end()) return options.push_back(option);
  *earlier = option;
}

const Value* TrainerJob::find(Spellings names) {
  const Value* found = nullptr;
  for (const std::string_view name : names) {
    read.emplace(name);
    for (const Value& option : options) {
      const bool is_empty = option.children.empty() && is_among(option.scalar, {"", "None", "none", "null"});
      if (found == nullptr && option.key == name && !is_empty) found = &option;
    }
  }
  return found;
}

const Value* TrainerJob::known(Spellings names) {
  const Value* value = find(names);
  if (value != nullptr && is_unknown(value->scalar)) ask_for(*value);
  return value;
}

bool TrainerJob::flag(Spellings names, bool if_absent) {
  const Value* value = known(names);
  return value == nullptr ? if_absent : value->flag();
}

void TrainerJob::take(const std::string& key, Spellings names, const std::string& if_absent) {
  if (const Value* value = find(names)) return claims.add(key, *value);
  if (!if_absent.empty()) imply(key, names, if_absent);
}

void TrainerJob::imply(const std::string& key, Spellings names, const std::string& value) {
  claims.add(key, place_of(names), value, find(names) == nullptr ? Basis::by_default : Basis::written);
}

Value TrainerJob::place_of(Spellings names) {
  if (const Value* value = find(names)) return *value;
  return {.path = fmt::format("without {}", *names.begin()), .origin = place.origin};
}

bool mentions_trainer_command(std::string_view text) {
  Names lines;
  boost::split(lines, text, boost::is_any_of("\n"));
  return std::ranges::any_of(lines, [](const std::string& line) {
    const std::string code = line.substr(0, line.find('#'));
    return std::ranges::any_of(
        Names{"llamafactory-cli train", "lmf train", "swift sft", "swift pt", "swift rlhf", "trl sft"},
        [&](const std::string& command) { return boost::contains(code, command); });
  });
}

bool is_trainer(const ShellCommand& command) { return launch_of(command).has_value(); }

bool is_trainer(const Value& document) {
  const Names keys = {"model_name_or_path", "finetuning_type", "train_type", "tuner_type",
                      "per_device_train_batch_size"};
  return document.kind == Value::Kind::map && document.find("architectures") == nullptr &&
         std::ranges::any_of(keys, [&](const std::string& key) { return document.find(key) != nullptr; });
}

TrainerJob trainer_job(const ShellCommand& command, std::string_view script) {
  const Launch launch = launch_of(command).value();
  TrainerJob job{.tool = launch.tool, .place = {.origin = command.origin, .line = command.line}};
  add_words(job, std::span(command.words).subspan(launch.first_option));
  job.remarks.push_back(remarks_in(script, command.origin));
  job.program = Claims::with_text(job.place, launch.program);

  ShellCommand started = command;
  // As in `env NAME=value swift sft`.
  for (const std::string& word : std::span(command.words).first(launch.first_option)) {
    const std::size_t size = name_size(word);
    if (size > 0 && word[size] == '=') started.environment[word.substr(0, size)] = word.substr(size + 1);
    if (word.starts_with("--config_file") || word.starts_with("--config-file")) {
      job.unmodelled.emplace_back("accelerate's --config_file (give --cards and --zero)");
    }
  }
  if (!launch.launches) {
    read_launcher(started, script, job.launch);
  } else if (job.tool == Tool::swift && !started.environment.contains("NPROC_PER_NODE")) {
    job.launch.add("cluster.cards", {.path = "without NPROC_PER_NODE", .origin = command.origin}, 1, Basis::by_default);
    if (const auto visible = visible_cards(started); visible && visible->scalar != "1") {
      job.unmodelled.emplace_back("one process over several cards (taken as one card)");
    }
  } else {
    read_launch_variables(started, job.launch);
  }
  read_environment(started, job.launch, job.unmodelled);
  return job;
}

TrainerJob trainer_job(const Value& document, std::string_view text) {
  TrainerJob job{.place = {.origin = document.origin}};
  const auto has = [&](TrainerJob::Spellings names) {
    return std::ranges::any_of(names, [&](std::string_view name) { return document.find(name) != nullptr; });
  };
  if (has({"model", "train_type", "tuner_type"})) {
    job.tool = Tool::swift;
  } else if (has({"stage", "finetuning_type", "template", "cutoff_len", "dataset"})) {
    job.tool = Tool::llamafactory;
  }
  add_document(job, document, text);
  return job;
}

std::optional<fs::path> locate(const Value& path) {
  std::error_code error;
  const bool is_beside = is_unknown(path.scalar);  // as in "$(dirname "$0")/ds.json"
  const fs::path written = is_beside ? fs::path(without_unknowns(path.text())).relative_path() : Setting{path}.file();
  if (!is_beside && fs::exists(written, error)) return written;
  if (written.empty() || written.is_absolute()) return std::nullopt;
  fs::path folder = fs::absolute(path.origin, error).lexically_normal().parent_path();
  for (; folder.has_relative_path(); folder = folder.parent_path()) {
    if (fs::exists(folder / written, error)) return folder / written;
  }
  return std::nullopt;
}

}  // namespace shardlab::import
