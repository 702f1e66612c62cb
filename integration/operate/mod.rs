//! Installing and switching.
