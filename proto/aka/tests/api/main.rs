//! Tests that need nothing but the crate.

mod aka;
mod concealed_by_aws_lc;
mod eap;
mod identity;
mod known_answers;
mod suci;

use corekeep_aka::{Credentials, Method, Milenage, ServingNetwork, Sqn, Subscriber};
use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(33_501),
        failure_persistence: None,
        ..Config::default()
    }
}

/// The keys are those of TS 35.208 test set 1.
fn subscriber() -> Subscriber {
    let keys = Milenage::from_op(
        &array("465b5ce8b199b49faa5f0a2ee238a6bc"),
        &array("cdc202d5123e20f62b6d676ac72cb318"),
    );
    Subscriber {
        supi: "imsi-001010000000001".parse().unwrap(),
        method: Method::FiveGAka,
        credentials: Credentials::Milenage(keys),
        amf: [0xb9, 0xb9],
    }
}

fn network() -> ServingNetwork<'static> {
    ServingNetwork::parse("5G:mnc001.mcc001.3gppnetwork.org").unwrap()
}

fn seq(seq: u64) -> Sqn {
    Sqn::from_u64(seq << 5).unwrap()
}

fn hex(bytes: &[u8]) -> String {
    base16ct::lower::encode_string(bytes)
}

fn array<const N: usize>(hex: &str) -> [u8; N] {
    base16ct::lower::decode_vec(hex)
        .unwrap()
        .try_into()
        .unwrap()
}
