//! What the owner changes takes effect on a running server, by the next request.

use corekeep_aka::Profile;
use serde_json::json;

use crate::support::{Deployment, Phone, cards, csv};

#[test]
fn subscribers_and_keys_come_and_go() {
    let (old, new, deployment) = (cards(30, 2), cards(31, 1), Deployment::new());
    let server = deployment.serve();
    let ausf = &server.sbi;

    Phone::new(&old[0])
        .start(ausf)
        .refused(404, "USER_NOT_FOUND");
    deployment.import(&old);
    let key = deployment.home_key(7, Profile::B);
    let mut phone = Phone::new(&old[0]).concealing(&key);
    phone.authenticate(ausf);
    assert_eq!(server.status()["enclave"]["home_key_ids"], json!([7]));

    (deployment.run_with_input(&["subscriber", "import", "--replace", "-"], csv(&new))).ok();
    let mut phone = Phone::new(&new[0]).at_sqn(phone.sqn());
    phone.authenticate(ausf);

    (deployment.run(&["subscriber", "remove", new[0].supi.as_str()])).ok();
    phone.start(ausf).refused(404, "USER_NOT_FOUND");
    Phone::new(&old[1]).authenticate(ausf);

    // Its SQN outlives the record, so the card is still in step.
    deployment.import(&new);
    phone.authenticate(ausf);
    assert_eq!(server.metric("enclave_starts_total"), 1.0);
}

#[test]
fn a_policy_counts_once_it_is_signed() {
    let cards = cards(32, 1);
    let deployment = Deployment::with(&cards);
    let (server, mut phone) = (deployment.serve(), Phone::new(&cards[0]));
    let ausf = &server.sbi;
    phone.network = "5G:mnc410.mcc310.3gppnetwork.org".into();

    deployment.configure("policy.serving_networks = ['310-410']");
    assert_eq!(
        deployment.json(&["policy", "show"])["matches_configuration"],
        false
    );
    phone
        .start(ausf)
        .refused(403, "SERVING_NETWORK_NOT_AUTHORIZED");
    deployment.run(&["policy", "apply"]).ok();
    phone.authenticate(ausf);

    deployment.apply("serving_networks = ['310-260']");
    phone
        .start(ausf)
        .refused(403, "SERVING_NETWORK_NOT_AUTHORIZED");
    deployment.apply("serving_networks = ['*']");
    phone.authenticate(ausf);
    deployment.apply("home_networks = ['310-410']");
    phone.start(ausf).refused(404, "USER_NOT_FOUND");

    let signed = deployment.json(&["policy", "show"]);
    assert_eq!(
        server.status()["enclave"]["policy_version"],
        signed["version"]
    );
}

#[test]
fn forbidding_kseaf_covers_challenges_that_are_already_out() {
    let cards = cards(33, 1);
    let deployment = Deployment::with(&cards);
    let (server, mut phone) = (deployment.serve(), Phone::new(&cards[0]));

    let challenge = phone.challenge(&server.sbi);
    deployment.apply("release_kseaf = false");
    server.wait_ready();
    let reply = challenge.send(&server.sbi, &phone.answer(&challenge).body);
    reply.refused(403, "AUTHENTICATION_REJECTED");
    assert_eq!(server.failures("kseaf_forbidden"), 1.0);
}
