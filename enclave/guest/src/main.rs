//! The only program in the guest. It is init and the enclave at once.

use std::process::ExitCode;

fn main() -> ExitCode {
    let Err(error) = corekeep_guest::boot::run::<corekeep_auth::Auth>();
    eprintln!("corekeep-guest: {error}");
    ExitCode::FAILURE
}
