//! A folder of manifests that stands in for an API server.
