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
  Backend backend = Backend::trainer;
};

std::optional<Launch> launch_of(const ShellCommand& command) {
  const Names& words = command.words;
  for (std::size_t at = 0; at + 1 < words.size(); ++at) {
    const std::string name = fs::path(words[at]).filename().string();
    const std::string& verb = words[at + 1];
    if (is_one_of(name, {"llamafactory-cli", "lmf", "llamafactory.cli"}) && verb == "train") {
      return Launch{Tool::llamafactory, at + 2, verb, true};
    }
    if (is_one_of(name, {"llamafactory-cli", "lmf"}) && is_one_of(verb, {"sft", "dpo", "rm"}))
      return Launch{Tool::llamafactory, at + 2, verb == "rm" ? "reward" : verb, true, Backend::v1};
    if (name == "megatron" && is_one_of(verb, {"sft", "pt", "rlhf"}))
      return Launch{Tool::swift, at + 2, verb, true, Backend::megatron};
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
    return Launch{Tool::swift, start, stem, false,
                  boost::contains(program.string(), "_megatron/") ? Backend::megatron : Backend::trainer};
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
  refuse_unread_document(document, text);
  job.options_file = document.origin;
  job.documents.push_back({document.origin, ""});
  if (job.tool == Tool::llamafactory && is_v1_document(document)) job.backend = Backend::v1;
  for (Value entry : document.entries()) {
    if (job.backend != Backend::trainer) boost::to_lower(entry.key);
    job.put(entry);
  }
  job.remarks.push_back(remarks_in(text, document.origin));
}

void add_named_document(TrainerJob& job, const std::string& word) {
  Value named = Claims::with_text(job.place, word);
  named.path = "the job's file";
  if (is_unknown(word) && !boost::contains(unknown_name(word), "dirname")) ask_for(named);
  const fs::path file = locate_file(named);
  const std::string text = import::read_job_text(file);
  add_document(job, parse_document(text, file.string()), text);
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
    job.accelerate = read_job_document(*file).entries();
    job.accelerate_file = *file;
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
void read_swift_launch(const ShellCommand& command, Backend backend, Claims& claims) {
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
  if (backend == Backend::megatron || !visible || is_unknown(visible->scalar) ||
      (processes && is_unknown(processes->scalar)))
    return;
  constexpr int64_t kMostCards = 1 << 20;
  const int64_t each = visible->integer(0, kMostCards) / (processes ? processes->integer(1, kMostCards) : 1);
  if (each < 2 || variable_of(command, "SWIFT_SINGLE_DEVICE_MODE")) return;
  claims.leave_out(
      *visible, Difference::other_job,
      fmt::format("gives each process {} cards, over which a device_map spreads the model's layers", each));
}

/// LLaMA-Factory takes Megatron's settings only on that back end, which a variable switches on.
void settle_backend(TrainerJob& job, ShellCommand& started) {
  for (const char* name : {"USE_MCA", "USE_MEGATRON_BRIDGE"}) {
    const std::optional<Value> variable = variable_of(started, name);
    if (!variable || is_off(*variable) || job.tool != Tool::llamafactory) continue;
    Value option = *variable;
    option.key = boost::to_lower_copy(option.path);
    job.put(option);
    started.environment.erase(name);
  }
  if (job.tool == Tool::llamafactory && job.backend == Backend::trainer && has_megatron_settings(job))
    job.backend = Backend::megatron;
  if (job.backend == Backend::v1) translate_v1(job);
}

}  // namespace

TrainerJob::TrainerJob(Tool its_tool, const Value& its_place)
    : OptionJob{.table = &trainer_options(),
                .dialect = std::array{"llamafactory", "swift", "trl", "trainer"}.at(static_cast<std::size_t>(its_tool)),
                .place = its_place},
      tool(its_tool) {}

bool mentions_trainer_command(std::string_view text) {
  return std::ranges::any_of(split_at(text, "\n"), [](const std::string& line) {
    return mentions_any(line.substr(0, line.find('#')),
                        {"llamafactory-cli train", "lmf train", "swift sft", "swift pt", "swift rlhf", "trl sft",
                         "megatron sft", "megatron pt", "megatron rlhf", "llamafactory-cli sft"});
  });
}

bool is_trainer(const ShellCommand& command) { return launch_of(command).has_value(); }

bool is_trainer(const Value& document) {
  if (has_any(document, {"architectures"})) return false;
  return has_any(document, option_list("trainer", "marks").known) || is_v1_document(document) ||
         (has_any(document, {"model"}) && has_any(document, {"dataset"}));
}

TrainerJob trainer_job(const ShellCommand& command, std::string_view script) {
  const Launch launch = launch_of(command).value();
  TrainerJob job(launch.tool, {.origin = command.origin, .line = command.line});
  job.backend = launch.backend;
  job.starts_ranks = launch.starts_ranks;
  add_words(job, std::span(command.words).subspan(launch.first_option));
  job.remarks.push_back(remarks_in(script, command.origin));
  job.program = Claims::with_text(job.place, launch.program);

  ShellCommand started = command;
  started.environment = environment_at(command, launch.first_option);
  add_variables(job, started);
  settle_backend(job, started);
  add_accelerate(job, std::span(command.words).first(launch.first_option));
  if (!launch.starts_ranks) {
    read_launcher(started, script, job.launch);
  } else if (job.tool == Tool::swift) {
    read_swift_launch(started, job.backend, job.launch);
  } else {
    read_launch_variables(started, job.launch);
  }
  read_environment(started, job.launch);
  if (command.unread_source) account_for_source(*command.unread_source, owed_variable(launch, job.launch), job.launch);
  return job;
}

TrainerJob trainer_job(const Value& document, std::string_view text) {
  const auto has = [&](const Names& keys) { return has_any(document, keys); };
  Tool tool = Tool::trainer;
  if (has({"model", "train_type", "tuner_type"})) {
    tool = is_v1_document(document) ? Tool::llamafactory : Tool::swift;
  } else if (has({"stage", "finetuning_type", "template", "cutoff_len", "dataset"})) {
    tool = Tool::llamafactory;
  } else if (has({"dataset_name", "datasets"}) && !boost::iends_with(document.origin, ".json")) {
    tool = Tool::trl;  // the Trainer's own scripts take only JSON
  }
  TrainerJob job(tool, {.origin = document.origin});
  if (tool == Tool::swift && has({"micro_batch_size", "global_batch_size", "tensor_model_parallel_size"}))
    job.backend = Backend::megatron;
  add_document(job, document, text);
  ShellCommand started{.origin = document.origin};
  add_variables(job, started);
  settle_backend(job, started);
  add_accelerate(job, {});
  if (job.tool == Tool::swift && started.environment.contains("NPROC_PER_NODE"))
    read_swift_launch(started, job.backend, job.launch);
  read_environment(started, job.launch);
  return job;
}

void adopt_commented_launch(TrainerJob& job, std::string_view text) {
  if (job.tool != Tool::llamafactory || job.place.line > 0 || job.backend != Backend::trainer ||
      job.find({"deepspeed", "fsdp"}) != nullptr)
    return;
  std::string comments;
  for (const std::string& line : split_at(text, "\n")) comments += line.starts_with('#') ? line : "";
  const Names words = words_in(comments, " \t#\\=");
  const auto option = std::ranges::find(words, "--config_file");
  const auto names_this_file = [&](const std::string& word) {
    return fs::path(word).filename() == fs::path(job.place.origin).filename();
  };
  if (words.end() - option < 2 || std::ranges::count(words, "accelerate") == 0 ||
      std::ranges::none_of(words, names_this_file)) {
    if (!boost::icontains(fs::path(job.place.origin).stem().string(), "fsdp")) return;
    return job.claims.leave_out(
        {.path = "FSDP", .origin = job.place.origin}, Difference::less_memory,
        "is in the file's name, but only accelerate's config turns it on, which must be passed after the file");
  }
  Value named = Claims::with_text(job.place, option[1]);
  named.path = "the --config_file in its comment";
  add_accelerate_file(job, named);
  if (job.accelerate_file.empty()) return;
  // Many jobs share such a config, so its count of processes says nothing of this one.
  std::erase_if(job.accelerate, [](const Value& setting) { return setting.key == "num_processes"; });
  job.claims.notes.push_back(
      fmt::format("{} is taken to be sharded by {}, as its comment says, on the cards that --cards gives; another "
                  "config may be passed after it",
                  printable(job.place.origin), named.shown()));
}

}  // namespace shardlab::frameworks
