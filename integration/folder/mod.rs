//! Manifests: `plan` and `serve -f`.
