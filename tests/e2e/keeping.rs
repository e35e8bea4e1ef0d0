//! The store keeps to its bounds by itself.
