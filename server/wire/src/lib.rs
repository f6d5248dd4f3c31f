//! What the agent and the recorder share: the ring, its messages, and the evaluator of probe expressions.

#![cfg_attr(not(test), no_std)]
#![allow(unsafe_code)]

pub mod arch;
pub mod calls;
pub mod expr;
pub mod java;
pub mod launch;
pub mod message;
pub mod patch;
pub mod ring;
pub mod socket;
pub mod sys;
