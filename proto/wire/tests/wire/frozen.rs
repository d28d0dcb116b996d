//! Deployments hold these bytes, so every later release must read them. Never edit them: add more.
//!
//! They were computed from the formats' descriptions with another cryptographic library.

use corekeep_aka::{Credentials, HomeKey, Method, Milenage, Profile, Subscriber, Tuak, TuakParams};
use corekeep_wire::auth::{IndexKey, Record, Rules};
use corekeep_wire::codec;
use corekeep_wire::policy::Policy;
use corekeep_wire::seal::{KeyRing, Label, Purpose, SealKey, Secret};
use corekeep_wire::signed::OwnerSigner;

const MILENAGE_RECORD: &str = "\
    010100000007000000036e6e6e6e6e6e6e6e6e6e6e6e7e0b330d8a90a4e8fd3f1509408a3a8e7c1db3f1c900\
    e271e3937f56bdbacec8251eee69cc4948f46b4f4c5d20b28248d5a8055bcd829bfbce8167f5ce4640b99d60\
    b789ab4a3afc26b9ddde";
const TUAK_RECORD: &str = "\
    010100000007000000036e6e6e6e6e6e6e6e6e6e6e6e790c3f17cedcfab68c6a5c581dca66db6242f1a6f901\
    ea71e2834e749f98ecea073ccc4bee6b6ad6485e5d4c31a39359c4b9144adc938aeadf3254d5e18fba04b38f\
    233f9f03978d941e5f1b72c870ef0c730116d049d8ab48fe2429003d8e1d750ad93584a598105b6777ee1c8e\
    81";
const POLICY: &str = "\
    01143fbccc0fb9f25cbbdb8a63af63074ec81882d3c7d55c50aebdcd108a7df31ce0cbe8d005838e3df021e9\
    61ccf6d715d4134fe71c35047f4e6221983566300604617574680764656661756c74ac0201078a0101010630\
    30312d303101073331302d343130000100011b01209177b23278cbf0f3d17c36f2acc9b55e9c85f87b220a53\
    86ec370d663e20e33746010200000007000000036e6e6e6e6e6e6e6e6e6e6e6ee7564ca0b48a5c7b62847675\
    07160f8dd108b70bc5b426a36ccc4bad78bc26886cc6b4901ed1b29d5d213dd8510ed0050301090909090909\
    0909";

fn bytes(hex: &str) -> Vec<u8> {
    base16ct::lower::decode_vec(hex).unwrap()
}

fn root() -> Secret {
    Secret::from_bytes(&[0x42; 32])
}

fn ring(purpose: Purpose, name: &[u8]) -> KeyRing {
    [SealKey::new(purpose, 7, &root().derive(&[name]))]
        .into_iter()
        .collect()
}

#[test]
fn records_of_format_1_open_at_their_indexes() {
    let milenage = Subscriber {
        supi: "imsi-001010000000001".parse().unwrap(),
        method: Method::FiveGAka,
        credentials: Credentials::Milenage(Milenage::new(&[0x11; 16], &[0x22; 16])),
        amf: [0x80, 0x00],
    };
    let params = TuakParams::new(64, 128, 128, 1).unwrap();
    let tuak = Subscriber {
        supi: "nai-ann@example.org".parse().unwrap(),
        method: Method::EapAkaPrime,
        credentials: Credentials::Tuak(Tuak::new(&[0x33; 32], &[0x44; 32], params).unwrap()),
        amf: [0x90, 0x01],
    };
    for (hex, subscriber, suspended) in [
        (MILENAGE_RECORD, milenage, false),
        (TUAK_RECORD, tuak, true),
    ] {
        let index = IndexKey::new(&root().derive(&[b"index"])).index(&subscriber.supi);
        let opened = Record::open(&ring(Purpose::Record, b"records"), index, &bytes(hex));
        assert_eq!(
            opened,
            Ok(Record {
                subscriber,
                suspended
            })
        );
        assert_eq!(
            Label::of(&bytes(hex)),
            Ok(Label {
                key_id: 7,
                epoch: 3,
                nonce: [0x6e; 12]
            })
        );
    }
}

#[test]
fn a_policy_of_format_1_verifies_with_all_its_rules() {
    let (signer, signed) = (OwnerSigner::new(&root()), bytes(POLICY));
    let policy: Policy = signer.id().verify(&signed).unwrap();
    assert_eq!(
        (&*policy.scope.service, &*policy.scope.tenant),
        ("auth", "default")
    );
    assert_eq!((policy.version, &policy.key_ids[..]), (300, &[7][..]));

    let rules = Rules::decode(policy.rules).unwrap();
    let terms = &rules.terms;
    assert_eq!(terms.home, ["001-01".parse().unwrap()]);
    assert_eq!(terms.serving, ["310-410".parse().unwrap()]);
    assert_eq!(
        (
            terms.serve_anywhere,
            terms.export_vectors,
            terms.release_kseaf
        ),
        (false, true, false)
    );
    assert_eq!(
        (rules.epoch, &rules.revoked[..]),
        (3, &[codec::decode(&[9; 8]).unwrap()][..])
    );
    let key = rules.home_keys[0]
        .open(&ring(Purpose::HomeKey, b"home"))
        .unwrap();
    let expected = HomeKey::new(27, Profile::A, &[0x48; 32])
        .unwrap()
        .public_key();
    assert_eq!(
        (key.public_key(), rules.home_keys[0].public_key()),
        (expected, Some(expected))
    );
}
