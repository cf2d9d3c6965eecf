#include "frameworks/images.h"

#include <algorithm>
#include <cmath>

#include "scenario/files/preset_file.h"

namespace shardlab::frameworks {

void claim_tower(const std::string& name, const Value& source, Claims& claims) {
  for (const Value& entry : other_names().at("towers").at(name).entries())
    claims.change_model(KeyName::parse("model.vision." + entry.key).value(), Claims::with_text(source, entry.text()));
}

void claim_tiles(const Value& source, std::function<int64_t(const VisionShape&)> tiles_of, Claims& claims) {
  claims.derive("train.tiles", source, Basis::written,
                [most_of = std::move(tiles_of)](const Scenario& s) -> std::optional<int64_t> {
                  if (!s.model.vision || s.train.is_ragged()) return std::nullopt;
                  const int64_t tokens = std::max<int64_t>(1, s.model.vision->patches / s.model.vision->merge);
                  return std::clamp<int64_t>(std::min(most_of(*s.model.vision), (s.train.seq - 1) / tokens), 1, 4096);
                });
  claims.leave_out_if_ragged(source, Difference::other_time,
                             "sizes a sample's images, for which train.tiles stands here");
}

void claim_pixels(const Value& most_pixels, Claims& claims) {
  claim_tiles(
      most_pixels,
      [pixels = most_pixels.number(1, 1e12)](const VisionShape& tower) {
        // A patch holds three colours, and in Qwen's towers two frames.
        const int64_t values_in_pixel = tower.family == VisionFamily::internvl ? 3 : 6;
        return std::llround(pixels * static_cast<double>(values_in_pixel) /
                            static_cast<double>(tower.patches * tower.patch_values));
      },
      claims);
}

}  // namespace shardlab::frameworks
