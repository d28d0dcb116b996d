//! Osmocom's Milenage, on seeded random inputs.

use std::process::Command;

use corekeep_aka::sim::{Usim, UsimError};
use corekeep_aka::{
    Credentials, HeVector, Method, Milenage, ServingNetwork, Sqn, Subscriber, verify_auts,
};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::hex;

const PROGRAM: &str = "osmo-auc-gen";

pub fn is_installed() -> bool {
    Command::new(PROGRAM).arg("-h").output().is_ok()
}

pub fn agrees(with_op: bool) {
    let config = Config {
        cases: 64,
        rng_seed: RngSeed::Fixed(35_206),
        failure_persistence: None,
        ..Config::default()
    };
    let inputs = (
        any::<[[u8; 16]; 3]>(),
        any::<[u8; 2]>(),
        32..Sqn::MAX.to_u64() - 64,
    );
    let outcome = TestRunner::new(config).run(&inputs, |([k, op, rand], amf, sqn)| {
        let keys = if with_op {
            Milenage::from_op(&k, &op)
        } else {
            Milenage::new(&k, &op)
        };
        let subscriber = Subscriber {
            supi: "imsi-001010000000001".parse().unwrap(),
            method: Method::FiveGAka,
            credentials: Credentials::Milenage(keys),
            amf,
        };
        let osmocom = |flag: &str, value: String| {
            let output = Command::new(PROGRAM)
                .args(["-3", "-a", "milenage", "-k", &hex(&k), "-r", &hex(&rand)])
                .args([if with_op { "-O" } else { "-o" }, &hex(&op)])
                .args(["-f", &hex(&[amf[0] | 0x80, amf[1]]), flag, &value])
                .output()
                .unwrap();
            String::from_utf8(output.stdout).unwrap()
        };

        let sqn = Sqn::from_u64(sqn).unwrap();
        let network = ServingNetwork::parse("5G:NSWO").unwrap();
        let autn = HeVector::generate(&subscriber, sqn, &rand, &network).autn;
        let ours = subscriber.credentials.functions(&rand).f2345();
        let theirs = osmocom("-s", sqn.to_u64().to_string());
        prop_assert_eq!(value(&theirs, "AUTN"), hex(&autn));
        prop_assert_eq!(value(&theirs, "RES"), hex(ours.res.as_bytes()));
        prop_assert_eq!(value(&theirs, "CK"), hex(ours.ck.as_bytes()));
        prop_assert_eq!(value(&theirs, "IK"), hex(ours.ik.as_bytes()));

        let mut card = Usim::new(subscriber.credentials.clone());
        card.set_sqn(sqn);
        let Err(UsimError::SyncFailure(auts)) = card.authenticate(&rand, &autn) else {
            return Err(TestCaseError::fail("the card took a used SQN"));
        };
        let theirs = osmocom("-A", hex(&auts));
        prop_assert_eq!(value(&theirs, "SQN.MS"), sqn.to_u64().to_string());
        prop_assert_eq!(verify_auts(&subscriber.credentials, &rand, &auts), Ok(sqn));
        Ok(())
    });
    outcome.unwrap();
}

fn value<'a>(output: &'a str, name: &str) -> &'a str {
    output
        .lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
        .unwrap_or("absent")
        .trim()
}
