//! What an enclave asks of its hardware.

use corekeep_wire::seal::Secret;
use corekeep_wire::unlock::Proof;

/// The hardware under an enclave. An error says what failed, and holds no key.
pub trait Platform: Send + Sync + 'static {
    /// Has the hardware vouch for `report_data`. Several workers may ask at once.
    fn attest(&self, report_data: &[u8; 64]) -> Result<Proof, String>;

    /// A key that only this same program can get, on this same chip.
    fn sealing_key(&self) -> Result<Secret, String>;
}

/// A machine that vouches for nothing.
pub struct NoHardware;

impl Platform for NoHardware {
    fn attest(&self, _: &[u8; 64]) -> Result<Proof, String> {
        Ok(Proof::NotFromHardware)
    }

    fn sealing_key(&self) -> Result<Secret, String> {
        Err("only SGX and SEV-SNP can seal".into())
    }
}
