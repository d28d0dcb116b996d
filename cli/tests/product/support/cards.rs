//! Made-up cards. The same seed gives the same keys; card `n` always has the same IMSI.

use std::fmt::Write;

use corekeep_aka::{Credentials, Method, Milenage, Subscriber, Tuak, TuakParams};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::hex;

fn card(number: usize, credentials: Credentials) -> Subscriber {
    Subscriber {
        supi: format!("imsi-0010173{number:08}").parse().unwrap(),
        method: Method::FiveGAka,
        credentials,
        amf: Subscriber::DEFAULT_AMF,
    }
}

/// Cards 0 to `count` - 1, with Milenage and 5G-AKA.
pub fn cards(seed: u64, count: usize) -> Vec<Subscriber> {
    let mut random = StdRng::seed_from_u64(seed);
    let mut keys = || Credentials::Milenage(Milenage::new(&random.random(), &random.random()));
    (0..count).map(|number| card(number, keys())).collect()
}

/// Card `number`, with Milenage and EAP-AKA'.
pub fn eap_card(number: usize) -> Subscriber {
    let credentials = cards(!(number as u64), 1).remove(0).credentials;
    Subscriber {
        method: Method::EapAkaPrime,
        ..card(number, credentials)
    }
}

/// Card `number`, with TUAK, a K of 16 or 32 bytes, and 5G-AKA.
pub fn tuak_card(number: usize, k_bytes: usize) -> Subscriber {
    let [k, topc]: [[u8; 32]; 2] = StdRng::seed_from_u64(number as u64).random();
    let tuak = Tuak::new(&k[..k_bytes], &topc, TuakParams::default()).unwrap();
    card(number, Credentials::Tuak(tuak))
}

/// The file that `subscriber import` takes.
pub fn csv(cards: &[Subscriber]) -> String {
    let mut text = String::from("imsi,k,opc,topc,algorithm,method\n");
    for card in cards {
        let (supi, method, keys) = (&card.supi, card.method, &card.credentials);
        let (k, operator) = (hex(keys.k()), hex(keys.operator_key()));
        match keys {
            Credentials::Milenage(_) => writeln!(text, "{supi},{k},{operator},,milenage,{method}"),
            Credentials::Tuak(_) => writeln!(text, "{supi},{k},,{operator},tuak,{method}"),
        }
        .unwrap();
    }
    text
}
