"""Measures the lengths of a data set's samples, for `train.lengths`."""

from shardlab.samples.measure import lengths
from shardlab.samples.result import Lengths

__all__ = ["Lengths", "lengths"]
