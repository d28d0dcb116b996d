//! `subscriber import`, `list` and `remove`.

use std::process::Stdio;

use corekeep_aka::{Credentials, Milenage, Subscriber};
use serde_json::json;

use crate::support::{Deployment, Phone, Reaped, Run, cards, csv, eap_card, hex, tuak_card};

fn import(deployment: &Deployment, flags: &[&str], file: &str) -> Run {
    deployment.run_with_input(
        &[&["subscriber", "import", "--json", "-"], flags].concat(),
        file,
    )
}

#[test]
fn cards_are_listed_without_their_keys_and_removed() {
    let (cards, deployment) = ([eap_card(0), tuak_card(1, 32)], Deployment::new());
    assert_eq!(import(&deployment, &[], &csv(&cards)).json()["added"], 2);
    assert_eq!(
        import(&deployment, &[], &csv(&cards)).json()["unchanged"],
        2
    );

    let rows = deployment.json(&["subscriber", "list"]);
    let described = |row: usize| {
        json!([
            rows[row]["supi"],
            rows[row]["method"],
            rows[row]["algorithm"]
        ])
    };
    assert_eq!(
        described(0),
        json!([cards[0].supi.as_str(), "eap-aka-prime", "milenage"])
    );
    assert_eq!(
        described(1),
        json!([cards[1].supi.as_str(), "5g-aka", "tuak"])
    );
    let shown = deployment.run(&["subscriber", "list"]).ok().stdout + &rows.to_string();
    for keys in cards.iter().map(|card| &card.credentials) {
        assert!(!shown.contains(&hex(keys.k())) && !shown.contains(&hex(keys.operator_key())));
    }

    let remove = |supi| deployment.run(&["subscriber", "remove", supi]);
    remove(cards[0].supi.bare()).ok();
    remove(cards[0].supi.as_str()).fails("there is no subscriber");
    remove("' OR 1=1 --").misused("SUPI");
    assert_eq!(deployment.supis(), [cards[1].supi.as_str()]);
}

#[test]
fn op_amf_and_sqn_reach_the_challenge() {
    let (op, [k1, k2]): ([u8; 16], [[u8; 16]; 2]) = (rand::random(), rand::random());
    let deployment = Deployment::new();
    let (imsi1, imsi2) = ("001017300000001", "001017300000002");
    let file = format!(
        "imsi,k,op,amf,sqn\n{imsi1},{},{},9001,0x0a00\n",
        hex(&k1),
        hex(&op)
    );
    import(&deployment, &[], &file).ok();
    let file = format!("imsi,k\n{imsi2},{}\n", hex(&k2));
    import(&deployment, &[], &file).fails("op");
    import(
        &deployment,
        &["--op-file", &deployment.file("op", hex(&op))],
        &file,
    )
    .ok();
    let server = deployment.serve();

    for (row, imsi, k, amf, seq) in [(0, imsi1, k1, "9001", 0x51), (1, imsi2, k2, "8000", 1)] {
        let mut phone = Phone::new(&Subscriber {
            supi: format!("imsi-{imsi}").parse().unwrap(),
            credentials: Credentials::Milenage(Milenage::from_op(&k, &op)),
            ..cards(160, 1).remove(0)
        });
        let challenge = phone.challenge(&server.sbi);
        assert_eq!(&challenge.data["autn"].as_str().unwrap()[12..16], amf);
        phone.finish(&server.sbi, &challenge);
        assert_eq!(phone.sqn() / 32, seq);
        assert_eq!(
            deployment.json(&["subscriber", "list"])[row]["sqn"],
            format!("{:012x}", phone.sqn())
        );
    }
}

#[test]
fn a_dry_run_reports_and_writes_nothing() {
    let (cards, other_keys) = (cards(161, 3), cards(162, 3));
    let deployment = Deployment::with(&cards[..1]);
    let policy = deployment.json(&["policy", "show"]);

    let report = import(&deployment, &["--dry-run", "--replace"], &csv(&other_keys)).json();
    assert_eq!(
        json!([report["added"], report["replaced"], report["applied"]]),
        json!([2, 1, false])
    );
    assert_eq!(deployment.supis().len(), 1);
    assert_eq!(deployment.json(&["policy", "show"]), policy);
    assert_eq!(
        import(&deployment, &[], &csv(&cards[..1])).json()["unchanged"],
        1
    );
}

#[test]
fn other_keys_for_a_stored_card_stop_the_whole_import() {
    let (cards, other_keys) = (cards(163, 3), cards(164, 3));
    let deployment = Deployment::with(&cards[1..2]);

    import(&deployment, &[], &csv(&other_keys))
        .fails("(line 3); if the new keys are right, add --replace");
    assert_eq!(deployment.supis().len(), 1);
    Phone::new(&cards[1]).authenticate(&deployment.serve().sbi);
    assert_eq!(
        import(&deployment, &["--replace"], &csv(&other_keys)).json()["replaced"],
        1
    );
}

#[test]
fn one_bad_line_stops_the_whole_import_and_no_key_is_echoed() {
    let (cards, deployment) = (cards(165, 5000), Deployment::new());
    let (sound, key) = (csv(&cards), hex(&rand::random::<[u8; 16]>()));

    for (line, words) in [
        (format!("001019999999999,{},{key}", &key[..30]), "line 5002"),
        (format!("{key},{key},{key}"), "line 5002"),
        (format!("310410123456789,{key},{key}"), "home network"),
        (format!("1019999999999,{key},{key}"), "leading zeros"),
        (format!("{},{key},{key}", cards[0].supi), "line 2 "),
        (format!("001019999999999,{key},{key},,rot13"), "algorithm"),
    ] {
        let refused = import(&deployment, &[], &format!("{sound}{line}\n")).fails(words);
        assert!(!refused.stderr.contains(&key[..16]), "{refused:?}");
    }
    (deployment.run(&["subscriber", "import", "absent.csv"])).fails("absent.csv");
    assert!(deployment.supis().is_empty());
}

#[test]
fn imports_at_the_same_time_all_apply() {
    let (cards, deployment) = (cards(166, 400), Deployment::new());
    let start = |(number, part): (usize, &[Subscriber])| {
        let file = deployment.file(&format!("{number}.csv"), csv(part));
        let mut command = deployment.command(&["subscriber", "import", &file]);
        Reaped(
            command
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        )
    };
    let imports: Vec<_> = cards.chunks(100).enumerate().map(start).collect();
    assert!(
        imports
            .into_iter()
            .all(|mut import| import.wait().success())
    );
    assert_eq!(deployment.supis().len(), cards.len());
}

#[test]
fn a_reader_that_leaves_is_no_failure() {
    let deployment = Deployment::with(&cards(167, 2000));
    let mut list = deployment.command(&["subscriber", "list"]);
    let mut list = Reaped(list.stdout(Stdio::piped()).spawn().unwrap());
    drop(list.0.stdout.take());
    assert!(list.wait().success());
}
