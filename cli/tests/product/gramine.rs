//! `gramine build`, and servers under Gramine. The ignored tests need an installed Gramine.

use std::fs;

use corekeep_aka::Profile;
use serde_json::{Value, json};

use crate::support::gramine::{installed, program};
use crate::support::{Deployment, Phone, Run, cards, corekeep, hex, run};

fn prefix() -> String {
    installed().expect("COREKEEP_TEST_GRAMINE is not the prefix of an installed Gramine")
}

fn deployment() -> Deployment {
    let deployment = Deployment::new();
    deployment.configure(&format!("gramine.prefix = {:?}", prefix()));
    deployment
}

fn build(deployment: &Deployment, program: &str, more: &[&str]) -> Run {
    deployment.run(&[&["gramine", "build", "--json", "--program", program], more].concat())
}

#[test]
fn without_gramine_the_message_says_how_to_get_it() {
    let deployment = Deployment::new();
    deployment.configure("gramine.prefix = 'nowhere'");

    let words = "nowhere/bin has no Gramine; install Gramine";
    deployment.run(&["gramine", "build"]).fails(words);
    for backend in ["gramine", "gramine-direct"] {
        deployment.try_serve(&["--backend", backend]).fails(words);
    }
    for size in ["100", "32", "1G"] {
        (deployment.run(&["gramine", "build", "--size", size])).misused("a power of two");
    }
    (deployment.run(&["bench", "auth", "--threads", "1"])).misused("--backend");
    for (setting, words) in [
        ("store = 'sqlite:elsewhere'", "only these tables"),
        ("enclave.backend = 'gramine'", "with --backend"),
        ("gramine.prefix = /usr", "double quotes"),
    ] {
        (deployment.run(&["bench", "auth", "--set", setting])).misused(words);
    }
}

#[test]
#[ignore = "needs COREKEEP_TEST_GRAMINE"]
fn a_signed_bundle_serves_under_gramine_direct_which_is_named_as_no_protection() {
    let (deployment, cards) = (deployment(), cards(1, 1));
    deployment.import(&cards);
    deployment.configure("enclave.workers = 16");
    let key = deployment.home_key(1, Profile::A);
    let direct = ["--backend", "gramine-direct"];
    (deployment.try_serve(&direct)).fails("corekeep gramine build");
    build(&deployment, program(), &[]).ok();

    let server = deployment.serve_with(&direct);
    (Phone::new(&cards[0]).concealing(&key)).authenticate(&server.sbi);
    let enclave = &server.status()["enclave"];
    assert_eq!(enclave["backend"], "gramine-direct");
    assert_eq!(enclave["evidence_from_hardware"], false);
    assert!(enclave["exposed_to"].to_string().contains("memory reads"));
    let loader = fs::read_link(format!("/proc/{}/exe", server.enclave())).unwrap();
    assert!(loader.ends_with("direct/libpal.so") || loader.ends_with("direct/loader"));

    if !fs::exists("/dev/sgx_enclave").unwrap() {
        (deployment.try_serve(&["--backend", "gramine"])).fails("needs the SGX device");
    }
}

#[test]
#[ignore = "needs COREKEEP_TEST_GRAMINE"]
fn mrenclave_follows_the_program_and_the_size_and_not_the_folder_or_the_signer() {
    let (here, there) = (deployment(), deployment());
    let mut bytes = fs::read(program()).unwrap();
    let copy = there.file("renamed", &bytes);
    bytes.push(0);
    let longer = there.file("longer", &bytes);

    let first = build(&here, program(), &[]).json();
    let second = build(&there, &copy, &[]).json();
    assert_eq!(first["mrenclave"], second["mrenclave"]);
    assert_ne!(first["mrsigner"], second["mrsigner"]);
    for (program, more) in [(&longer, &[][..]), (&copy, &["--size", "128"])] {
        let other = build(&there, program, more).json();
        assert_ne!(other["mrenclave"], first["mrenclave"]);
    }
    // ENCLAVEHASH in SIGSTRUCT (Intel SDM, volume 3D).
    let signature = fs::read(here.dir.join("gramine/corekeep-gramine.sig")).unwrap();
    assert_eq!(first["mrenclave"], hex(&signature[960..992]));
}

