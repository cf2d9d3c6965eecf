// The numbers that a lesson can set side by side.
#pragma once

#include "training/lessons/teach.h"

namespace shardlab {

enum class FigureUnit : std::uint8_t { count, number, share, seconds, bytes };

struct FigureRow {
  std::string name;
  std::string label;
  FigureUnit unit = FigureUnit::number;
  bool is_emulated = true;     ///< or else of what was really trained
  std::vector<double> values;  ///< by job; NaN where one has none
};

/// Those that the lesson names.
std::vector<FigureRow> figures_of(const Taught& taught);

}  // namespace shardlab
