//! Authentications that succeed.

use corekeep_aka::{Method, Profile, Subscriber};

use crate::support::{Deployment, Phone, cards, eap_card, tuak_card};

#[test]
fn every_identity_method_and_algorithm_authenticates() {
    let mut all = cards(1, 2);
    all[1].supi = "nai-meter17@factory.example".parse().unwrap();
    all.extend([tuak_card(2, 16), tuak_card(3, 32), eap_card(4)]);
    all.push(Subscriber {
        method: Method::EapAkaPrime,
        ..tuak_card(5, 32)
    });
    all.push(Subscriber {
        supi: "nai-valve3@factory.example".parse().unwrap(),
        ..eap_card(6)
    });
    let deployment = Deployment::with(&all);
    let a = deployment.home_key(1, Profile::A);
    let b = deployment.home_key(2, Profile::B);
    let server = deployment.serve();

    for card in &all {
        let mut phone = Phone::new(card);
        phone.authenticate(&server.sbi);
        for key in [&a, &b] {
            phone = phone.concealing(key);
            phone.authenticate(&server.sbi);
        }
        phone.by_supi().authenticate(&server.sbi);
    }
}
