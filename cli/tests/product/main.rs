//! The product as its users meet it: the real binary, its files and its HTTP interfaces.

mod support;

mod authentication;
mod crashes;
mod custody;
mod daily;
