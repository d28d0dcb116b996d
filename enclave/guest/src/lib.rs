//! What runs inside a confidential VM: the init of Corekeep's own guest, and the ways in which any
//! guest gets evidence and a sealing key.

#[cfg(feature = "agent")]
pub mod agent;
pub mod boot;
mod sealing;
mod sys;
pub mod tsm;
