//! What a user has open: a workspace, its targets, the live recording and the experiment on show.

pub mod config;
pub mod workspace;
