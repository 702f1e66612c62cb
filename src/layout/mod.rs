//! How a selection is cut into groups and slices, and the writes that get there without a gap.
