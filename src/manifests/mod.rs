//! Reads YAML and JSON manifests, and says where and how a broken one is wrong.
