use corekeep_aka::sim::{AkaAnswer, Phone};
use corekeep_aka::{
    BadAuts, Credentials, HeVector, Milenage, Sqn, Subscriber, Tuak, TuakParams, verify_auts,
};
use proptest::prelude::*;

use crate::{network, seeded, seq, subscriber};

const RAND: [u8; 16] = [7; 16];
const JUMP: u64 = Sqn::MAX_SEQ_JUMP;

fn challenge(phone: &mut Phone, subscriber: &Subscriber, sqn: Sqn) -> AkaAnswer {
    let vector = HeVector::generate(subscriber, sqn, &RAND, &network());
    let answer = phone.answer_5g_aka(&RAND, &vector.autn, &network());
    if let AkaAnswer::Response {
        res_star, kausf, ..
    } = &answer
    {
        assert_eq!((res_star, kausf), (&vector.xres_star, &vector.kausf));
    }
    answer
}

fn accepts(phone: &mut Phone, subscriber: &Subscriber, sqn: Sqn) -> bool {
    matches!(
        challenge(phone, subscriber, sqn),
        AkaAnswer::Response { .. }
    )
}

#[test]
fn sqn_counts_in_seq_and_ends() {
    assert_eq!(Sqn::ZERO.next().unwrap().to_u64(), 0x21);
    assert_eq!(seq(31).next(), Some(seq(32)));
    assert_eq!(seq((1 << 43) - 2).next(), Some(Sqn::MAX));
    assert_eq!(seq((1 << 43) - 1).next(), None);
    assert_eq!(Sqn::from_u64(1 << 48), None);
}

#[test]
fn only_a_recent_auts_from_far_behind_lowers_an_sqn() {
    let card = seq(10);
    for recent in [false, true] {
        assert_eq!(seq(3).resynchronise(card, recent), card);
        assert_eq!(seq(9 + JUMP).resynchronise(card, recent), seq(9 + JUMP));
    }
    assert_eq!(seq(10 + JUMP).resynchronise(card, true), card);
    assert_eq!(seq(10 + JUMP).resynchronise(card, false), seq(10 + JUMP));
}

#[test]
fn a_card_takes_32_vectors_in_any_order_but_each_once() {
    let subscriber = subscriber();
    let mut phone = Phone::new(&subscriber);
    let sqns: Vec<_> = std::iter::successors(Sqn::ZERO.next(), |sqn| sqn.next())
        .take(32)
        .collect();
    assert!(
        sqns.iter()
            .rev()
            .all(|sqn| accepts(&mut phone, &subscriber, *sqn))
    );
    assert!(
        !sqns
            .iter()
            .any(|sqn| accepts(&mut phone, &subscriber, *sqn))
    );
}

#[test]
fn a_phone_refuses_other_keys_and_vectors_not_meant_for_5g() {
    let other = Subscriber {
        credentials: Credentials::Milenage(Milenage::new(&[1; 16], &[2; 16])),
        ..subscriber()
    };
    let mut phone = Phone::new(&subscriber());
    assert_eq!(challenge(&mut phone, &other, seq(1)), AkaAnswer::MacFailure);
    assert_eq!(
        phone.answer_5g_aka(&RAND, &[0; 16], &network()),
        AkaAnswer::Non5gChallenge
    );
    assert!(accepts(
        &mut phone,
        &Subscriber {
            amf: [0, 0],
            ..subscriber()
        },
        seq(1)
    ));
}

#[test]
fn debug_shows_no_key() {
    let subscriber = subscriber();
    let vector = HeVector::generate(&subscriber, seq(1), &RAND, &network());
    let shown = format!(
        "{:?} {:?} {:?}",
        subscriber.credentials, vector.xres_star, vector.kausf
    );
    assert_eq!(shown, "Milenage(Milenage(..)) ResStar(..) Kausf(..)");
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn one_resynchronisation_is_enough(
        card in 2 * JUMP..1 << 47,
        lead in prop_oneof![-3..3i64, (1i64 << 28) - 3..(1 << 28) + 3, -1000..1i64 << 40],
        tuak: bool,
        flipped_bit in 0..112usize,
    ) {
        let mut subscriber = subscriber();
        if tuak {
            subscriber.credentials = Credentials::Tuak(Tuak::new(&[3; 32], &[4; 32], TuakParams::default()).unwrap());
        }
        let card = Sqn::from_u64(card).unwrap();
        let stored = seq(card.seq().checked_add_signed(lead).unwrap());
        let mut phone = Phone::new(&subscriber).with_sqn(card);

        let AkaAnswer::SyncFailure { mut auts } = challenge(&mut phone, &subscriber, card) else {
            return Err(TestCaseError::fail("the card took a used SQN"));
        };
        prop_assert_eq!(verify_auts(&subscriber.credentials, &RAND, &auts), Ok(card));
        prop_assert!(accepts(&mut phone, &subscriber, stored.resynchronise(card, true).next().unwrap()));

        auts[flipped_bit / 8] ^= 1 << (flipped_bit % 8);
        prop_assert_eq!(verify_auts(&subscriber.credentials, &RAND, &auts), Err(BadAuts));
    }
}
