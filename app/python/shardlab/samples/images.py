"""How many tokens an image is taken to have. The image files are not opened."""

from shardlab.samples.job import Job
from shardlab.samples.model_folder import ModelFolder

TILE_TOKENS = 256


def tokens_of_an_image(given: int | None, job: Job, model: ModelFolder) -> tuple[int, str]:
    """The count, and why. As in an imported job, an image is as large as the job allows, in whole tiles."""
    if given is not None:
        return given, "as was given"
    vision = model.vision or {}
    patch, merge = vision.get("patch_size"), vision.get("spatial_merge_size")
    pixels = job.count("image_max_pixels", "max_pixels")
    if pixels is None:
        return TILE_TOKENS, "one tile, whatever its size; --image-tokens gives another count"
    side = patch * merge if isinstance(patch, int) and isinstance(merge, int) and patch * merge > 0 else 28
    tiles = max(1, round(pixels / side**2 / TILE_TOKENS))
    return tiles * TILE_TOKENS, "the job's limit on pixels in whole tiles; --image-tokens gives another count"


def tiles_of_a_sample(mean_image_tokens: float, shortest: int) -> int:
    """The value for `train.tiles`: the mean, as far as the shortest sample has room."""
    return max(1, min(round(mean_image_tokens / TILE_TOKENS), (shortest - 1) // TILE_TOKENS))
