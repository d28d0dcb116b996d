//! EAP-AKA' packets, as the server and as the simulated phone read them.

use std::sync::LazyLock;

use corekeep_aka::eap::{Challenge, Outcome, check_response};
use corekeep_aka::sim::Phone;
use corekeep_aka::{EapVector, Sqn};

use crate::fixture::{network, subscribers};

const ID: u8 = 7;

static EXCHANGE: LazyLock<(EapVector, Challenge, Phone)> = LazyLock::new(|| {
    let [_, subscriber] = subscribers();
    let vector = EapVector::generate(&subscriber, Sqn::ZERO.next().unwrap(), &[3; 16], &network());
    let challenge = Challenge::new(ID, &vector, &subscriber.supi, &network());
    (vector, challenge, Phone::new(&subscriber))
});

fn answer(phone: &mut Phone) -> Vec<u8> {
    phone
        .answer_eap(EXCHANGE.1.packet.as_bytes(), &network())
        .unwrap()
        .packet()
        .into()
}

pub fn run(input: &[u8]) {
    let (vector, challenge, phone) = &*EXCHANGE;
    if let Ok(Outcome::Authenticated) = check_response(input, ID, &challenge.k_aut, &vector.xres) {
        // What follows an EAP packet's own length is padding (RFC 3748 4.1).
        assert!(
            input.starts_with(&answer(&mut phone.clone())),
            "a forged response passed"
        );
    }
    let _ = phone.clone().answer_eap(input, &network());
}

pub fn seeds() -> Vec<Vec<u8>> {
    // The second answer is a synchronisation failure.
    let mut phone = EXCHANGE.2.clone();
    vec![
        EXCHANGE.1.packet.as_bytes().into(),
        answer(&mut phone),
        answer(&mut phone),
    ]
}
