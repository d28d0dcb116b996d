//! The whole deconcealment, from a SUCI's text to its SUPI, beside aws-lc-rs's bare key agreement:
//! `cargo bench -p corekeep-aka`.

#[path = "../../curves/benches/race/mod.rs"]
mod race;

use aws_lc_rs::agreement::{ECDH_P256, X25519};
use corekeep_aka::{HomeKey, Plmn, Profile, Suci, Supi, conceal, deconceal_batch};
use race::Race;

fn main() {
    let home: Plmn = "001-01".parse().unwrap();
    let supi = |n: u8| Supi::from_msin(&home, &format!("{n:010}")).unwrap();
    let supis: Vec<_> = (0..64).map(supi).collect();

    for (profile, curve) in [(Profile::A, &X25519), (Profile::B, &ECDH_P256)] {
        let keys = [HomeKey::new(1, profile, &[0x6b; 32]).unwrap()];
        let public = keys[0].public_key();
        let hide = |(supi, fill)| conceal(supi, &home, "0", Some(&public), &[fill; 32]).unwrap();
        let texts: Vec<_> = supis.iter().zip(1..).map(hide).collect();

        let title = format!("Profile {profile}");
        Race::new(&title, curve, public.as_bytes()).run(|backend, size| {
            let parse = |text| Suci::parse(text).unwrap();
            let sucis: Vec<_> = texts[..size]
                .iter()
                .map(String::as_str)
                .map(parse)
                .collect();
            deconceal_batch(&keys, backend, &sucis, |index, supi| {
                assert!(supi.as_ref() == Ok(&supis[index]));
            });
        });
    }
}
