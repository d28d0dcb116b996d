//! X25519 against RFC 7748.
#[test]
fn rfc_7748_first_iteration() {
    let mut nine = [0; 32];
    nine[0] = 9;
    let public = corekeep_curves::x25519::SecretKey::from_bytes(&nine).public_key();
    assert_eq!(public[..4], [0x42, 0x2c, 0x8e, 0x7a]);
}
