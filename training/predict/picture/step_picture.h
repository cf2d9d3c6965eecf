// One healthy step in the steady state, as plain data for a report or a trace. One card stands for each pipeline stage.
// Its size is bounded whatever the job's: long runs of passes are folded, and curves have a fixed number of bins.
#pragma once

#include "scenario/scenario.h"
#include "training/predict/picture/link_loads.h"
#include "training/predict/picture/memory_curve.h"

namespace shardlab {

enum class Activity : std::uint8_t {
  forward,
  recompute,
  backward,
  weight_gradient,
  update,
  exposed_comm,
  bubble,
  host,
  transfer,
  folded
};

std::string_view name_of(Activity activity);

struct Slice {
  double start_s = 0;
  double end_s = 0;
  Activity activity = Activity::forward;
  std::string name;
  std::string place;  ///< such as "layer forward (layer 3)"
};

/// Its slices are in order, and do not overlap.
struct Track {
  std::string name;
  std::vector<Slice> slices;
};

struct Window {
  double start_s = 0;
  double end_s = 0;
};

struct StagePicture {
  int first_card = 0;
  StepParts parts;
  Track passes;                ///< whole actions, and the waits between them
  std::vector<Track> streams;  ///< ops of the detailed passes; the compute stream is first
  Window first_pass;
  Window last_pass;  ///< the last backward pass, and what follows until the update
  Window update;
  MemoryCurve memory;
  std::vector<PerLinkClass<double>> link_load;  ///< in equal bins, of the busiest link of each class
};

/// A pipeline's message.
struct Delivery {
  int from_stage = 0;
  int to_stage = 0;
  bool carries_gradients = false;
  int micro_batch = 0;
  Window crossing;
  double used_s = 0;  ///< when the pass that needs it starts
};

enum class Detail : std::uint8_t { every_pass, first_and_last, update_only };

struct StepPicture {
  double step_s = 0;
  int cards_per_stage = 1;
  int busiest_stage = 0;
  int fullest_stage = 0;
  Detail detail = Detail::every_pass;
  std::vector<StagePicture> stages;
  std::vector<Delivery> deliveries;   ///< between passes that are not folded
  std::vector<MemoryHolder> holders;  ///< the largest at the fullest stage's peak
  NodeLoads node;                     ///< that holds the busiest stage's first card
};

StepPicture picture_step(const Scenario& scenario, const Program& program);

}  // namespace shardlab
