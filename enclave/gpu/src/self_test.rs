//! What a GPU must get right, under throwaway keys, before it sees a real one.

use base16ct::lower::encode_string;
use corekeep_aka::{HomeKey, Plmn, Profile, Suci, Supi, conceal, deconceal_batch};
use corekeep_curves::Backend;

use crate::{Gpu, GpuError};

/// The lengths of user names: around the edges of AES and SHA-256 blocks, and the longest.
const NAME_LENGTHS: [usize; 8] = [1, 16, 17, 55, 56, 64, 120, 248];

/// Compares the GPU with the CPU on good, damaged and invalid SUCIs of both profiles.
pub(crate) fn run(gpu: &Gpu) -> Result<(), GpuError> {
    let keys = [
        key(1, Profile::A),
        key(2, Profile::B),
        key(3, Profile::A),
        key(4, Profile::B),
    ];
    let mut texts = Vec::new();
    for key in &keys {
        let names =
            NAME_LENGTHS.map(|len| Supi::from_nai(&"n".repeat(len), "a.bc").expect("it is a NAI"));
        for (seed, supi) in (1..).zip((0..8).map(imsi).chain(names)) {
            let good = suci(key, &supi, seed);
            let [point, ..] = parse(&good).scheme_output().unwrap_or_default();
            let other = match key.profile() {
                Profile::A => "00".repeat(32),
                Profile::B if seed % 2 == 0 => format!("02{}", encode_string(&[seed; 32])),
                Profile::B => {
                    let ephemeral =
                        HomeKey::new(0, Profile::B, &[seed; 32]).expect("it is in range");
                    encode_string(
                        &ephemeral
                            .public_key_uncompressed()
                            .expect("it is of Profile B"),
                    )
                }
            };
            texts.push(good.replace(point, &other));
            texts.push(format!("{}00", &good[..good.len() - 2]));
            texts.push(good);
        }
    }
    let sucis: Vec<_> = texts.iter().map(|text| parse(text)).collect();
    let mut expected = vec![None; sucis.len()];
    deconceal_batch(&keys, Backend::best(), &sucis, |index, supi| {
        expected[index] = Some(supi)
    });
    let mut right = 0;
    gpu.deconceal(&keys, &sucis, &mut |index, supi| {
        right += usize::from(expected[index].take() == Some(supi));
    })?;
    match sucis.len() - right {
        0 => Ok(()),
        wrong => Err(GpuError::Failed(format!(
            "{wrong} of {} results differ from the CPU's",
            sucis.len()
        ))),
    }
}

pub(crate) fn key(id: u8, profile: Profile) -> HomeKey {
    let mut byte = id;
    let secret = [(); 32].map(|()| {
        byte = byte.wrapping_mul(37).wrapping_add(11);
        byte
    });
    HomeKey::new(id, profile, &secret).expect("it is in range")
}

pub(crate) fn imsi(number: u8) -> Supi {
    Supi::from_msin(&home(), &format!("{number:010}")).expect("it is an MSIN")
}

pub(crate) fn suci(key: &HomeKey, supi: &Supi, seed: u8) -> String {
    conceal(supi, &home(), "0", Some(&key.public_key()), &[seed; 32]).expect("the inputs are valid")
}

pub(crate) fn parse(text: &str) -> Suci<'_> {
    Suci::parse(text).expect("it was made here")
}

fn home() -> Plmn {
    Plmn::new("001", "01").expect("it is a PLMN")
}
