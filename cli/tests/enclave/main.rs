//! Plays the untrusted host on the channel of the real enclave process.

mod channel;
mod contexts;
mod memory;
mod noise;
mod parcels;
mod records;
mod roles;
mod steps;
mod unlocking;
mod workers;
mod world;
