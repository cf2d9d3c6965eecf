#include <malloc.h>

#include <algorithm>
#include <csignal>
#include <new>

#include "app/cli/support/arguments.h"
#include "app/cli/support/console.h"
#include "app/cli/support/piped_job.h"
#include "app/report/json/json.h"
#include "core/errors.h"
#include "core/units.h"

namespace shardlab::cli {

const std::vector<Command>& all_commands() {
  static const std::vector<Command> all = {
      run_command(),        drill_command(),   estimate_command(), plan_command(),   diagnose_command(),
      compare_command(),    decode_command(),  import_command(),   export_command(), calibrate_command(),
      collective_command(), kernel_command(),  smi_command(),      lesson_command(), program_command(),
      list_command(),       generate_command()};
  return all;
}

namespace {

constexpr int kInternalError = static_cast<int>(ExitStatus::internal_error);

const Command* find_command(const std::string& name) {
  const auto found = std::ranges::find(all_commands(), name, &Command::name);
  return found == all_commands().end() ? nullptr : &*found;
}

const Command& require_command(const std::string& name) {
  if (const Command* command = find_command(name)) return *command;
  if (name == "lengths") {
    refuse(
        "`lengths` runs a tokenizer in Python, so it needs the command that pip installs; see docs/tasks/lengths.md");
  }
  const Names names = mapped(all_commands(), &Command::name);
  if (name.starts_with('-')) {
    refuse("{} is not a command: {}start with {}, and put options after it", printable(name),
           did_you_mean(name, {"--help", "--version"}), one_of(names));
  }
  refuse("'{}' is not a command: {}choose {}", printable(name), did_you_mean(name, names), one_of(names));
}

/// Each step frees and allocates the same tensors and messages, and a search the same lists. By default glibc returns
/// them to the kernel, and faulting the pages in again takes longer than using them.
void recycle_freed_memory() {
  mallopt(M_MMAP_THRESHOLD, 32 * kMiB);  // the most that it accepts
  mallopt(M_TRIM_THRESHOLD, 512 * kMiB);
}

ExitStatus dispatch(const Names& words, Processes& processes) {
  const auto answer = [&](const std::string& text) {
    if (processes.rank() == 0) print(text);
    return ExitStatus::answered;
  };
  if (words.empty()) refuse("no command was given; try `shardlab run llama2-7b-zero3`, or see `shardlab --help`");
  if (words[0] == "--version") return answer(version_line());
  if (words[0] == "--help" || words[0] == "-h" || words[0] == "help") {
    return answer(words.size() == 1 ? overview_help() : command_help(require_command(words[1])));
  }
  const Command& command = require_command(words[0]);
  Arguments arguments = parse_arguments(command, {words.begin() + 1, words.end()});
  if (arguments.has("help")) return answer(command_help(command));
  const bool takes_jobs = command.keys == Keys::all && !command.reads_logs;
  const std::unique_ptr<TextSource> piped = takes_jobs ? read_piped_job(arguments.operands, processes) : nullptr;
  recycle_freed_memory();
  return command.execute(arguments, processes);
}

void report_failure(const Names& words, const std::string& message, const InputPlace& place = {}) {
  log_error(message);
  // --json is looked for in the raw words, since the error may be that they do not parse.
  if (std::ranges::count(words, "--json") > 0 && !has_printed()) print(report::error_json(message, place));
}

int exit_status_of(const Names& words) {
  const Command* command = words.empty() ? nullptr : find_command(words[0]);
  const bool spans_processes = command != nullptr && command->spans_processes;
  if (!spans_processes && launched_rank().value_or(0) != 0) return 0;
  std::unique_ptr<Processes> processes;
  try {
    processes = spans_processes ? launched_processes() : single_process();
  } catch (const std::runtime_error& error) {
    // Every rank says so, since the launcher may kill rank 0 before it can, or its host alone may have MPI.
    launched_rank().value_or(0) == 0 ? report_failure(words, error.what()) : log_error(error.what());
    return kInternalError;
  }
  ExitStatus status = ExitStatus::answered;
  std::optional<Failure> failure;
  InputPlace place;
  try {
    status = dispatch(words, *processes);
  } catch (const StoppedByPeer&) {
    // It only echoes another process's failure, which conclude() gives.
  } catch (const InputError& error) {
    place = place_of(error);
    failure = {static_cast<int>(ExitStatus::bad_input), error.what()};
  } catch (const std::bad_alloc&) {
    failure = {kInternalError, "the host itself, not an emulated card, ran out of memory"};
  } catch (const std::exception& error) {
    failure = {kInternalError, error.what()};
  }
  failure = processes->conclude(failure);
  if (!failure) return static_cast<int>(status);
  // Before MPI ends, since mpirun kills the other ranks once one has exited with an error.
  if (processes->rank() == 0) report_failure(words, failure->message, place);
  return failure->exit_status;
}

}  // namespace
}  // namespace shardlab::cli

int main(int argc, char** argv) {
  using namespace shardlab::cli;
  std::signal(SIGXFSZ, SIG_IGN);  // a limit on file size is then an error like a full disk
  try {
    return exit_status_of({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    log_error(error.what());
    return kInternalError;
  }
}
