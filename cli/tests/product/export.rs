//! The owner can take every key out again.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use corekeep_aka::{Profile, Subscriber};
use serde_json::Value;

use crate::support::{Deployment, Phone, cards, eap_card, hex, tuak_card};

fn sorted_export(deployment: &Deployment) -> Vec<String> {
    let run = deployment.run(&["subscriber", "export", "-"]).ok();
    assert!(run.stderr.contains("keys in the clear"), "{run:?}");
    let mut lines: Vec<_> = run.stdout.lines().map(String::from).collect();
    lines.sort();
    lines
}

/// Two Milenage cards, of which the first has authenticated, then EAP-AKA', TUAK and a NAI.
fn mixed() -> (Deployment, Vec<Subscriber>, u64) {
    let nai = Subscriber {
        supi: "nai-=1+1@example.org".parse().unwrap(),
        ..eap_card(9)
    };
    let all = [cards(1, 2), vec![eap_card(2), tuak_card(3, 32), nai]].concat();
    let deployment = Deployment::with(&all);
    let mut phone = Phone::new(&all[0]).at_sqn(0x1000);
    phone.authenticate_out_of_step(&deployment.serve().sbi);
    deployment
        .run(&["subscriber", "suspend", all[1].supi.as_str()])
        .ok();
    (deployment, all, phone.sqn())
}

#[test]
fn another_deployment_reads_the_csv_back_identically() {
    let (old, all, sqn) = mixed();
    let tuak = format!(
        "imsi,k,topc,res_bits,keccak_iterations,amf\n001019,{0},{0}{0},128,3,9001",
        "5e".repeat(16)
    );
    old.run_with_input(&["subscriber", "import", "-"], tuak)
        .ok();
    let file = old.scratch().join("cards.csv");
    let name = file.to_str().unwrap();
    assert_eq!(old.json(&["subscriber", "export", name])["exported"], 6);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let new = Deployment::new();
    new.run(&["subscriber", "import", name]).ok();
    assert_eq!(sorted_export(&new), sorted_export(&old));
    assert_eq!(
        new.json(&["subscriber", "list"]),
        old.json(&["subscriber", "list"])
    );
    let server = new.serve();
    Phone::new(&all[0]).at_sqn(sqn).authenticate(&server.sbi);
    Phone::new(&all[1]).start(&server.sbi).expect(403);
    for card in &all[2..4] {
        Phone::new(card).authenticate(&server.sbi);
    }

    // A spreadsheet neither runs a cell nor rounds it.
    for cell in fs::read_to_string(&file).unwrap().split([',', '\n']) {
        assert!(!cell.starts_with(['=', '+', '-', '@']), "{cell}");
        assert!(cell.len() <= 3 || cell.parse::<f64>().is_err(), "{cell}");
    }
}

#[test]
fn the_cores_forms_hold_the_next_sqn_and_no_card_that_they_would_misuse() {
    let (old, all, sqn) = mixed();
    for (form, count, k, next) in [
        (
            "open5gs",
            2,
            "/security/k",
            ("/security/sqn/$numberLong", 10),
        ),
        (
            "free5gc",
            3,
            "/encPermanentKey",
            ("/sequenceNumber/sqn", 16),
        ),
        (
            "free5gc-v3",
            3,
            "/permanentKey/permanentKeyValue",
            ("/sequenceNumber", 16),
        ),
    ] {
        let run = old.run(&["subscriber", "export", "-", "--as", form]).ok();
        assert!(
            run.stderr
                .contains(&format!("left out {} cards", 5 - count)),
            "{run:?}"
        );
        let line = run
            .stdout
            .lines()
            .find(|line| line.contains(all[0].supi.bare()));
        let document: Value = serde_json::from_str(line.unwrap()).unwrap();
        let text = |path| document.pointer(path).unwrap().as_str().unwrap();
        assert_eq!(text(k).to_lowercase(), hex(all[0].credentials.k()));
        assert_eq!(
            u64::from_str_radix(text(next.0), next.1).unwrap() >> 5,
            (sqn >> 5) + 1
        );

        let report = old
            .run_with_input(
                &["subscriber", "import", "-", "--dry-run", "--json"],
                run.stdout,
            )
            .json();
        assert_eq!(
            (&report["updated"], &report["conflicting"]),
            (&count.into(), &0.into())
        );
    }
}

#[test]
fn home_network_keys_come_back_as_the_same_keys() {
    let old = Deployment::new();
    old.home_key(27, Profile::A);
    old.home_key(30, Profile::B);
    for form in ["pem", "hex"] {
        let new = Deployment::new();
        for (id, profile) in [("27", "a"), ("30", "b")] {
            let key = old
                .run(&["hnkey", "export", "--id", id, "--as", form, "-"])
                .ok()
                .stdout;
            new.run_with_input(
                &["hnkey", "import", "--id", id, "--profile", profile, "-"],
                key,
            )
            .ok();
        }
        assert_eq!(new.json(&["hnkey", "list"]), old.json(&["hnkey", "list"]));
    }
    old.run(&["hnkey", "export", "--id", "1", "-"])
        .fails("no home network key with id 1");
    assert!(
        old.run(&["audit", "log"])
            .ok()
            .stdout
            .contains("hnkey-export")
    );
}

#[test]
fn an_export_is_the_owners_is_logged_and_replaces_nothing() {
    let deployment = Deployment::with(&cards(1, 1));
    let taken = deployment.file("taken", "precious");
    deployment
        .run(&["subscriber", "export", &taken])
        .fails("exists");
    assert_eq!(fs::read_to_string(taken).unwrap(), "precious");
    assert!(
        !deployment
            .run(&["audit", "log"])
            .ok()
            .stdout
            .contains("export")
    );
    sorted_export(&deployment);
    assert!(
        deployment
            .run(&["audit", "log"])
            .ok()
            .stdout
            .contains("export")
    );

    fs::remove_file(deployment.dir.join("owner.key")).unwrap();
    let run = deployment
        .run(&["subscriber", "export", "-"])
        .fails("owner.key");
    assert_eq!(run.stdout, "");
}
