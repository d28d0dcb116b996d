use corekeep_aka::eap::{Challenge, EapError as E, Outcome, Packet, check_response};
use corekeep_aka::sim::{EapAnswer, Phone};
use corekeep_aka::{
    Credentials, EapVector, Res, ServingNetwork, Subscriber, Tuak, TuakParams, verify_auts,
};
use hmac::{Hmac, KeyInit, Mac};
use proptest::prelude::*;
use sha2::Sha256;

use crate::{network, seeded, seq, subscriber};

const ID: u8 = 9;

struct Exchange {
    vector: EapVector,
    challenge: Challenge,
}

impl Exchange {
    fn with(subscriber: &Subscriber, network: &ServingNetwork<'_>) -> Self {
        let vector = EapVector::generate(subscriber, seq(5), &[7; 16], network);
        Self {
            challenge: Challenge::new(ID, &vector, &subscriber.supi, network),
            vector,
        }
    }

    fn new() -> Self {
        Self::with(&subscriber(), &network())
    }

    fn answer(&self, mut phone: Phone) -> EapAnswer {
        phone
            .answer_eap(self.challenge.packet.as_bytes(), &network())
            .unwrap()
    }

    fn check(&self, packet: &[u8]) -> Result<Outcome, E> {
        check_response(packet, ID, &self.challenge.k_aut, &self.vector.xres)
    }

    /// A challenge response with these attributes and a right AT_MAC.
    fn signed(&self, attributes: &[&[u8]]) -> Vec<u8> {
        let mut packet = response(1, &[&attributes.concat(), &[11, 5], &[0; 18]]);
        let mac = Hmac::<Sha256>::new_from_slice(self.challenge.k_aut.as_bytes())
            .unwrap()
            .chain_update(&packet);
        packet.truncate(packet.len() - 16);
        packet.extend(&mac.finalize().into_bytes()[..16]);
        packet
    }
}

fn response(subtype: u8, attributes: &[&[u8]]) -> Vec<u8> {
    let body = attributes.concat();
    [
        &[
            2,
            ID,
            0,
            u8::try_from(8 + body.len()).unwrap(),
            50,
            subtype,
            0,
            0,
        ],
        &body[..],
    ]
    .concat()
}

#[test]
fn both_ends_agree_for_every_res_size_in_the_longest_network_name() {
    let network = ServingNetwork::parse("5G:mnc001.mcc001.3gppnetwork.org:0123456789A").unwrap();
    for res_bits in [32, 64, 128, 256] {
        let keys = Tuak::new(
            &[3; 32],
            &[4; 32],
            TuakParams::new(res_bits, 256, 256, 2).unwrap(),
        )
        .unwrap();
        let subscriber = Subscriber {
            credentials: Credentials::Tuak(keys),
            ..subscriber()
        };
        let exchange = Exchange::with(&subscriber, &network);
        let request = exchange.challenge.packet.as_bytes();
        assert_eq!(request.len(), Packet::MAX_LEN);
        let Ok(EapAnswer::Response { packet, kseaf, .. }) =
            Phone::new(&subscriber).answer_eap(request, &network)
        else {
            panic!("the phone refused the challenge");
        };
        assert_eq!(
            exchange.check(packet.as_bytes()),
            Ok(Outcome::Authenticated)
        );
        assert_eq!(kseaf, exchange.challenge.kausf.kseaf(&network));
    }
}

#[test]
fn a_stale_challenge_yields_the_cards_sqn() {
    let exchange = Exchange::new();
    let answer = exchange.answer(Phone::new(&subscriber()).with_sqn(seq(99)));
    let Ok(outcome @ Outcome::SyncFailure { auts }) = exchange.check(answer.packet()) else {
        panic!("the phone took a stale challenge");
    };
    assert_eq!(
        verify_auts(&subscriber().credentials, &exchange.vector.rand, &auts),
        Ok(seq(99))
    );
    assert_eq!(
        exchange.check(&response(4, &[&[4, 4], &auts])),
        Ok(outcome),
        "without AT_KDF"
    );
}

#[test]
fn a_phone_rejects_another_networks_challenge() {
    let exchange = Exchange::with(&subscriber(), &ServingNetwork::parse("5G:NSWO").unwrap());
    let answer = exchange.answer(Phone::new(&subscriber()));
    assert_eq!(
        exchange.check(answer.packet()),
        Err(E::AuthenticationReject)
    );
}

