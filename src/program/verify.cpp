#include "program/verify.h"

#include <algorithm>
#include <map>

#include "core/errors.h"
#include "program/print.h"
#include "program/tensor_table.h"

namespace shardlab {
namespace {

void require(bool holds, const Program& program, const Op& op, std::string_view fault) {
  if (!holds) fail("{}, in\n{}", fault, print(program, std::span(&op, 1)));
}

class OpChecker {
 public:
  OpChecker(const Program& program, const Op& op) : program_(program), op_(op) {}

  void check() {
    expect(!op_.module.empty(), "an op has no module");
    expect(op_.attributes.index() == info_of(op_.kind).attributes, "an op has the attributes of another kind");
    const Signature signature = signature_of(op_.kind);
    check_operands(signature[0], op_.inputs);
    check_operands(signature[1], op_.outputs);
    check_operands(signature[2], op_.updates);
    if (op_.kind == OpKind::linear) check_linear();
    if (is_collective(op_.kind) && op_.updates.empty() && op_.counts == kNoTensor) check_collective();
  }

 private:
  using Shape = std::pair<int64_t, int64_t>;

  void expect(bool holds, std::string_view fault) const { require(holds, program_, op_, fault); }

  [[nodiscard]] Shape shape(TensorId id) const {
    const Tensor& tensor = program_.tensors.at(id);
    return {tensor.rows.value(program_.typical), tensor.cols.value(program_.typical)};
  }

  void check_operands(const std::vector<Operand>& wanted, const TensorIds& given) {
    const auto group = static_cast<std::size_t>(std::ranges::count_if(wanted, &Operand::repeats));
    const std::size_t single = wanted.size() - group;
    expect(given.size() <= single || (group > 0 && (given.size() - single) % group == 0), "an op has spare operands");
    for (std::size_t i = 0; i < std::max(single, given.size()); ++i) {
      const Operand& operand = wanted[i < single ? i : single + (i - single) % std::max<std::size_t>(group, 1)];
      if (i >= given.size() || given[i] == kNoTensor) {
        expect(operand.is_optional, fmt::format("an op lacks its operand {}", operand.name));
      } else if (!operand.shape_tag.empty()) {
        expect(tagged_.try_emplace(operand.shape_tag, shape(given[i])).first->second == shape(given[i]),
               fmt::format("the operand {} has the wrong shape", operand.name));
      }
    }
  }

  void check_linear() const {
    const auto [tokens, width] = shape(op_.inputs[0]);
    for (std::size_t i = 0; i < op_.inputs.size() / 2; ++i) {
      const auto [weight_rows, weight_cols] = shape(op_.inputs[1 + 2 * i]);
      const auto [rows, cols] = shape(op_.outputs.at(i));
      const bool stacks_experts = op_.counts != kNoTensor && weight_rows % cols == 0;
      expect(weight_cols == width && rows == tokens && (cols == weight_rows || stacks_experts),
             "the shapes of a GEMM do not agree");
    }
  }

  void check_collective() const {
    const int ranks = program_.mesh.size(op_.group);
    const auto elements = [&](TensorId id) { return program_.tensors[id].elements(program_.typical); };
    expect(elements(op_.inputs.at(0)) * (op_.kind == OpKind::all_gather ? ranks : 1) ==
               elements(op_.outputs.at(0)) * (op_.kind == OpKind::reduce_scatter ? ranks : 1),
           "a collective's output does not hold what its group sends");
  }

  const Program& program_;
  const Op& op_;
  std::map<std::string_view, Shape> tagged_;
};

/// Calls visit(op, site) for the ops of a stage's set-up and of its first two applied steps, in order.
template <typename Visit>
void walk_stage(const Program& program, const Stage& stage, Visit visit) {
  for (const int step : {0, 1, 2}) {
    for (const Action& action : step == 0 ? stage.setup : stage.step) {
      if (!StepOutcome{.first_applied = step == 1}.admits(action.guard)) continue;
      for (const Call& call : program.routines[action.routine]) {
        for (const Op& op : program.blocks[call.block].ops) visit(op, Site{call.layer, action.micro_batch_of(call)});
      }
    }
  }
}

void verify_lifetimes(const Program& program, const Stage& stage) {
  TensorTable<char> is_live(program, stage);
  walk_stage(program, stage, [&](const Op& op, Site site) {
    const auto turn = [&](TensorId id, char from, char to, std::string_view fault) {
      char& slot = is_live.at(program.root_of(id), site);
      if (slot != from) require(false, program, op, fmt::format("{} {}", program.tensors[id].name, fault));
      slot = to;
    };
    for_each_use(op, [&](TensorId id) { turn(id, 1, 1, "is used while it is not allocated"); });
    if (op.reuses_input) turn(op.inputs[0], 1, 0, "is overwritten while it is not allocated");
    for (const TensorId id : op.outputs) turn(id, op.piece.index == 0 ? 0 : 1, 1, "is allocated twice");
    for (const TensorId id : op.frees) turn(id, 1, 0, "is freed while it is not allocated");
  });
}

/// The cards of one stage run the same ops, so only what crosses stages can fail to match.
void verify_matching(const Program& program) {
  const int stages = static_cast<int>(program.stages.size());
  using Calls = std::vector<std::pair<int, int64_t>>;  // the micro-batch and the bytes of each
  std::map<std::tuple<int, int, bool>, std::array<Calls, 2>> sent_and_received;
  std::map<Group, std::map<int, Calls>> collectives;
  for (int stage = 0; stage < stages; ++stage) {
    walk_stage(program, program.stages[stage], [&](const Op& op, Site site) {
      const auto call = [&](TensorId id) {
        return std::pair(site.micro_batch, program.tensors[id].bytes(program.typical));
      };
      if (op.kind == OpKind::send) {
        sent_and_received[{stage, peer_stage(op, stage), op.inverse}][0].push_back(call(op.inputs[0]));
      } else if (op.kind == OpKind::receive) {
        sent_and_received[{peer_stage(op, stage), stage, op.inverse}][1].push_back(call(op.outputs[0]));
      } else if (op.group == Group::world || op.group == Group::embedding) {
        collectives[op.group][stage].push_back(call(op.updates.at(0)));
      }
    });
  }
  for (const auto& [route, ends] : sent_and_received) {
    ensure(ends[0] == ends[1], "stage {} does not receive what stage {} sends", std::get<1>(route), std::get<0>(route));
  }
  for (auto& [group, by_stage] : collectives) {
    for (int stage = 1; stage < stages; ++stage) {
      const bool is_member = group == Group::world || stage == stages - 1;
      ensure(!is_member || by_stage[stage] == by_stage[0], "stages 0 and {} call different collectives in the {} group",
             stage, name_of(group));
    }
  }
}

}  // namespace

void verify_ops(const Program& program, std::span<const Op> ops) {
  for (const Op& op : ops) OpChecker(program, op).check();
}

void verify(const Program& program) {
  for (const Block& block : program.blocks) verify_ops(program, block.ops);
  for (const Stage& stage : program.stages) verify_lifetimes(program, stage);
  verify_matching(program);
}

}  // namespace shardlab