#[test]
#[ignore = "needs COREKEEP_TEST_GRAMINE"]
fn the_manifest_trusts_the_program_and_its_c_library_and_nothing_else() {
    let deployment = deployment();
    let key = deployment
        .scratch()
        .join("signer.pem")
        .display()
        .to_string();
    let mut openssl = std::process::Command::new("openssl");
    run(openssl.args(["genrsa", "-3", "-out", &key, "3072"]), "").ok();
    let [first, second] = [(); 2].map(|()| build(&deployment, program(), &["--key", &key]).json());
    assert_eq!(first, second);

    let bundle = deployment.dir.join("gramine");
    let text = fs::read_to_string(bundle.join("corekeep-gramine.manifest.sgx")).unwrap();
    for word in ["insecure", "allowed_", "file:/"] {
        assert!(!text.contains(word), "{text}");
    }
    let manifest: Value = toml::from_str(&text).unwrap();
    assert_eq!(manifest["sgx"]["debug"], false);
    assert_eq!(
        manifest["sgx"]["trusted_files"].as_array().unwrap().len(),
        3
    );
    let files = [
        "corekeep-gramine",
        "lib/ld-linux-x86-64.so.2",
        "lib/libc.so.6",
    ];
    assert_eq!(first["trusted_files"], json!(files));

    let mut bytes = fs::read(bundle.join(files[0])).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(bundle.join(files[0]), bytes).unwrap();
    (deployment.try_serve(&["--backend", "gramine-direct"])).fails("Operation not permitted");
}

#[test]
#[ignore = "needs COREKEEP_TEST_GRAMINE"]
fn a_failed_build_says_why_and_changes_nothing() {
    let deployment = deployment();
    build(&deployment, program(), &["--unsigned"]).ok();
    let state = || {
        let entries = deployment.dir.read_dir().unwrap().count();
        (
            entries,
            fs::read(deployment.dir.join("gramine/bundle.json")).unwrap(),
        )
    };
    let (before, text) = (state(), deployment.file("text", "not a program"));

    build(&deployment, "absent", &[]).fails("cargo install");
    build(&deployment, &text, &[]).fails("is not a program");
    build(&deployment, "/bin/true", &[]).fails("does not answer under gramine-direct");
    build(&deployment, program(), &["--key", &text]).fails("gramine-sgx-sign failed");
    let taken = deployment.dir.to_str().unwrap();
    build(&deployment, program(), &["--output", taken]).fails("name another folder");
    assert_eq!(state(), before);
}

#[test]
#[ignore = "needs COREKEEP_TEST_GRAMINE"]
fn the_benchmark_fills_its_tables_under_gramine_direct() {
    let report = tables(&[
        "gramine-direct",
        "--program",
        program(),
        "--sizes",
        "128,512",
    ]);
    assert_eq!(report["tables"]["sizes"][1]["setting"], 512);
    assert!(
        report["tables"]["threads"][0]["system_calls"]
            .as_f64()
            .unwrap()
            > 0.0
    );
}

#[test]
fn the_benchmark_fills_its_tables_on_the_process_back_end() {
    assert_eq!(tables(&["process"])["tables"]["sizes"], json!([]));
}

fn tables(backend: &[&str]) -> Value {
    let (scratch, mut bench) = (tempfile::tempdir().unwrap(), corekeep());
    bench
        .args(["bench", "auth", "--only-tables", "--json", "--scratch", "."])
        .args(["--subscribers", "50", "--count", "100", "--rounds", "1"])
        .args(["--threads", "2", "--backend"])
        .args(backend)
        .envs(installed().map(|prefix| ("COREKEEP_GRAMINE", prefix)));
    let report = run(bench.current_dir(scratch.path()), "").json();

    assert_eq!(report["figures"][0]["name"], "load_ms");
    let tables = &report["tables"];
    assert_eq!(tables["backend"], backend[0]);
    for (place, role) in ["udm", "ausf", "amf"].into_iter().enumerate() {
        let row = &tables["roles"][place];
        assert_eq!(row["role"], role);
        for figure in [
            "/load_ms",
            "/first_us",
            "/total_us/enclave",
            "/steady_us/unprotected",
        ] {
            assert!(row.pointer(figure).unwrap().as_f64().unwrap() > 0.0);
        }
        assert!(row["function_us"]["enclave"].is_number());
    }
    assert!(tables["threads"][0]["rate"].as_f64().unwrap() > 0.0);
    assert_eq!(scratch.path().read_dir().unwrap().count(), 0);
    report
}
