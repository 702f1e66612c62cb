//! What each cluster should run, indexed from the published decisions.
