#include "training/predict/timeline.h"

#include "training/predict/card_clock.h"

namespace shardlab {

StepTime time_step(const Program& program, const Links& links, StepOutcome outcome) {
  OpCosts costs(program, links);
  CardClock clock(program, costs);
  for (const Action& action : program.stages.front().step) {
    if (outcome.admits(action.guard)) clock.run(action.routine);
  }
  return {total_seconds(clock.parts()), clock.parts()};
}

}  // namespace shardlab
