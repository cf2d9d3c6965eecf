#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>

#include "app/cli/support/console.h"

namespace shardlab::cli {
namespace {

std::atomic<bool> under_mpirun = false;
std::atomic<bool> stop_asked = false;
std::atomic<bool> quitting = false;

void ask_to_stop(int signal) {
  stop_asked = true;
  std::signal(SIGINT, SIG_DFL);
  std::signal(SIGTERM, SIG_DFL);
  if (signal != SIGTERM || !under_mpirun) return;
  quitting = true;
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
    ::fcntl(stream, F_SETFL, ::fcntl(stream, F_GETFL) | O_NONBLOCK);
}

}  // namespace

void catch_stop_signals() {
  under_mpirun = std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr;
  // mpirun passes SIGUSR1 on and waits, whereas it follows the other two with a SIGKILL.
  for (const int signal : {SIGINT, SIGTERM, SIGUSR1}) std::signal(signal, ask_to_stop);
}

bool stop_was_asked() { return stop_asked; }

bool mpirun_is_quitting() { return quitting; }

}  // namespace shardlab::cli
