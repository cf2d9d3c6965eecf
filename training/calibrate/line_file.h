#pragma once

#include "io/document.h"

namespace shardlab::calibrate {

/// A file of measurements, cut into lines.
struct LineFile {
  std::filesystem::path path;
  Names lines;  ///< without terminal colours

  /// "train.log:12", for the line with that index.
  [[nodiscard]] std::string place(std::size_t index) const { return value(index, "", "").place(); }
  /// Text from that line, as a value whose refusals name the place.
  [[nodiscard]] Value value(std::size_t index, const std::string& name, const std::string& text) const;
};

LineFile read_lines(const std::filesystem::path& path);

/// Cuts at each of the separators, and keeps empty parts.
Names split(const std::string& text, const char* separators);
Names words_of(const std::string& text);

}  // namespace shardlab::calibrate
