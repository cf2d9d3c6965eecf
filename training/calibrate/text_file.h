#pragma once

#include "io/document.h"

namespace shardlab::calibrate {

struct TextFile {
  std::filesystem::path path;
  Names lines;  ///< with no byte-order mark, carriage returns or terminal colours

  /// "train.log:12", for the line with that index.
  [[nodiscard]] std::string place(std::size_t index) const;
  /// Text from that line, as a value whose refusals name the place.
  [[nodiscard]] Value value(std::size_t index, const std::string& name, const std::string& text) const;
};

/// Refuses a file that is missing, too large or not text.
TextFile read_lines(const std::filesystem::path& path);

/// At each of the separators. Empty parts are kept.
Names split(const std::string& text, const char* separators);
Names words_of(const std::string& text);

}  // namespace shardlab::calibrate
