#include "app/cli/output_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <boost/algorithm/string/predicate.hpp>

#include "app/cli/arguments.h"
#include "core/errors.h"
#include "scenario/settings.h"
#include "training/resilience/checkpoint/durable_file.h"

namespace shardlab::cli {

namespace fs = std::filesystem;

Names inputs_of(const Arguments& arguments, const Scenario& scenario) {
  Names inputs = sources_of(arguments);
  for (const WrittenKey& key : scenario.written) {
    if (key.json.starts_with("\"/")) inputs.push_back(parse_document(key.json, key.key).scalar);
  }
  // A scenario spells out the shape that a config gave it, and forgets the file.
  Settings model;
  for (const std::string& setting : arguments.overrides) {
    if (boost::istarts_with(setting, "model")) model.add_override(setting);
  }
  if (const Setting* from = model.find("model.from")) inputs.push_back(from->file().string());
  return inputs;
}

std::optional<OutputFile> OutputFile::of(const Arguments& arguments, const std::string& option, const Names& inputs) {
  const std::optional<Value> given = cli::option(arguments, option);
  if (!given) return std::nullopt;
  if (given->scalar.empty() || given->scalar.starts_with('-')) given->reject("expected a file's name");
  std::error_code error;
  const auto resolved = [&](const std::string& name) { return fs::weakly_canonical(fs::absolute(name, error), error); };
  const bool is_device = fs::is_other(given->scalar, error);
  const fs::path path = is_device ? fs::path(given->scalar) : resolved(given->scalar);
  if (!is_device && error) given->reject(error.message());
  if (fs::is_directory(path) || !path.has_filename()) given->reject("it is a folder; name a file");
  if (!fs::is_directory(path.parent_path())) given->reject("its folder does not exist");
  const auto is_writable = [](const fs::path& place) { return ::access(place.c_str(), W_OK) == 0; };
  if ((!is_device && !is_writable(path.parent_path())) || (fs::exists(path) && !is_writable(path))) {
    given->reject("it cannot be written: " + std::generic_category().message(errno));
  }
  for (const std::string& input : inputs) {
    if (resolved(input) == path || resolved(input) / "config.json" == path)
      given->reject("it is one of the inputs, which would be lost");
  }
  for (const char* other : {"report", "trace", "metrics"}) {
    const std::optional<Value> named = other == option ? std::nullopt : cli::option(arguments, other);
    if (named && !is_device && resolved(named->scalar) == path)
      given->reject(fmt::format("--{} names the same file", other));
  }
  return OutputFile(path);
}

void OutputFile::replace(std::string_view text) const {
  if (fs::is_other(path_)) return checkpoint::Descriptor(path_, O_WRONLY).write(text);
  const fs::path draft = checkpoint::unique_path(path_.parent_path(), ".shardlab-");
  try {
    checkpoint::write_durably(draft, text);
    fs::rename(draft, path_);
  } catch (const std::system_error& error) {
    std::error_code already_gone;
    fs::remove(draft, already_gone);
    throw std::system_error(error.code(), "cannot write " + printable(path_.string()));
  }
}

}  // namespace shardlab::cli
