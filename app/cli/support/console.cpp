#include "app/cli/support/console.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "collectives/transport/processes.h"

namespace shardlab::cli {
namespace {

bool parent_has_terminal(int descriptor) {
  std::error_code unreadable;
  const std::string device =
      std::filesystem::read_symlink(fmt::format("/proc/{}/fd/{}", getppid(), descriptor), unreadable);
  return device.starts_with("/dev/pts/") || device.starts_with("/dev/tty");
}

bool wrote_to_stdout = false;

}  // namespace

bool has_printed() { return wrote_to_stdout; }

void print(std::string_view text, std::FILE* stream) {
  if (stream == stdout) wrote_to_stdout = true;
  if (std::fwrite(text.data(), 1, text.size(), stream) != text.size() || std::fflush(stream) != 0) {
    // mpirun has stopped reading and kills the ranks in a second, which the checkpoint needs.
    if (errno == EAGAIN && mpirun_is_quitting()) return std::clearerr(stream);
    throw std::system_error(errno, std::generic_category(),
                            stream == stdout ? "cannot write to standard output" : "cannot write to standard error");
  }
}

void print_warnings(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) print("shardlab: warning: " + warning + "\n", stderr);
}

void log_error(std::string_view message) {
  spdlog::logger logger("shardlab", std::make_shared<spdlog::sinks::stderr_color_sink_st>());
  logger.set_pattern("%n: %^%l%$: %v");
  logger.error(message);
}

bool is_terminal(std::FILE* stream) {
  if (!launched_rank()) return isatty(fileno(stream)) != 0;
  // mpirun gives a rank a pseudo-terminal as standard output and a pipe as standard error, wherever its own lead. So
  // look at the parent's, and at both, since a wrapper script in between has that same pair.
  return parent_has_terminal(fileno(stream)) && parent_has_terminal(STDERR_FILENO);
}

}  // namespace shardlab::cli
