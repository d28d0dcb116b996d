//! The symmetric half of ECIES, which both profiles share (TS 33.501 C.3.4).

use aes::Aes128Enc;
use corekeep_curves::SharedSecret;
use ctr::Ctr32BE;
use ctr::cipher::{KeyIvInit, StreamCipher};
use sha2::{Digest, Sha256};
use zeroize::ZeroizeOnDrop;

use crate::kdf::mac_once;
use crate::secret::part;

pub(crate) const TAG_LEN: usize = 8;

/// The keys of one SUCI.
#[derive(ZeroizeOnDrop)]
pub(super) struct Keys {
    /// The AES key, then the initial counter block.
    cipher: [u8; 32],
    mac: [u8; 32],
}

impl Keys {
    /// The ANSI X9.63 KDF with the ephemeral public key as shared information (SEC 1 3.6.1).
    pub(super) fn derive(shared: &SharedSecret, ephemeral: &[u8]) -> Self {
        let mut hash = Sha256::new();
        let [cipher, mac] = [1u32, 2].map(|counter| {
            hash.update(shared.as_bytes());
            hash.update(counter.to_be_bytes());
            hash.update(ephemeral);
            hash.finalize_reset().into()
        });
        Self { cipher, mac }
    }

    pub(super) fn tag(&self, ciphertext: &[u8]) -> [u8; TAG_LEN] {
        part::<0, TAG_LEN, 32>(&mac_once(&self.mac, &[ciphertext]))
    }

    /// Encrypts or decrypts in place.
    pub(super) fn apply_keystream(&self, text: &mut [u8]) {
        let halves = self.cipher.as_chunks::<16>().0;
        Ctr32BE::<Aes128Enc>::new((&halves[0]).into(), (&halves[1]).into()).apply_keystream(text);
    }
}
