#include "training/checkpoint/failure_record.h"

#include <fmt/core.h>

#include "training/checkpoint/stored_file.h"

namespace shardlab::checkpoint {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr const char* kFailureFile = "last-failure.jsonl";

std::string with_checksum(std::string_view line) {
  return fmt::format("{}\n{}\n", line, json{{"crc32", checksum_of(line).crc32}}.dump());
}

}  // namespace

void write_failure_record(const RunFolder& folder, const json& run, const json& faults) {
  const std::string line = json{{"run", run}, {"faults", faults}}.dump();
  const fs::path draft = folder.begin_draft();
  write_durably(draft / kFailureFile, with_checksum(line));
  fs::rename(draft / kFailureFile, folder.dir() / kFailureFile);
  sync_folder(folder.dir());
  fs::remove(draft);
}

json read_failure_record(const RunFolder& folder, const json& run) {
  if (!fs::exists(folder.dir() / kFailureFile)) return {};
  const std::string text = read_stored_text(folder.dir() / kFailureFile);
  const std::string line = text.substr(0, text.find('\n'));
  json record = json::parse(line, nullptr, false);
  if (!record.is_object() || text != with_checksum(line)) {
    throw Damaged(fmt::format("{} does not match its checksum", kFailureFile));
  }
  return record["run"] == run ? std::move(record["faults"]) : json();
}

void remove_failure_record(const RunFolder& folder) { fs::remove(folder.dir() / kFailureFile); }

}  // namespace shardlab::checkpoint
