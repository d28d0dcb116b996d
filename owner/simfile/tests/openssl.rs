//! Key files as the `openssl` command writes them. Without it the tests are reported as ignored.

use std::io::Write;
use std::process::{Command, Stdio};

use corekeep_aka::{HomeKey, Profile};
use corekeep_simfile::{KeyFileError as E, read_home_key};
use libtest_mimic::{Arguments, Trial};

const X25519: &str = "genpkey -algorithm X25519";
const P256: &str = "ecparam -name prime256v1 -genkey";

fn main() {
    let is_absent = Command::new("openssl").arg("version").output().is_err();
    let tests: [(&str, fn()); 2] = [
        ("every_form_gives_the_key", every_form_gives_the_key),
        ("wrong_files_are_named", wrong_files_are_named),
    ];
    let trials = tests.map(|(name, test)| {
        let trial = Trial::test(name, move || {
            test();
            Ok(())
        });
        trial
            .with_kind("needs openssl")
            .with_ignored_flag(is_absent)
    });
    libtest_mimic::run(&Arguments::from_args(), trials.into()).exit();
}

fn every_form_gives_the_key() {
    for (profile, command) in [(Profile::A, X25519), (Profile::B, P256)] {
        let pem = openssl(command, b"");
        let text = String::from_utf8(pem.clone()).unwrap();
        let mut files = vec![
            openssl("pkey -outform DER", &pem),
            openssl("pkey -text", &pem),
            openssl("pkcs8 -topk8 -nocrypt", &pem),
            openssl("pkcs8 -topk8 -nocrypt -outform DER", &pem),
            [openssl("pkey -pubout", &pem), pem.clone()].concat(),
            format!("\u{feff}{}", text.replace('\n', " \r\n    ")).into_bytes(),
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect(),
            pem.clone(),
        ];
        if profile == Profile::B {
            files.extend(
                ["ec -no_public", "ec -conv_form compressed"].map(|form| openssl(form, &pem)),
            );
        }

        let public = openssl("pkey -pubout -outform DER", &pem);
        for file in files {
            let key = HomeKey::new(1, profile, &read_home_key(profile, &file).unwrap()).unwrap();
            let point = key
                .public_key_uncompressed()
                .map_or_else(|| key.public_key().as_bytes().to_vec(), Vec::from);
            assert!(public.ends_with(&point));
        }
    }
}

fn wrong_files_are_named() {
    let (a, b) = (openssl(X25519, b""), openssl(P256, b""));
    let mut mismatched = openssl("ec -outform DER", &b);
    mismatched[20] ^= 1;
    assert_eq!(
        read_home_key(Profile::A, &b),
        Err(E::OtherProfile(Profile::B))
    );
    for (file, error) in [
        (openssl("pkey -pubout", &b), E::PublicKey),
        (openssl("pkey -pubout -outform DER", &b), E::PublicKey),
        (openssl("pkcs8 -topk8 -passout pass:test", &b), E::Encrypted),
        (
            openssl("pkcs8 -topk8 -passout pass:test -outform DER", &b),
            E::Encrypted,
        ),
        (openssl("ec -aes128 -passout pass:test", &b), E::Encrypted),
        (
            openssl("genpkey -algorithm ED25519", b""),
            E::OtherAlgorithm,
        ),
        (
            openssl("ecparam -name secp256k1 -genkey", b""),
            E::OtherAlgorithm,
        ),
        (
            openssl("ecparam -name secp384r1 -genkey", b""),
            E::OtherAlgorithm,
        ),
        (openssl("ec -param_enc explicit", &b), E::OtherAlgorithm),
        (b[..b.len() - 60].to_vec(), E::Damaged),
        (mismatched, E::Damaged),
        ([&b[..], &b].concat(), E::SeveralKeys),
        (a, E::OtherProfile(Profile::A)),
    ] {
        assert_eq!(
            read_home_key(Profile::B, &file),
            Err(error),
            "{}",
            String::from_utf8_lossy(&file)
        );
    }
}

fn openssl(arguments: &str, input: &[u8]) -> Vec<u8> {
    let mut child = Command::new("openssl")
        .args(arguments.split(' '))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(
        output.status.success(),
        "openssl {arguments}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    output.stdout
}
