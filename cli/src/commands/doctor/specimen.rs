//! An enclave that is started only to be examined.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use anyhow::{Context, Result, anyhow, bail, ensure};
use corekeep_wire::codec;
use corekeep_wire::frame::{self, Kind};
use corekeep_wire::unlock::{Evidence, Hello};

use crate::internal::ENCLAVE_WAIT;

/// It is killed when dropped.
pub(super) struct Specimen {
    child: Child,
    channel: UnixStream,
}

impl Specimen {
    /// Runs this program with `arguments` as the supervisor does, and takes its evidence.
    pub(super) fn start(arguments: &[OsString]) -> Result<(Self, Evidence)> {
        let (channel, theirs) = UnixStream::pair()?;
        channel.set_read_timeout(Some(ENCLAVE_WAIT))?;
        let child = Command::new("/proc/self/exe")
            .arg0("corekeep")
            .args(arguments)
            .env_clear()
            .current_dir("/")
            .stdin(OwnedFd::from(theirs.try_clone()?))
            .stdout(OwnedFd::from(theirs))
            .spawn()
            .context("cannot run this program again")?;
        let (mut specimen, hello) = (Self { child, channel }, Hello::draw(&mut rand::rng()));
        let evidence: Evidence = codec::decode(&specimen.ask(Kind::Hello, &codec::encode(&hello))?)
            .context("the enclave sent malformed evidence")?;
        ensure!(
            evidence.nonce == hello.nonce,
            "the evidence does not answer this request"
        );
        Ok((specimen, evidence))
    }

    pub(super) fn ask(&mut self, kind: Kind, payload: &[u8]) -> Result<Vec<u8>> {
        match frame::exchange(&mut self.channel, kind, payload) {
            Ok(reply) => reply.map_err(|reason| anyhow!("the enclave refused: {reason}")),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                bail!("the enclave did not answer within {ENCLAVE_WAIT:?}")
            }
            Err(error) => bail!("the enclave ended without an answer: {error}"),
        }
    }
}

impl Drop for Specimen {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
