//! One module for each command: its arguments, its work and its output.

pub mod audit;
pub mod bench;
pub mod demo;
pub mod hnkey;
pub mod init;
pub mod policy;
pub mod serve;
pub mod subscriber;
pub mod suci;
pub mod ue;
