//! The record of every change of a selection.
