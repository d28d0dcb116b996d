//! Keys in hex files, and the published samples.

use corekeep_aka::Profile;
use corekeep_simfile::{KeyFileError, OpError, is_published_sample, read_home_key, read_op};

/// The Profile A key of TS 33.501 C.4.3.
const SAMPLE: &str = "c53c22208b61860b06c62e5406a7b330c2b577aa5558981510d128247d38bd1d";

fn bytes(hex: &str) -> Vec<u8> {
    base16ct::lower::decode_vec(hex).unwrap()
}

#[test]
fn untidy_hex_gives_the_same_key() {
    let (front, back) = SAMPLE.split_at(32);
    for text in [
        format!("{SAMPLE}\n"),
        format!("\u{feff}0x{}\r\n", SAMPLE.to_uppercase()),
        format!("# key 1\n\"{SAMPLE}\"\n"),
        format!("  00:{front}:\n  {back}\n"),
    ] {
        let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for file in [text.as_bytes(), &utf16] {
            assert_eq!(
                read_home_key(Profile::A, file).unwrap()[..],
                bytes(SAMPLE),
                "{text:?}"
            );
        }
    }
}

#[test]
fn other_hex_is_refused() {
    for (text, error) in [
        (String::new(), KeyFileError::Unrecognised),
        (SAMPLE[2..].into(), KeyFileError::HexLength(62)),
        (format!("02{SAMPLE}"), KeyFileError::PublicKey),
        (format!("04{SAMPLE}{SAMPLE}"), KeyFileError::PublicKey),
        ("ff".repeat(32), KeyFileError::OutOfRange),
    ] {
        assert_eq!(
            read_home_key(Profile::B, text.as_bytes()),
            Err(error),
            "{text}"
        );
    }
}

#[test]
fn an_op_file_holds_one_key() {
    let op = &SAMPLE[..32];
    assert_eq!(
        read_op(format!("0x{op}\r\n").as_bytes())
            .unwrap()
            .as_bytes(),
        bytes(op)
    );
    assert_eq!(
        read_op(SAMPLE.as_bytes()).unwrap().as_bytes(),
        bytes(SAMPLE)
    );
    assert_eq!(
        read_op(format!("{op}\n{op}\n").as_bytes()).unwrap_err(),
        OpError::TwoKeys
    );
    assert_eq!(read_op(b"1234").unwrap_err(), OpError::Length(4));
    assert_eq!(read_op(b"op=1234").unwrap_err(), OpError::NotHex);
}

#[test]
fn published_keys_are_known() {
    for key in [
        SAMPLE,
        "c03c22208b61860b06c62e5406a7b330c2b577aa5558981510d128247d38bd5d",
        "74a9f918471f56f3befda5c51d738a3f94f5a52d4bc9db9799f5225fbccdde41",
        "465b5ce8b199b49faa5f0a2ee238a6bc",
        "8baf473f2f8fd09487cccbd7097c6862",
        "00000000000000000000000000000000",
    ] {
        assert!(is_published_sample(&bytes(key)), "{key}");
    }
    assert!(!is_published_sample(&bytes(
        "465b5ce8b199b49faa5f0a2ee238a6bd"
    )));
}
