//! The audit finds a secret wherever and however it lies, and never calls the unread clean.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Command, Stdio};

use corekeep_audit::{
    Finding, Form, Needles, NeedlesBuilder, Verdict, examine_files, examine_process,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const KEY: &[u8; 16] = b"\x9b\x03\xe1\x57\xc8\x2d\xf4\x6a\x11\xbe\x70\xd9\x45\x8c\x3f\xa2";

fn needles(secret: &[u8]) -> Needles {
    let mut builder = NeedlesBuilder::default();
    builder.add("the key", secret);
    builder.build()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The forms in which secrets are found when `stream` arrives `piece` bytes at a time.
fn forms(needles: &Needles, stream: &[u8], piece: usize) -> Vec<Form> {
    let mut scanner = needles.scanner();
    stream.chunks(piece).for_each(|piece| scanner.feed(piece));
    let (read, findings) = scanner.finish();
    assert_eq!(read, stream.len() as u64);
    findings.iter().map(|finding| finding.form).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_secret_is_found_in_each_form_however_the_stream_is_cut(
        secret in prop_oneof![vec(any::<u8>(), 16), vec(any::<u8>(), 32)],
        before in "[0-9a-fx ]{0,40}", after: Vec<u8>, piece in 1..50_usize,
    ) {
        let needles = needles(&secret);
        let grouped = secret.chunks(4).map(hex).collect::<Vec<_>>().join(" ");
        for (written, form) in [
            (secret.clone(), Form::Raw),
            (hex(&secret).into(), Form::Hex),
            (hex(&secret).to_uppercase().into(), Form::Hex),
            (grouped.into(), Form::Hex),
        ] {
            let stream = [before.as_bytes(), &written, &after].concat();
            prop_assert_eq!(forms(&needles, &stream, piece), [form]);
        }
    }

    #[test]
    fn a_near_miss_is_not_a_finding(mut secret: [u8; 16], at in 0..16_usize, flip in 1..=255_u8) {
        let needles = needles(&secret);
        secret[at] ^= flip;
        prop_assert_eq!(forms(&needles, &[&secret, hex(&secret).as_bytes()].concat(), 7), []);
    }

    #[test]
    fn a_clamped_scalar_is_still_found(mut scalar: [u8; 32]) {
        let needles = needles(&scalar);
        (scalar[0], scalar[31]) = (!scalar[0], !scalar[31]);
        prop_assert_eq!(forms(&needles, &scalar, 32), [Form::Raw]);
    }
}

#[test]
fn each_of_many_secrets_is_found_under_its_own_name() {
    let key = |n: u128| {
        u128::from_be_bytes(*KEY)
            .wrapping_mul(2 * n + 1)
            .to_be_bytes()
    };
    let mut builder = NeedlesBuilder::default();
    for n in 0..50_000 {
        builder.add(if n < 20_000 { "K" } else { "OPc" }, &key(n));
    }
    let needles = builder.build();
    let mut scanner = needles.scanner();
    (0..60_000).for_each(|n| scanner.feed(&key(n)));
    let found = |secret, matches| Finding {
        secret,
        form: Form::Raw,
        matches,
    };
    assert_eq!(
        scanner.finish().1,
        [found("K", 20_000), found("OPc", 30_000)]
    );
}

#[test]
fn patterns_are_counted_as_not_looked_for() {
    for pattern in [vec![0; 16], vec![0x11; 32], (0..16).collect()] {
        let needles = needles(&pattern);
        assert_eq!((needles.secrets, needles.too_regular), (0, 1));
    }
}

#[test]
fn every_file_but_the_exempt_one_is_searched_to_its_end() {
    let dir = tempfile::tempdir().unwrap();
    let path = |name| dir.path().join(name);
    fs::create_dir_all(path("a/b")).unwrap();
    // The key straddles two reads.
    fs::write(
        path("a/b/large"),
        [&vec![0; (1 << 20) - 8][..], KEY].concat(),
    )
    .unwrap();
    fs::write(path("empty"), "").unwrap();
    fs::write(path("owner.key"), hex(KEY)).unwrap();
    fs::write(path("owner.key.old"), hex(KEY)).unwrap();
    symlink(dir.path(), path("a/circle")).unwrap();
    symlink("knot", path("knot")).unwrap();

    let examined = examine_files(&needles(KEY), dir.path(), &path("owner.key"));
    let verdicts: Vec<_> = examined
        .iter()
        .map(|file| (Path::new(&file.name).to_owned(), file.verdict))
        .collect();
    let expected = [
        (path("a/b/large"), Verdict::Leak),
        (path("empty"), Verdict::Clean),
        (path("knot"), Verdict::NotExamined),
        (path("owner.key.old"), Verdict::Leak),
    ];
    assert_eq!(verdicts, expected);
}

#[test]
fn a_process_is_clean_until_it_holds_the_secret_and_unexamined_once_it_has_ended() {
    let needles = needles(KEY);
    // It reads the clock, which maps pages of the kernel's that nobody can read through /proc.
    let script = "while read -r line; do echo $EPOCHREALTIME; done";
    let mut shell = Command::new("bash")
        .args(["-c", script])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut input, mut output) = (
        shell.stdin.take().unwrap(),
        BufReader::new(shell.stdout.take().unwrap()),
    );
    let pid = shell.id();
    for (line, verdict) in [
        ("nothing".into(), Verdict::Clean),
        (hex(KEY), Verdict::Leak),
    ] {
        writeln!(input, "{line}").unwrap();
        output.read_line(&mut String::new()).unwrap();
        let examination = examine_process(&needles, "shell", pid);
        assert_eq!(examination.verdict, verdict, "{:?}", examination.reason);
    }
    drop(input);
    shell.wait().unwrap();
    assert_eq!(
        examine_process(&needles, "shell", pid).verdict,
        Verdict::NotExamined
    );
}
