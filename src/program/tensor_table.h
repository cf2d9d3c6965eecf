#pragma once

#include <map>
#include <vector>

#include "program/program.h"

namespace shardlab {

/// Which copy of each tensor an op means.
struct Site {
  int layer = kNoLayer;
  int micro_batch = 0;
};

/// A Slot for each copy of each tensor on one card. Slots are grouped in frames: one for each micro-batch in flight,
/// and one for the tensors that outlive micro-batches.
template <typename Slot>
class TensorTable {
 public:
  TensorTable(const Program& program, const Stage& stage) : places_(program.tensors.size()) {
    // A layer's slots lie together, after those of no layer, so that a block finds its own in a few cache lines.
    std::array<std::array<int, 2>, 2> counts{};  // by [per micro-batch][per layer]
    for (std::size_t id = 0; id < places_.size(); ++id) {
      const Tensor& tensor = program.tensors[id];
      if (!tensor.view) places_[id] = {counts[tensor.per_micro_batch][tensor.per_layer]++, 0, tensor.per_micro_batch};
    }
    for (std::size_t id = 0; id < places_.size(); ++id) {
      const Tensor& tensor = program.tensors[id];
      if (tensor.view || !tensor.per_layer) continue;
      places_[id].first += counts[tensor.per_micro_batch][0];
      places_[id].layer_step = counts[tensor.per_micro_batch][1];
    }
    const auto layers = static_cast<int>(stage.layers.size());
    lasting_.resize(counts[0][0] + layers * counts[0][1]);
    frame_size_ = counts[1][0] + layers * counts[1][1];
  }

  TensorTable(const TensorTable& other)
      : places_(other.places_), frame_size_(other.frame_size_), lasting_(other.lasting_), frames_(other.frames_) {}
  TensorTable& operator=(const TensorTable&) = delete;

  /// Where a tensor's slots are in their frame.
  struct Place {
    int first = 0;
    int layer_step = 0;
    bool per_micro_batch = false;

    [[nodiscard]] int index_at(int layer) const { return first + layer_step * layer; }
  };

  [[nodiscard]] Place place_of(TensorId root) const { return places_[root]; }
  Slot* lasting_frame() { return lasting_.data(); }
  Slot* frame_of(int micro_batch) { return frame(micro_batch).data(); }

  Slot& at(TensorId root, Site site) {
    const Place place = places_[root];
    return (place.per_micro_batch ? frame(site.micro_batch) : lasting_)[place.index_at(site.layer)];
  }

  /// Gives up the frame of a micro-batch whose slots are all empty.
  void retire(int micro_batch) {
    if (auto node = frames_.extract(micro_batch)) spare_.push_back(std::move(node.mapped()));
    current_ = nullptr;
  }

  /// Adds to the number of every micro-batch in flight.
  void renumber(int shift) {
    std::map<int, std::vector<Slot>> shifted;
    for (auto& [micro_batch, slots] : frames_) shifted[micro_batch + shift] = std::move(slots);
    frames_ = std::move(shifted);
    current_ = nullptr;
  }

  template <typename Visit>
  void for_each_slot(Visit visit) const {
    for (const Slot& slot : lasting_) visit(slot);
    for (const auto& entry : frames_) {
      for (const Slot& slot : entry.second) visit(slot);
    }
  }

 private:
  std::vector<Slot>& frame(int micro_batch) {
    if (current_ != nullptr && current_micro_batch_ == micro_batch) return *current_;
    const auto [entry, added] = frames_.try_emplace(micro_batch);
    if (added && spare_.empty()) {
      entry->second.resize(frame_size_);
    } else if (added) {
      entry->second = std::move(spare_.back());
      spare_.pop_back();
    }
    current_micro_batch_ = micro_batch;
    current_ = &entry->second;
    return *current_;
  }

  std::vector<Place> places_;
  int frame_size_ = 0;
  std::vector<Slot> lasting_;
  std::map<int, std::vector<Slot>> frames_;
  std::vector<std::vector<Slot>> spare_;
  std::vector<Slot>* current_ = nullptr;
  int current_micro_batch_ = 0;
};

}  // namespace shardlab
