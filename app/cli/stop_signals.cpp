#include "app/cli/stop_signals.h"

#include <atomic>
#include <csignal>

namespace shardlab::cli {
namespace {

std::atomic<bool>& asked() {
  static constinit std::atomic<bool> flag = false;
  return flag;
}

void ask_to_stop(int /*signal*/) {
  asked() = true;
  std::signal(SIGINT, SIG_DFL);
  std::signal(SIGTERM, SIG_DFL);
}

}  // namespace

void catch_stop_signals() {
  // mpirun passes SIGUSR1 on and waits, whereas it follows the other two with a SIGKILL.
  for (const int signal : {SIGINT, SIGTERM, SIGUSR1}) std::signal(signal, ask_to_stop);
}

bool stop_was_asked() { return asked(); }

}  // namespace shardlab::cli
