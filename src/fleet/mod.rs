//! The indexed inventory of clusters, sets and bindings.
