#include "training/checkpoint/together.h"

#include "core/errors.h"
#include "io/document.h"
#include "training/checkpoint/manifest.h"

namespace shardlab::checkpoint {
namespace {

// The first byte of what a process shares.
constexpr char kAnswer = 'a';
constexpr char kDamaged = 'd';
constexpr char kRefused = 'r';
constexpr char kHostFault = 'h';

std::string attempt(const std::string& context, const std::function<std::string()>& work) {
  try {
    return kAnswer + work();
  } catch (const Damaged& error) {
    return kDamaged + std::string(error.what());
  } catch (const InputError& error) {
    return kRefused + std::string(error.what());
  } catch (const std::filesystem::filesystem_error& error) {
    return fmt::format("{}{}: {}: {}", kHostFault, context, printable(error.path1().filename().string()),
                       error.code().message());
  }
}

}  // namespace

std::vector<std::string> together(Processes& processes, const std::string& context,
                                  const std::function<std::string()>& work) {
  std::vector<std::string> answers = processes.share(attempt(context, work));
  for (std::string& answer : answers) {
    const char outcome = answer.front();
    answer.erase(0, 1);
    if (outcome == kDamaged) throw Damaged(answer);
    if (outcome == kRefused) throw InputError(answer);
    if (outcome == kHostFault) throw std::runtime_error(answer);
  }
  return answers;
}

}  // namespace shardlab::checkpoint
