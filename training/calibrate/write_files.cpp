#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <fstream>

#include "core/errors.h"
#include "core/files_read.h"
#include "core/lists.h"
#include "io/text_file.h"
#include "training/calibrate/calibrate.h"

namespace shardlab::calibrate {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kHeader = "# Fitted by shardlab calibrate.";

fs::path partial_of(const fs::path& path) { return path.string() + ".partial"; }

/// The files were fitted together, so all are written in full before any is renamed into place.
Names write_all(const std::map<fs::path, std::string>& texts) {
  Names paths;
  std::error_code error;
  try {
    for (const auto& [path, text] : texts) {
      fs::create_directories(path.parent_path(), error);
      if (was_read(partial_of(path))) {
        refuse("{}: is one of the inputs, and is needed as a draft; rename it", printable(partial_of(path).string()));
      }
      // A stale temporary file may be a link, which must not be written through.
      if (!fs::is_directory(partial_of(path), error)) fs::remove(partial_of(path), error);
      std::ofstream stream(partial_of(path), std::ios::binary);
      if (!stream)
        refuse("{}: cannot be written: {}", printable(path.string()), std::generic_category().message(errno));
      paths.push_back(path);
      if (fs::exists(path, error)) fs::permissions(partial_of(path), fs::status(path).permissions(), error);
      if (!(stream << text).flush()) throw std::system_error(errno, std::generic_category(), path.string());
    }
    for (const std::string& path : paths) fs::rename(partial_of(path), path);
  } catch (...) {
    for (const std::string& path : paths) fs::remove(partial_of(path), error);
    throw;
  }
  return paths;
}

/// A list replaces its base's whole, so it is copied from the file that states it.
void set_figure(const YAML::Node& document, const Figure& figure) {
  const YAML::Node owner = YAML::Load(with_bases(figure.folder(), figure.source).front().text);
  YAML::Node node = document;
  for (const std::string& part : split(figure.key, ".")) {
    if (node.is(document) && !document[part] && owner[part] && owner[part].IsSequence()) node[part] = owner[part];
    node.reset(node.IsSequence() ? node[std::stoul(part)] : node[part]);
  }
  node = figure.kind->format(figure.after);
}

/// A profile's own `time` wins over its base's figures for single cards, so those are stated again.
void keep_card_figures(YAML::Node document, const std::vector<ConfigFile>& bases) {
  for (const auto& figure : YAML::Node(document["time"])) {
    const std::string& name = figure.first.Scalar();
    for (const ConfigFile& base : bases) {
      const Value stated = base.document();
      const Value* cards = stated.find("cards");
      for (const Value& card : cards == nullptr ? std::vector<Value>() : cards->entries()) {
        if (!base.find(fmt::format("cards.{}.time.{}", card.key, name))) continue;
        YAML::Node kept = document["cards"][card.key]["time"][name];
        if (!kept) kept = card.at("time").at(name).scalar;
      }
      if (base.find("time." + name)) break;
    }
  }
}

void require_replaceable(const fs::path& path, const std::vector<ConfigFile>& bases) {
  std::error_code error;
  if (!fs::exists(path, error)) return;
  const auto is_it = [&](const ConfigFile& base) { return !base.is_preset() && fs::equivalent(base.source, path); };
  if (std::ranges::any_of(bases, is_it)) {
    refuse("{}: the fit starts from this file, so it cannot be replaced; give --out another folder",
           printable(path.string()));
  }
  if (was_read(path)) {
    refuse("{}: is one of the inputs, which would be lost; give --out another folder", printable(path.string()));
  }
  if (!read_text(path).starts_with(kHeader)) {
    refuse("{}: exists and was not written by calibrate; move it, or give --out another folder",
           printable(path.string()));
  }
}

/// Whether a file that says nothing of this figure would inherit another's fitted value.
bool would_inherit_fit(const Figure& figure, const std::vector<Figure>& figures) {
  const std::vector<ConfigFile> files = with_bases(figure.folder(), figure.source);
  return std::ranges::any_of(figures, [&](const Figure& other) {
    return other.determined && other.key == figure.key &&
           std::ranges::count(files, other.source, &ConfigFile::source) > 0;
  });
}

}  // namespace

Names write_derived_files(const Calibration& calibration, const fs::path& directory) {
  std::map<std::pair<std::string, std::string>, YAML::Node> documents;
  for (const Figure& figure : calibration.figures) {
    if (!figure.determined && figure.after == figure.before) continue;
    for (const int index : figure.rows) {
      const Measurement& row = calibration.measurements.rows[index];
      const std::string& source = figure.kind->owner == Owner::framework ? row.profile_source : row.card_source;
      YAML::Node& document = documents[{figure.folder(), source}];
      document["from"] = source;
      set_figure(document, figure);
    }
  }
  std::map<fs::path, std::string> texts;
  for (const auto& [owner, document] : documents) {
    const std::vector<ConfigFile> bases = with_bases(owner.first, owner.second);
    const fs::path path = directory / (bases.front().name() + ".yaml");
    require_replaceable(path, bases);
    if (owner.first == "frameworks") keep_card_figures(document, bases);
    if (!texts.emplace(path, fmt::format("{}\n{}\n", kHeader, YAML::Dump(document))).second) {
      refuse("two of the cards and profiles are named {}; rename one", printable(bases.front().name()));
    }
  }
  return write_all(texts);
}

Names update_presets(const Calibration& calibration, const fs::path& directory) {
  const auto path_of = [&](const ConfigFile& shipped) {
    fs::path path = directory / shipped.folder / (shipped.source + ".yaml");
    if (read_text(path) != shipped.text) {
      refuse("{}: differs from the copy in this binary, which made the predictions; build again, then update",
             printable(path.string()));
    }
    return path;
  };
  const ConfigFile shipped_starts = starting_values();
  YAML::Node starts = YAML::Load(shipped_starts.text);
  std::map<fs::path, std::string> texts;
  for (const Figure& figure : calibration.figures) {
    if (figure.held) continue;
    ConfigFile file = with_bases(figure.folder(), figure.source).front();
    if (!file.is_preset()) refuse("--update rewrites presets, and {} is not one; use --out", printable(figure.source));
    const fs::path path = path_of(file);
    const std::optional<Value> recorded = starting_value(file, figure.key);
    const bool blocks_inheritance = !file.find(figure.key) && would_inherit_fit(figure, calibration.figures);
    if (!figure.determined && figure.after == figure.before && !blocks_inheritance) continue;
    const std::string start = recorded ? recorded->scalar : figure.kind->format(figure.start);
    const std::string preset = file.folder + "/" + file.source;
    if (figure.determined) {
      starts[preset][figure.key] = start;
    } else {
      starts[preset].remove(figure.key);
    }
    if (texts.contains(path)) file.text = texts[path];
    file.set(figure.key, figure.determined ? figure.kind->format(figure.after) : start);
    texts[path] = file.text;
  }
  // The emitter drops comments, so the file's heading is carried over.
  const std::string heading = shipped_starts.text.substr(0, shipped_starts.text.find("\n\n"));
  const std::string text = fmt::format("{}\n\n{}\n", heading, YAML::Dump(starts));
  if (text != shipped_starts.text) texts[path_of(shipped_starts)] = text;
  return write_all(texts);
}

}  // namespace shardlab::calibrate
