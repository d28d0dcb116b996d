use crate::Kausf;
use crate::kdf::{Prf, mac_once};
use crate::secret::{part, secret};
use crate::vectors::PrimeKey;

secret! {
    /// MK: K_encr (16 bytes), K_aut (32), K_re (32), MSK (64) and EMSK (64) (RFC 9048 3.3).
    MasterKey[208]
}

impl MasterKey {
    /// PRF'(IK' ‖ CK', "EAP-AKA'" ‖ identity) (RFC 9048 3.4.1). In 5G the identity is
    /// [`Supi::bare`](crate::Supi::bare).
    pub fn derive(ck_prime: &PrimeKey, ik_prime: &PrimeKey, identity: &[u8]) -> Self {
        let prf = Prf::new(&[ik_prime.as_bytes(), ck_prime.as_bytes()]);
        let mut key = Self([0; 208]);
        let mut previous: &[u8] = &[];
        for (block, counter) in key.0.chunks_mut(32).zip(1u8..) {
            let output = prf.mac(&[previous, b"EAP-AKA'", identity, &[counter]]);
            block.copy_from_slice(&output[..block.len()]);
            previous = block;
        }
        key
    }

    /// The key of AT_MAC.
    pub fn k_aut(&self) -> KAut {
        KAut(part::<16, 32, 208>(&self.0))
    }

    /// The first 256 bits of EMSK (TS 33.501 6.1.3.1).
    pub fn kausf(&self) -> Kausf {
        Kausf::from_bytes(&part::<144, 32, 208>(&self.0))
    }
}

secret! {
    /// K_aut, which protects the packets of one exchange.
    KAut[32]
}

impl KAut {
    /// HMAC-SHA-256-128 of a packet whose MAC field lies between these parts (RFC 9048 3.4.2).
    pub(super) fn mac(&self, before: &[u8], after: &[u8]) -> [u8; 16] {
        part::<0, 16, 32>(&mac_once(&self.0, &[before, &[0; 16], after]))
    }
}