#[test]
fn responses_are_told_apart() {
    let exchange = Exchange::new();
    let res = &[&[3, 3, 0, 64], exchange.vector.xres.as_bytes()].concat()[..];
    let (checkcode, result_ind) = (&[134, 1, 0, 0], &[135, 1, 0, 0]);
    for (packet, expected) in [
        (
            exchange.signed(&[checkcode, res, result_ind]),
            Ok(Outcome::Authenticated),
        ),
        (
            [exchange.signed(&[res]), vec![0; 3]].concat(),
            Ok(Outcome::Authenticated),
        ),
        (exchange.signed(&[res, res]), Err(E::DuplicateAttribute(3))),
        (
            exchange.signed(&[res, &[99, 1, 0, 0]]),
            Err(E::UnknownAttribute(99)),
        ),
        (exchange.signed(&[]), Err(E::MissingAttribute(3))),
        (
            exchange.signed(&[&[3, 3, 0, 64], &[0; 8]]),
            Err(E::WrongRes),
        ),
        (
            exchange.signed(&[&[3, 2, 0, 32], &res[4..8]]),
            Err(E::WrongRes),
        ),
        (exchange.signed(&[&[3, 1, 0, 0]]), Err(E::WrongRes)),
        (response(1, &[res]), Err(E::MissingAttribute(11))),
        (response(1, &[res, &[11, 5], &[0; 18]]), Err(E::WrongMac)),
        (response(1, &[&[24, 1, 0, 2]]), Err(E::UnsupportedKdf)),
        (response(1, &[&[134, 0, 0, 0]]), Err(E::Malformed)),
        (response(14, &[&[22, 1, 0, 0]]), Err(E::ClientError(0))),
        (response(5, &[]), Err(E::Unexpected)),
        (vec![2, ID, 0, 6, 3, 23], Err(E::Nak)),
        (vec![2, ID + 1, 0, 8, 50, 2, 0, 0], Err(E::WrongIdentifier)),
        (vec![2, ID, 0, 9, 50, 2, 0, 0], Err(E::Malformed)),
        (
            exchange.challenge.packet.as_bytes().to_vec(),
            Err(E::Unexpected),
        ),
    ] {
        assert_eq!(exchange.check(&packet), expected, "{packet:?}");
    }
    let other = Res::from_bytes(&[0; 8]).unwrap();
    assert_eq!(
        check_response(
            &exchange.signed(&[res]),
            ID,
            &exchange.challenge.k_aut,
            &other
        ),
        Err(E::WrongRes)
    );
}

#[test]
fn no_changed_bit_or_cut_goes_unnoticed() {
    let exchange = Exchange::new();
    let damaged = |packet: &[u8]| -> Vec<Vec<u8>> {
        let flipped = (0..8 * packet.len()).map(|bit| {
            let mut packet = packet.to_vec();
            packet[bit / 8] ^= 1 << (bit % 8);
            packet
        });
        flipped
            .chain((0..packet.len()).map(|len| packet[..len].to_vec()))
            .collect()
    };
    for packet in damaged(exchange.answer(Phone::new(&subscriber())).packet()) {
        assert!(exchange.check(&packet).is_err(), "{packet:?}");
    }
    for packet in damaged(exchange.challenge.packet.as_bytes()) {
        let answer = Phone::new(&subscriber()).answer_eap(&packet, &network());
        assert!(
            !matches!(answer, Ok(EapAnswer::Response { .. })),
            "{packet:?}"
        );
    }
}

proptest! {
    #![proptest_config(seeded(4000))]

    #[test]
    fn arbitrary_bytes_authenticate_nobody(
        subtype in prop::sample::select(vec![1, 4, 14]),
        body in prop::collection::vec(prop_oneof![0..6u8, Just(11), 22..25u8, any::<u8>()], 0..80),
    ) {
        let exchange = Exchange::new();
        prop_assert_ne!(exchange.check(&body), Ok(Outcome::Authenticated));
        prop_assert_ne!(exchange.check(&response(subtype, &[&body])), Ok(Outcome::Authenticated));
    }
}
