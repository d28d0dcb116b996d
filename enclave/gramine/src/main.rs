//! The authentication enclave and nothing else, for Gramine to load.
//!
//! Its argument, the folder of the attestation files, comes from the manifest, which SGX measures.
//! The host chooses only the number of workers.

#![forbid(unsafe_code)]

mod sgx;

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::process::ExitCode;

use corekeep_auth::Auth;
use corekeep_runtime::{NoHardware, isolated};
use corekeep_wire::protection::Backend;

use sgx::Sgx;

fn main() -> ExitCode {
    let Err(error) = start();
    eprintln!("corekeep-gramine: {error}");
    ExitCode::FAILURE
}

fn start() -> io::Result<std::convert::Infallible> {
    let folder = std::env::args_os().nth(1).filter(|path| {
        // So that a person who tries --help gets the message below.
        path.as_encoded_bytes().starts_with(b"/")
    });
    let folder = folder.ok_or_else(|| {
        io::Error::other("Gramine runs this program; give it to \"corekeep gramine build\"")
    })?;
    let workers = std::env::var("COREKEEP_WORKERS").map_or(Ok(1), |text| text.parse());
    let workers = workers.map_err(|_| io::Error::other("COREKEEP_WORKERS is not a number"))?;
    // Copies of the descriptors, because the standard streams would buffer by lines.
    let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    match Sgx::find(folder.into())? {
        Some(sgx) => isolated::run::<Auth>(input, output, workers, Backend::Gramine, sgx),
        None => isolated::run::<Auth>(input, output, workers, Backend::GramineDirect, NoHardware),
    }
}
