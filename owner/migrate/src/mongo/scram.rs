//! SCRAM-SHA-256 (RFC 5802 and RFC 7677), which every MongoDB user has had by default since 4.0.

use anyhow::{Context, Result, anyhow, ensure};
use aws_lc_rs::{digest, hmac, pbkdf2};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bson::spec::BinarySubtype;
use bson::{Binary, rawdoc};
use zeroize::Zeroizing;

use super::{Connection, NOT_MONGODB, Reply};

/// RFC 7677's least, and few enough that a server cannot keep us busy.
const ITERATIONS: std::ops::RangeInclusive<u32> = 4096..=2_000_000;

pub(super) fn sign_in(
    connection: &mut Connection,
    database: &str,
    user: &str,
    password: &str,
) -> Result<()> {
    let nonce = STANDARD.encode(rand::random::<[u8; 24]>());
    let first = format!(
        "n={},r={nonce}",
        user.replace('=', "=3D").replace(',', "=2C")
    );
    let opening = format!("n,,{first}");
    let start =
        rawdoc! { "saslStart": 1, "mechanism": "SCRAM-SHA-256", "payload": binary(&opening) };
    let challenge = connection.run(database, start)?;
    let id = challenge
        .body()?
        .get_i32("conversationId")
        .or(Err(anyhow!(NOT_MONGODB)))?;
    let mut send = |text: &str| {
        let step = rawdoc! { "saslContinue": 1, "conversationId": id, "payload": binary(text) };
        connection.run(database, step)
    };

    let (answer, expected) = answer(password, &nonce, &first, payload(&challenge)?)?;
    let mut last = send(&answer)?;
    ensure!(
        payload(&last)?.split(',').next() == Some(&expected),
        "the server cannot show that it knows the password, so it may be an impostor"
    );
    let is_done = |reply: &Reply| {
        reply
            .body()
            .is_ok_and(|it| it.get_bool("done").unwrap_or(false))
    };
    if !is_done(&last) {
        last = send("")?;
    }
    ensure!(is_done(&last), NOT_MONGODB);
    Ok(())
}

/// The client's final message, and the server's that must follow.
fn answer(password: &str, nonce: &str, first: &str, challenge: &str) -> Result<(String, String)> {
    let attribute = |name| challenge.split(',').find_map(|it| it.strip_prefix(name));
    let joint_nonce = attribute("r=").filter(|joint| joint.starts_with(nonce));
    let salt = attribute("s=").and_then(|salt| STANDARD.decode(salt).ok());
    let iterations = (attribute("i=").and_then(|count| count.parse().ok()))
        .filter(|count| ITERATIONS.contains(count))
        .and_then(std::num::NonZero::new);
    let ((joint_nonce, salt), iterations) = (joint_nonce.zip(salt).zip(iterations))
        .context("the server's challenge does not follow SCRAM-SHA-256")?;

    let password = stringprep::saslprep(password).or(Err(anyhow!(
        "the password has a character that SCRAM forbids, such as a line break"
    )))?;
    let mut salted = Zeroizing::new([0; 32]);
    pbkdf2::derive(
        pbkdf2::PBKDF2_HMAC_SHA256,
        iterations,
        &salt,
        password.as_bytes(),
        &mut *salted,
    );
    let mac = |key: &[u8], text: &str| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text.as_bytes())
    };
    let unproven = format!("c=biws,r={joint_nonce}");
    let transcript = format!("{first},{challenge},{unproven}");
    let client_key = mac(&*salted, "Client Key");
    let stored_key = digest::digest(&digest::SHA256, client_key.as_ref());
    let signature = mac(stored_key.as_ref(), &transcript);
    let pairs = client_key.as_ref().iter().zip(signature.as_ref());
    let proof: Vec<u8> = pairs.map(|(a, b)| a ^ b).collect();
    let verifier = mac(mac(&*salted, "Server Key").as_ref(), &transcript);
    Ok((
        format!("{unproven},p={}", STANDARD.encode(proof)),
        format!("v={}", STANDARD.encode(verifier)),
    ))
}

fn binary(text: &str) -> Binary {
    Binary {
        subtype: BinarySubtype::Generic,
        bytes: text.into(),
    }
}

fn payload(reply: &Reply) -> Result<&str> {
    let payload = reply.body()?.get_binary("payload").ok();
    payload
        .and_then(|it| str::from_utf8(it.bytes).ok())
        .context(NOT_MONGODB)
}

#[cfg(test)]
mod tests {
    use super::answer;

    const NONCE: &str = "rOprNGfwEbeRWgbNEkqO";
    const CHALLENGE: &str =
        "r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0,s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096";

    #[test]
    fn the_exchange_of_rfc_7677() {
        let (ours, theirs) =
            answer("pencil", NONCE, &format!("n=user,r={NONCE}"), CHALLENGE).unwrap();
        assert!(ours.ends_with("$k0,p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="));
        assert_eq!(theirs, "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=");
    }

    #[test]
    fn weak_endless_and_replayed_challenges_get_no_answer() {
        for (from, to) in [("4096", "1"), ("4096", "4000000000"), ("r=r", "r=x")] {
            assert!(answer("pencil", NONCE, "", &CHALLENGE.replace(from, to)).is_err());
        }
    }
}
