// Gathers a Trainer job's options from its command line, its YAML file, or both.
#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <span>

#include "frameworks/remarks.h"
#include "frameworks/shell/flags.h"
#include "frameworks/shell/launcher.h"
#include "frameworks/sources.h"
#include "frameworks/trainer/import.h"
#include "io/file_overlay.h"
#include "scenario/loading/unknown.h"
#include "scenario/text.h"

namespace shardlab::frameworks {
namespace {

namespace fs = std::filesystem;

struct Launch {
  Tool tool = Tool::trainer;
  std::size_t first_option = 0;
  std::string program;
  bool starts_ranks = false;  ///< the tool is its own launcher, and takes the count from its environment
};

bool names_document(const std::string& word) {
  return !word.starts_with("--") && (word.ends_with(".yaml") || word.ends_with(".yml") || word.ends_with(".json"));
}

std::optional<Launch> launch_of(const ShellCommand& command) {
  const Names& words = command.words;
  for (std::size_t at = 0; at + 1 < words.size(); ++at) {
    const std::string name = fs::path(words[at]).filename().string();
    const std::string& verb = words[at + 1];
    if (is_one_of(name, {"llamafactory-cli", "lmf", "llamafactory.cli"}) && verb == "train") {
      return Launch{Tool::llamafactory, at + 2, verb, true};
    }
    if (name == "swift" && is_one_of(verb, {"sft", "pt", "rlhf"})) return Launch{Tool::swift, at + 2, verb, true};
    if (name == "trl" && is_one_of(verb, {"sft", "dpo", "grpo", "kto", "reward", "rloo"})) {
      return Launch{Tool::trl, at + 2, verb};
    }
  }
  const std::size_t start = program_arguments_start(command);
  const fs::path program = start == 0 ? std::string() : words[start - 1];
  const std::string stem = without_unknowns(program.stem().string());
  const auto has = [&](const Spellings& names) {
    return std::ranges::any_of(std::span(words).subspan(start), [&](const std::string& word) {
      const std::string name = without_unknowns(word.substr(0, word.find('=')));
      return name.starts_with("--") && is_one_of(boost::replace_all_copy(name.substr(2), "-", "_"), names);
    });
  };
  if (boost::contains(program.string(), "swift/cli/") && is_one_of(stem, {"sft", "pt", "rlhf"})) {
    return Launch{Tool::swift, start, stem};
  }
  if (boost::contains(program.string(), "trl/scripts/") ||
      (has({"model_name_or_path"}) && has({"dataset_text_field", "assistant_only_loss", "completion_only_loss"})) ||
      (stem == "sft" && has({"model_name_or_path"}) && has({"dataset_name"}))) {
    return Launch{Tool::trl, start, stem};
  }
  const bool takes_file = start < words.size() && names_document(words[start]);
  if (has({"finetuning_type", "cutoff_len"}) && has({"stage", "template"})) {
    return Launch{Tool::llamafactory, start, stem};
  }
  if (takes_file && is_one_of(stem, {"train", "launcher"})) return Launch{Tool::llamafactory, start, stem};
  if (has({"per_device_train_batch_size"}) ||
      (has({"model_name_or_path"}) && has({"do_train", "learning_rate", "deepspeed", "num_train_epochs"}))) {
    return Launch{Tool::trainer, start, stem};
  }
  return std::nullopt;
}

void add_document(TrainerJob& job, const Value& document, std::string_view text) {
  refuse_unread_document(document);
  job.options_file = document.origin;
  for (const Value& entry : document.entries()) job.put(entry);
  job.remarks.push_back(remarks_in(text, document.origin));
}

void add_named_document(TrainerJob& job, const std::string& word) {
  Value named = Claims::with_text(job.place, word);
  named.path = "the job's file";
  if (is_unknown(word) && !boost::contains(unknown_name(word), "dirname")) ask_for(named);
  const auto file = locate(named);
  if (!file) named.reject("there is no such file here, beside the script or in a folder above it");
  const std::string text = import::read_job_text(*file);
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
  const Flags flags(job.place.origin, job.place.line, words);
  for (const Value& option : flags.all()) {
    if (option.key == "config" && job.tool != Tool::llamafactory && names_document(option.scalar)) {
      add_named_document(job, option.scalar);
    }
  }
  // The command line wins over a --config.
  for (const Value& option : flags.all()) job.put(option);
  flags.account_for_strays(job.claims.notes);
}

/// The files of ms-swift and TRL may set variables. In ms-swift they give way to those that are set already.
void add_variables(TrainerJob& job, ShellCommand& command) {
  const Value* variables = job.find({"ENV", "env"});
  if (variables == nullptr) return;
  for (const Value& entry : variables->entries()) command.environment.emplace(entry.key, entry.scalar);
}

void add_accelerate_file(TrainerJob& job, const Value& named) {
  if (is_unknown(named.scalar) && !boost::contains(unknown_name(named.scalar), "dirname")) ask_for(named);
  const auto file = locate(named);
  if (file) {
    job.accelerate = read_document(*file).entries();
  } else {
    job.claims.leave_out(named, Difference::other_job, "names a config of accelerate that is not on this machine");
  }
}

/// The options of `accelerate launch` win over its file. `trl` is that launcher too.
void add_accelerate(TrainerJob& job, std::span<const std::string> launcher) {
  if (job.tool == Tool::trl) {
    if (const Value* named = job.find({"accelerate_config", "config_file"})) add_accelerate_file(job, *named);
    for (const char* name : {"num_processes", "num_machines", "machine_rank", "main_process_ip", "main_process_port"}) {
      if (const Value* option = job.find({name})) job.accelerate.push_back(*option);
    }
  }
  const auto first = std::ranges::adjacent_find(launcher, [](const std::string& name, const std::string& verb) {
    return fs::path(name).filename() == "accelerate" && verb == "launch";
  });
  if (first == launcher.end()) return;
  Names words(std::next(first, 2), launcher.end());
  if (!words.empty()) words.pop_back();  // the program
  Flags flags(job.place.origin, job.place.line, words);
  const std::vector<Value> options = flags.all();
  const auto named = std::ranges::find(options, "config_file", &Value::key);
  if (named != options.end()) {
    add_accelerate_file(job, *named);
  } else if (!flags.has({"use-fsdp", "use-deepspeed", "multi-gpu"}) && job.find({"deepspeed", "fsdp"}) == nullptr) {
    job.claims.notes.push_back(fmt::format(
        "{} leaves the sharding to accelerate's default config, which is taken as DDP; pass that file after the script",
        printable(job.place.origin)));
  }
  job.accelerate.insert(job.accelerate.end(), options.begin(), options.end());
}

/// An option that a missing sourced file could set is an unknown already, but a tool that starts its own ranks also
/// reads variables that the command does not mention.
std::optional<std::string> owed_variable(const Launch& launch, const Claims& claims) {
  const auto counts_cards = [](const Claim& claim) {
    return claim.key == "cluster.cards" && claim.basis == Basis::written;
  };
  if (!launch.starts_ranks || std::ranges::any_of(claims.claims, counts_cards)) return std::nullopt;
  return "NPROC_PER_NODE";
}

/// ms-swift starts one process on a node unless it is told otherwise, and spreads each over its share of the cards.
void read_swift_launch(const ShellCommand& command, Claims& claims) {
  const std::optional<Value> nodes = variable_of(command, "NNODES");
  const std::optional<Value> processes = variable_of(command, "NPROC_PER_NODE");
  const std::optional<Value> visible = visible_cards(command);
  if (processes || (nodes && visible)) {
    read_launch_variables(command, claims);
  } else if (nodes && nodes->scalar != "1") {
    claims.add("cluster.cards", *nodes, is_unknown(nodes->scalar) ? nodes->scalar : unknown("the cards of a node"));
  } else {
    claims.add("cluster.cards", {.path = "without NPROC_PER_NODE", .origin = command.origin}, 1, Basis::by_default);
  }
  if (!visible || is_unknown(visible->scalar) || (processes && is_unknown(processes->scalar))) return;
  constexpr int64_t kMostCards = 1 << 20;
  const int64_t each = visible->integer(0, kMostCards) / (processes ? processes->integer(1, kMostCards) : 1);
  if (each < 2 || variable_of(command, "SWIFT_SINGLE_DEVICE_MODE")) return;
  claims.leave_out(
      *visible, Difference::other_job,
      fmt::format("gives each process {} cards, over which a device_map spreads the model's layers", each));
}

}  // namespace

void TrainerJob::put(const Value& option) {
  const auto earlier = std::ranges::find(options, option.key, &Value::key);
  if (earlier == options.end()) return options.push_back(option);
  *earlier = option;
}

const Value* TrainerJob::find(const Spellings& names) {
  const Value* found = nullptr;
  for (const std::string_view name : names) {
    read.emplace(name);
    for (const Value& option : options) {
      const bool is_empty = option.children.empty() && is_one_of(option.scalar, {"", "None", "none", "null"});
      if (found == nullptr && option.key == name && !is_empty) found = &option;
    }
  }
  return found;
}

const Value* TrainerJob::known(const Spellings& names) {
  const Value* value = find(names);
  if (value != nullptr && is_unknown(value->scalar)) ask_for(*value);
  return value;
}

bool TrainerJob::flag(const Spellings& names, bool if_absent) {
  const Value* value = known(names);
  return value == nullptr ? if_absent : value->flag();
}

int64_t TrainerJob::count(const Spellings& names, int64_t if_absent, int64_t least) {
  const Value* value = known(names);
  return value == nullptr ? if_absent : value->integer(least, 1 << 24);
}

double TrainerJob::share(const Spellings& names, double if_absent) {
  const Value* value = known(names);
  return value == nullptr ? if_absent : value->number(0, 1);
}

void TrainerJob::read_rows(KeyPatterns keys) {
  const std::string name = std::array{"llamafactory", "swift", "trl", "trainer"}.at(static_cast<std::size_t>(tool));
  for (const KeyRow& row : trainer_options().rows) {
    if (!row.is_of(name) || !keys.contains(row.key)) continue;
    const Value* value = find(row.spellings());
    if (value != nullptr && (row.off.empty() || value->scalar != row.off)) claims.add(row.key, *value, row.basis);
    if (value == nullptr && !row.default_of(name).empty()) imply(row.key, row.spellings(), row.default_of(name));
  }
}

void TrainerJob::imply(KeyName key, const Spellings& names, const std::string& value) {
  claims.add(key, place_of(names), value, find(names) == nullptr ? Basis::by_default : Basis::written);
}

Value TrainerJob::place_of(const Spellings& names) {
  if (const Value* value = find(names)) return *value;
  return {.path = fmt::format("without {}", *names.begin()), .origin = place.origin};
}

bool mentions_trainer_command(std::string_view text) {
  return std::ranges::any_of(split_at(text, "\n"), [](const std::string& line) {
    return mentions_any(line.substr(0, line.find('#')),
                        {"llamafactory-cli train", "lmf train", "swift sft", "swift pt", "swift rlhf", "trl sft"});
  });
}

bool is_trainer(const ShellCommand& command) { return launch_of(command).has_value(); }

bool is_trainer(const Value& document) {
  if (has_any(document, {"architectures"})) return false;
  return has_any(document, option_list("trainer", "marks").known) ||
         (has_any(document, {"model"}) && has_any(document, {"dataset"}));
}

TrainerJob trainer_job(const ShellCommand& command, std::string_view script) {
  const Launch launch = launch_of(command).value();
  TrainerJob job{.tool = launch.tool, .place = {.origin = command.origin, .line = command.line}};
  add_words(job, std::span(command.words).subspan(launch.first_option));
  job.remarks.push_back(remarks_in(script, command.origin));
  job.program = Claims::with_text(job.place, launch.program);

  ShellCommand started = command;
  started.environment = environment_at(command, launch.first_option);
  add_variables(job, started);
  add_accelerate(job, std::span(command.words).first(launch.first_option));
  if (!launch.starts_ranks) {
    read_launcher(started, script, job.launch);
  } else if (job.tool == Tool::swift) {
    read_swift_launch(started, job.launch);
  } else {
    read_launch_variables(started, job.launch);
  }
  read_environment(started, job.launch);
  if (command.unread_source) account_for_source(*command.unread_source, owed_variable(launch, job.launch), job.launch);
  return job;
}

TrainerJob trainer_job(const Value& document, std::string_view text) {
  TrainerJob job{.place = {.origin = document.origin}};
  const auto has = [&](const Names& keys) { return has_any(document, keys); };
  if (has({"model", "train_type", "tuner_type"})) {
    job.tool = Tool::swift;
  } else if (has({"stage", "finetuning_type", "template", "cutoff_len", "dataset"})) {
    job.tool = Tool::llamafactory;
  } else if (has({"dataset_name", "datasets"}) && !boost::iends_with(document.origin, ".json")) {
    job.tool = Tool::trl;  // the Trainer's own scripts take only JSON
  }
  add_document(job, document, text);
  ShellCommand started{.origin = document.origin};
  add_variables(job, started);
  add_accelerate(job, {});
  if (job.tool == Tool::swift && started.environment.contains("NPROC_PER_NODE")) read_swift_launch(started, job.launch);
  read_environment(started, job.launch);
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

}  // namespace shardlab::frameworks
