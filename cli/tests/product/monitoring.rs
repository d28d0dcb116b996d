//! The admin listener and the log.

use corekeep_aka::Profile;
use serde_json::{Value, json};

use crate::support::{AUTHENTICATIONS, Deployment, Phone, cards, eap_card, gramine};

#[test]
fn metrics_count_what_happened() {
    let cards = [cards(70, 1).remove(0), eap_card(1)];
    let deployment = Deployment::with(&cards);
    let key = deployment.home_key(9, Profile::A);
    let mut server = deployment.serve();

    let mut phone = Phone::new(&cards[0]).concealing(&key);
    phone.authenticate(&server.sbi);
    phone.authenticate(&server.sbi);
    (phone.challenge(&server.sbi)).send(&server.sbi, &json!({ "resStar": null }));
    Phone::new(&cards[1]).authenticate(&server.sbi);

    for (series, value) in [
        (r#"challenges_total{method="5g-aka"}"#, 3),
        (r#"challenges_total{method="eap-aka-prime"}"#, 1),
        (
            r#"authentications_total{method="5g-aka",result="success"}"#,
            2,
        ),
        (
            r#"authentications_total{method="5g-aka",result="failure"}"#,
            1,
        ),
        (
            r#"authentications_total{method="eap-aka-prime",result="success"}"#,
            1,
        ),
        (r#"sucis_total{key_id="9"}"#, 3),
        (r#"request_seconds_count{operation="authenticate"}"#, 4),
        (r#"request_seconds_count{operation="confirm"}"#, 3),
        (
            &format!("enclave_backend{{backend={:?}}}", gramine::backend()),
            1,
        ),
        ("enclave_batch_size_sum", 12),
        ("enclave_crossings_total", 12),
        ("store_batch_size_sum", 4),
        ("ready", 1),
    ] {
        assert_eq!(server.metric(series), f64::from(value), "{series}");
    }
    assert_eq!(server.stop(), Some(0));
    assert_eq!(deployment.json(&["hnkey", "list"])[0]["uses"], 3);
}

#[test]
fn the_status_says_what_protects_the_keys() {
    let deployment = Deployment::new();
    let server = deployment.serve();

    let status = server.status();
    assert_eq!(status["ready"], true);
    let enclave = &status["enclave"];
    assert_eq!(enclave["backend"], gramine::backend());
    assert_eq!(enclave["evidence_from_hardware"], false);
    assert!(enclave["exposed_to"].to_string().contains("root"));
    assert!(enclave["secret_bytes"].as_u64().unwrap() < 1 << 20);
    server.wait_for_log("not from hardware");

    server.admin.post("/status", &json!({})).expect(405);
    server.admin.get(AUTHENTICATIONS).expect(404);
}

#[test]
fn a_flood_of_failures_is_counted_whole_and_logged_in_part() {
    let deployment = Deployment::new();
    let mut server = deployment.serve();

    server
        .sbi
        .post_together(AUTHENTICATIONS, vec!["\"\n{".into(); 500]);
    assert_eq!(server.failures("bad_json"), 500.0);
    server.stop();
    let log = server.log();
    let lines = log
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let logged = lines.filter(|line| line["cause"] == "bad_json").count();
    assert!((10..500).contains(&logged), "{logged}");
}
