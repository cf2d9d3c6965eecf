// The figures that the measurements depend on, each traced to the file that owns it.
#pragma once

#include "training/calibrate/config_file.h"
#include "training/calibrate/figure_kinds.h"

namespace shardlab::calibrate {

struct Figure {
  const FigureKind* kind = nullptr;
  /// A card's figure belongs to the file that states it, so cards that inherit it share it. A framework's belongs to
  /// its profile, and to one card there if the profile states it for that card.
  std::string source;
  std::string key;
  std::string owner;      ///< "a100-80g", "megatron" or "megatron@b200"
  std::vector<int> rows;  ///< the measurements that depend on it
  double before = 0;
  double start = 0;  ///< where the fit starts, and what the prior pulls it to
  double after = 0;
  bool held = false;
  bool determined = false;

  [[nodiscard]] std::string folder() const { return kind->owner == Owner::framework ? "frameworks" : "cards"; }
};

struct FigureSelection {
  Names fit;                  ///< each a figure's name, an owner, or "owner:name". Empty for all
  Names hold;                 ///< likewise
  bool from_neutral = false;  ///< start from what the files said before any fit
};

/// Ordered by owner. Refuses a word of `choice` that names none of them.
std::vector<Figure> find_figures(const std::vector<Measurement>& rows, const FigureSelection& choice);

}  // namespace shardlab::calibrate
