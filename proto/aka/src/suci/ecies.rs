//! The symmetric half of ECIES, which both profiles share (TS 33.501 C.3.4).
//!
//! Beside a fast curve kernel, the bookkeeping of a streaming hash costs as much as the hashing. So
//! the blocks are laid out here, and independent ones are compressed back to back to overlap.

use aes::Aes128Enc;
use corekeep_curves::SharedSecret;
use ctr::Ctr32BE;
use ctr::cipher::{KeyIvInit, StreamCipher};
use sha2::block_api::compress256;
use zeroize::{ZeroizeOnDrop, optimization_barrier};

pub(crate) const TAG_LEN: usize = 8;

/// An uncompressed P-256 point, the longest ephemeral key.
pub(super) const MAX_POINT_LEN: usize = 65;

const BLOCK: usize = 64;
type Blocks = [[u8; BLOCK]; 2];

/// FIPS 180-4, section 5.3.3.
const INITIAL: [u32; 8] = [
    0x6a09_e667,
    0xbb67_ae85,
    0x3c6e_f372,
    0xa54f_f53a,
    0x510e_527f,
    0x9b05_688c,
    0x1f83_d9ab,
    0x5be0_cd19,
];

/// The keys of one SUCI.
#[derive(ZeroizeOnDrop)]
pub(super) struct Keys {
    /// The AES key, then the initial counter block.
    cipher: [u32; 8],
    /// HMAC's inner and outer hash, each after its padded key (RFC 2104, section 4).
    mac: [[u32; 8]; 2],
}

impl Keys {
    /// The ANSI X9.63 KDF (SEC 1 3.6.1). The shared information is the ephemeral public key, of 32
    /// to [`MAX_POINT_LEN`] bytes, so each hash takes two blocks.
    pub(super) fn derive(shared: &SharedSecret, ephemeral: &[u8]) -> Self {
        let mut keys = Self {
            cipher: INITIAL,
            mac: [INITIAL; 2],
        };
        let mut mac_key = INITIAL;
        let mut inputs = [[[0; BLOCK]; 2]; 2];
        for (blocks, counter) in inputs.iter_mut().zip(1u32..) {
            let bytes = blocks.as_flattened_mut();
            bytes[..32].copy_from_slice(shared.as_bytes());
            bytes[32..36].copy_from_slice(&counter.to_be_bytes());
            bytes[36..][..ephemeral.len()].copy_from_slice(ephemeral);
            pad(blocks, 36 + ephemeral.len(), 36 + ephemeral.len());
        }
        for block in 0..2 {
            compress256(&mut mac_key, &inputs[1][block..=block]);
            compress256(&mut keys.cipher, &inputs[0][block..=block]);
        }

        for ((state, block), filler) in keys.mac.iter_mut().zip(&mut inputs[0]).zip([0x36, 0x5c]) {
            *block = [filler; BLOCK];
            write_words(block, &mac_key, filler);
            compress256(state, std::slice::from_ref(block));
        }
        wipe(inputs.as_flattened_mut().as_flattened_mut());
        wipe(&mut mac_key);
        keys
    }

    /// HMAC-SHA-256, cut short.
    pub(super) fn tag(&self, ciphertext: &[u8]) -> [u8; TAG_LEN] {
        let mut states = self.mac;
        let [inner, outer] = &mut states;
        let (whole, rest) = ciphertext.as_chunks();
        if !whole.is_empty() {
            compress256(inner, whole);
        }
        let mut blocks = [[0; BLOCK]; 2];
        blocks[0][..rest.len()].copy_from_slice(rest);
        compress256(
            inner,
            pad(&mut blocks, rest.len(), BLOCK + ciphertext.len()),
        );

        let mut blocks = [[0; BLOCK]; 2];
        write_words(&mut blocks[0], inner, 0);
        compress256(outer, pad(&mut blocks, 32, BLOCK + 32));
        let tag = (u64::from(outer[0]) << 32 | u64::from(outer[1])).to_be_bytes();
        wipe(blocks.as_flattened_mut());
        wipe(states.as_flattened_mut());
        tag
    }

    /// Encrypts or decrypts in place.
    pub(super) fn apply_keystream(&self, text: &mut [u8]) {
        let mut halves = [[0; 16]; 2];
        write_words(halves.as_flattened_mut(), &self.cipher, 0);
        Ctr32BE::<Aes128Enc>::new((&halves[0]).into(), (&halves[1]).into()).apply_keystream(text);
        wipe(halves.as_flattened_mut());
    }
}

/// Pads the last `used` bytes of a message of `total` bytes, after which `blocks` holds zeros
/// (FIPS 180-4, section 5.1.1).
fn pad(blocks: &mut Blocks, used: usize, total: usize) -> &[[u8; BLOCK]] {
    let last = (used + 8) / BLOCK;
    blocks.as_flattened_mut()[used] = 0x80;
    blocks[last][BLOCK - 8..].copy_from_slice(&(8 * total as u64).to_be_bytes());
    &blocks[..=last]
}

/// Writes a hash over the start of `bytes`, with `filler` XORed into each byte.
fn write_words(bytes: &mut [u8], words: &[u32; 8], filler: u8) {
    for (bytes, word) in bytes.as_chunks_mut().0.iter_mut().zip(words) {
        *bytes = (word ^ u32::from_be_bytes([filler; 4])).to_be_bytes();
    }
}

/// Like `Zeroize`, but with wide stores in place of one volatile store for each byte.
fn wipe<T: Copy + Default>(secret: &mut [T]) {
    secret.fill(T::default());
    optimization_barrier(secret);
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::{digest, hmac};
    use corekeep_curves::x25519::SecretKey;

    use super::*;
    use crate::Supi;

    #[test]
    fn keys_and_tags_agree_with_aws_lc_at_each_length() {
        let shared = SecretKey::from_bytes(&[1; 32]).agree(&[2; 32]).unwrap();
        let bytes: Vec<u8> = (0..=255).collect();
        for ephemeral in [32, 33, MAX_POINT_LEN].map(|len| &bytes[7..][..len]) {
            let [cipher, mac] = [1, 2].map(|counter| {
                let input = [&shared.as_bytes()[..], &[0, 0, 0, counter], ephemeral].concat();
                digest::digest(&digest::SHA256, &input)
            });
            let keys = Keys::derive(&shared, ephemeral);
            assert_eq!(keys.cipher.map(u32::to_be_bytes).concat(), cipher.as_ref());
            let mac = hmac::Key::new(hmac::HMAC_SHA256, mac.as_ref());
            for text in (0..=Supi::MAX_NAI_LEN).map(|len| &bytes[..len]) {
                assert_eq!(keys.tag(text), hmac::sign(&mac, text).as_ref()[..TAG_LEN]);
            }
        }
    }
}
