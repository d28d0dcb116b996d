//! Checks under valgrind that no branch or address in either curve depends on the secret key.
//!
//!     cargo test --release -p corekeep-curves --test constant_time
//!
//! The test runs itself under memcheck with the key marked as undefined memory. Memcheck follows
//! that mark through every instruction and reports any jump or address computed from it. Two
//! planted leaks must be reported: they use the shared secrets, so they also show that the mark
//! survives the whole computation.
//!
//! Valgrind cannot run AVX-512, so the IFMA kernels run on the model of their instructions.
//!
//! Without valgrind the test says that it was skipped, or fails if `COREKEEP_REQUIRE_VALGRIND` is set.

#[path = "curves/model.rs"]
mod model;

use std::hint::black_box;
use std::io::ErrorKind;
use std::process::{self, Command, Stdio};
use std::{array, env};

use corekeep_curves::{Backend, Engine, SharedSecret, p256, x25519};

/// Tells the copy under valgrind which back end to run and which leak to plant.
const CASE: &str = "COREKEEP_CONSTANT_TIME_CASE";
const REPORTED: i32 = 99;

/// Each leak, with the report it must cause.
const LEAKS: [(&str, Option<&str>); 3] = [
    ("no leak", None),
    (
        "planted branch",
        Some("Conditional jump or move depends on uninitialised"),
    ),
    ("planted lookup", Some("Use of uninitialised value")),
];

fn main() {
    if let Ok(case) = env::var(CASE) {
        return subject(&case);
    }
    let version = Command::new("valgrind").arg("--version").output();
    if version.is_err_and(|error| error.kind() == ErrorKind::NotFound) {
        let required = env::var_os("COREKEEP_REQUIRE_VALGRIND").is_some();
        assert!(!required, "valgrind is required but not installed");
        return println!("constant time: skipped, because valgrind is not installed");
    }
    for backend in Backend::ALL {
        if backend != Backend::Ifma && !backend.is_available() {
            println!("constant time, {backend}: skipped, because this CPU cannot run it");
            continue;
        }
        for curve in ["X25519", "P-256"] {
            for (leak, report) in LEAKS {
                check(&format!("{curve}, {backend}, {leak}"), report);
            }
        }
    }
}

fn check(case: &str, report: Option<&str>) {
    let output = Command::new("valgrind")
        .args([
            "--quiet",
            "--vgdb=yes",
            &format!("--error-exitcode={REPORTED}"),
        ])
        .arg(env::current_exe().unwrap())
        .env(CASE, case)
        .output()
        .unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    let status = if report.is_some() { REPORTED } else { 0 };
    assert_eq!(output.status.code(), Some(status), "{case}:\n{log}");
    assert!(
        report.is_none_or(|text| log.contains(text)),
        "{case}:\n{log}"
    );
    let verdict = if report.is_some() { "caught" } else { "clean" };
    println!("constant time, {case}: {verdict}");
}

fn subject(case: &str) {
    let (curve, rest) = case.split_once(", ").unwrap();
    let (backend, leak) = rest.split_once(", ").unwrap();
    let engine = match Backend::ALL.into_iter().find(|b| b.to_string() == backend) {
        Some(Backend::Ifma) => Engine::on::<model::Model>(),
        Some(backend) if backend.is_available() => backend.into(),
        _ => panic!("valgrind hides {backend}"),
    };
    let consume = &mut |_, secret: Option<&SharedSecret>| {
        let byte = black_box(secret).map_or(0, |secret| secret.as_bytes()[0]);
        match leak {
            "planted branch" if byte & 1 == 1 => println!("odd"),
            "planted lookup" => _ = black_box(black_box(&[0u8; 256])[usize::from(byte)]),
            _ => {}
        }
    };

    // A batch that leaves lanes idle, and one that leaves a lone point.
    if curve == "X25519" {
        let key = &mut x25519::SecretKey::from_bytes(&[0x6b; 32]);
        mark_undefined(key);
        // The first has low order.
        let points: [_; 9] = array::from_fn(|i| [u8::try_from(i).unwrap(); 32]);
        key.agree_batch_on(engine, &points[..3], consume);
        key.agree_batch_on(engine, &points, consume);
        black_box((key.public_key(), key.agree(&points[1])));
    } else {
        let key = &mut p256::SecretKey::from_bytes(&[0x6b; 32]).unwrap();
        let (good, mut zero) = (key.public_key_compressed(), [0; 33]);
        mark_undefined(key);
        // The first is no point, and the second has the x that takes a path of its own.
        zero[0] = 2;
        let points: [&[u8]; 10] = array::from_fn(|i| [&[][..], &zero, &good][i.min(2)]);
        key.agree_batch_on(engine, &points[..3], consume);
        key.agree_batch_on(engine, &points, consume);
        black_box(key.agree(&good));
    }
}

/// Asks memcheck through `vgdb`, which comes with valgrind and needs no C header or `unsafe`.
fn mark_undefined<Key>(key: &mut Key) {
    let mut vgdb = Command::new("vgdb")
        .args([&format!("--pid={}", process::id()), "--max-invoke-ms=0"])
        .args([
            "make_memory",
            "undefined",
            &format!("{:p}", black_box(&mut *key)),
            &size_of::<Key>().to_string(),
        ])
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    // Valgrind looks for commands only while the program runs, so this must not block.
    while vgdb.try_wait().unwrap().is_none() {}
    assert!(vgdb.wait().unwrap().success());
    black_box(key);
}
