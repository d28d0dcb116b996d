//! Keys that anyone can look up.
//!
//! Only fingerprints are kept: a memory audit of a deployment that uses such a key must not find
//! it in the program's own image.

use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

/// Whether a subscriber key K or a home network private key is a published sample, or one byte
/// repeated, such as all zeros. Such a key protects nothing.
pub fn is_published_sample(key: &[u8]) -> bool {
    key.windows(2).all(|pair| pair[0] == pair[1]) || FINGERPRINTS.contains(&fingerprint(key))
}

/// The first 64 bits of the key's SHA-256. A key of 32 bytes is first clamped as X25519 does it
/// (RFC 7748 5), since some tools store it so.
fn fingerprint(key: &[u8]) -> u64 {
    let digest = match <[u8; 32]>::try_from(key).map(Zeroizing::new) {
        Ok(mut clamped) => {
            clamped[0] &= 0xf8;
            clamped[31] = clamped[31] & 0x7f | 0x40;
            Sha256::digest(&clamped[..])
        }
        Err(_) => Sha256::digest(key),
    };
    u64::from_be_bytes(std::array::from_fn(|i| digest[i]))
}

const FINGERPRINTS: &[u64] = &[
    // Milenage's test sets (TS 35.208).
    0x836b_7a93_f768_62c8,
    0xdd71_ef25_e49e_7fdb,
    0x274a_1cd8_6bad_80c9,
    0x74c9_3c5b_d06e_c145,
    0xaaa4_1634_82bf_353c,
    0xf051_6d2b_aeff_2479,
    0x2b85_3f5d_5985_3bad,
    0xce62_4bee_3e6f_b333,
    0xf564_8f7c_5c8a_11c3,
    0x7227_a373_6f58_b950,
    0x587d_84e5_9dcf_83d1,
    0x090a_aafe_2bc8_9b46,
    0x158d_7561_39a8_adc1,
    0x7a86_3102_85a3_151b,
    0xb811_5012_f736_3b21,
    0xb4e9_8a3d_0ac1_204d,
    0x2bef_a927_945e_f810,
    0xce7e_3499_7569_8967,
    0xd09f_fda0_7a4a_5c61,
    // TUAK's test sets (TS 35.232).
    0x5a2c_fe8a_b935_9185,
    0x913b_5639_bb53_583e,
    0x365b_6c53_9797_24fe,
    0x5fb1_ba98_cd83_0eee,
    // The home network keys of TS 33.501 C.4, which free5GC and UERANSIM also ship.
    0xf102_39af_8dbc_77fb,
    0xb3c1_9351_ffc3_4294,
    // The home network keys that Open5GS ships.
    0x554f_1448_d496_37bc,
    0x3e36_7688_43ae_a5e6,
    0xab54_3e44_e69e_416b,
    0xa3c9_793e_8a61_e83a,
    0xe57b_9d2d_88a1_be26,
    0x2cfe_7070_a274_2261,
    // K in the samples and tests of free5GC, UERANSIM and Open5GS, where it is none of the above.
    0x6107_1836_d64b_9efe,
    0x3331_a49c_7068_b367,
    // K as examples count it out: 000102…0f and 001122…ff.
    0xbe45_cb26_05bf_36be,
    0xa8fa_ed6a_bbf3_5c12,
];
