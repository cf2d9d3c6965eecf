// What passes between Python and the C++ API.
#pragma once

#include <nanobind/nanobind.h>

#include <deque>
#include <functional>
#include <optional>

#include "app/report/text/text.h"
#include "shardlab/text_source.h"

namespace shardlab::python {

namespace nb = nanobind;

/// A job's sources and overrides, as the C++ API takes them.
struct Inputs {
  Names sources;
  Names overrides;
  std::map<std::string, std::string> texts;  ///< of the sources that are no files, by name

  /// The result must outlast the call, on its thread.
  [[nodiscard]] std::deque<TextSource> open_texts() const {
    std::deque<TextSource> opened;
    for (const auto& [name, text] : texts) opened.emplace_back(name, text);
    return opened;
  }
};

/// A result in each of the forms that the command gives it. Each is made only if it is asked for.
struct Answer {
  std::string json;
  std::function<std::string(report::Verbosity)> text;
  std::function<std::string()> page;  ///< null if there is none
  std::function<std::string()> csv;   ///< likewise
};

}  // namespace shardlab::python
