//! The UDM and the AUSF in enclaves of their own.

use corekeep_aka::sim::AkaAnswer;
use corekeep_aka::{Profile, ServingNetwork};
use serde_json::{Value, json};

use crate::support::{
    Act, Deployment, Mock, NETWORK, Phone, Reply, Server, cards, eap_card, hex, unhex, wait_until,
};

fn generate_auth_data(udm: &Server, identity: &str) -> Reply {
    let path = format!("/nudm-ueau/v1/{identity}/security-information/generate-auth-data");
    let request = json!({ "servingNetworkName": NETWORK, "ausfInstanceId": "" });
    udm.sbi.post(&path, &request)
}

fn ausf_of(deployment: &Deployment, udm: &str) -> Server {
    deployment.serve_with(&["--role", "ausf", "--udm", udm])
}

/// Stands between an AUSF and its UDM, and sees what a host would.
fn wiretap(udm: &Server) -> Mock {
    let udm = udm.sbi.clone();
    Mock::start(move |_| Act::Forward(udm.clone()))
}

#[test]
fn the_udm_exports_vectors_only_while_the_owner_allows_it() {
    let cards = [cards(90, 1).remove(0), eap_card(1)];
    let deployment = Deployment::with(&cards);
    let mut phone = Phone::new(&cards[0]).concealing(&deployment.home_key(1, Profile::A));
    let udm = deployment.serve_with(&["--role", "udm"]);
    assert_eq!(udm.status()["roles"], json!(["udm"]));
    phone
        .start(&udm.sbi)
        .refused(404, "RESOURCE_URI_STRUCTURE_NOT_FOUND");
    generate_auth_data(&udm, &phone.identity()).refused(403, "AUTHENTICATION_REJECTED");

    deployment.apply("allow = ['export-vectors']");
    let result = generate_auth_data(&udm, &phone.identity()).expect(200).json;
    assert_eq!(result["supi"], cards[0].supi.as_str());
    assert_eq!(result["authType"], "5G_AKA");
    let vector = &result["authenticationVector"];
    let [rand, autn] =
        ["rand", "autn"].map(|name| unhex(vector[name].as_str().unwrap()).try_into().unwrap());
    let answer = (phone.sim).answer_5g_aka(&rand, &autn, &ServingNetwork::parse(NETWORK).unwrap());
    let AkaAnswer::Response {
        res_star, kausf, ..
    } = answer
    else {
        panic!("the card answered {answer:?}");
    };
    assert_eq!(vector["xresStar"], hex(res_star.as_bytes()));
    assert_eq!(vector["kausf"], hex(kausf.as_bytes()));
    let result = generate_auth_data(&udm, cards[1].supi.as_str()).json;
    assert_eq!(result["authenticationVector"]["avType"], "EAP_AKA_PRIME");

    deployment.apply("allow = []");
    generate_auth_data(&udm, &phone.identity()).refused(403, "AUTHENTICATION_REJECTED");
    assert_eq!(udm.failures("export_forbidden"), 2.0);
}

#[test]
fn the_udm_passes_events_on_to_the_cores_own() {
    let (stock, deployment) = (
        Mock::start(|_| Act::Answer(201, Value::Null)),
        Deployment::new(),
    );
    let udm = deployment.serve_with(&["--role", "udm", "--udm", &stock.url]);
    let path = "/nudm-ueau/v1/imsi-001010000000001/auth-events";
    let event = json!({
        "nfInstanceId": "8c1d2f0e-54b1-4d0a-9a55-0c7e6d3b2a19", "success": true, "authType": "5G_AKA",
        "timeStamp": "2026-01-01T00:00:00Z", "servingNetworkName": NETWORK,
    });

    let created = udm.sbi.post(path, &event).expect(201);
    assert_eq!(created.json, event);
    assert_eq!(stock.wait_for(1, &format!("POST {path}")).json, event);
    udm.sbi.put(created.header("location"), &event).expect(204);
    udm.sbi
        .post(path, &json!({}))
        .refused(400, "MANDATORY_IE_MISSING");
}

#[test]
fn vectors_travel_sealed_between_one_owners_enclaves() {
    let mut cards = cards(91, 3);
    let stranger = cards.remove(1);
    cards[1].supi = "nai-gate+1@factory.example".parse().unwrap();
    cards.push(eap_card(3));
    let deployment = Deployment::with(&cards);
    let key = deployment.home_key(1, Profile::A);
    let udm = deployment.serve_with(&["--role", "udm"]);
    let tap = wiretap(&udm);
    let ausf = ausf_of(&deployment, &tap.url);

    for card in &cards {
        let mut phone = Phone::new(card).concealing(&key).at_sqn(3200);
        phone.authenticate_out_of_step(&ausf.sbi);
        phone.by_supi().authenticate(&ausf.sbi);
    }
    let mut asked = tap.seen("POST");
    asked.retain(|seen| seen.line.ends_with("generate-auth-data"));
    assert_eq!(asked.len(), 9);
    for seen in &asked {
        let members: Vec<_> = seen.answer.as_object().unwrap().keys().collect();
        assert_eq!(members, ["authType", "corekeepSealedVector"]);
    }
    Phone::new(&stranger)
        .start(&ausf.sbi)
        .refused(404, "USER_NOT_FOUND");

    // A host that plays a sealed vector again gets no second challenge from it.
    let recorded = asked.remove(0).answer;
    tap.set(move |_| Act::Answer(200, recorded.clone()));
    Phone::new(&cards[0])
        .start(&ausf.sbi)
        .refused(403, "AUTHENTICATION_REJECTED");
    assert_eq!(ausf.failures("bad_sealed_secret"), 1.0);
}

#[test]
fn another_owners_ausf_gets_no_vector() {
    let cards = cards(92, 1);
    let (ours, theirs) = (Deployment::with(&cards), Deployment::new());
    let udm = ours.serve_with(&["--role", "udm"]);
    let (ausf, mut phone) = (ausf_of(&theirs, udm.url()), Phone::new(&cards[0]));

    phone
        .start(&ausf.sbi)
        .refused(403, "AUTHENTICATION_REJECTED");
    assert_eq!(udm.failures("uncertified_peer"), 1.0);
    phone.authenticate(&ausf_of(&ours, udm.url()).sbi);
}

#[test]
fn the_ausf_alone_needs_a_udm_and_outlives_its_enclave() {
    let cards = cards(93, 1);
    let deployment = Deployment::with(&cards);
    deployment.try_serve(&["--role", "ausf"]).fails("--udm");
    let udm = deployment.serve_with(&["--role", "udm"]);
    let (ausf, mut phone) = (ausf_of(&deployment, udm.url()), Phone::new(&cards[0]));
    phone.authenticate(&ausf.sbi);

    for server in [&udm, &ausf] {
        server.signal(server.enclave(), rustix::process::Signal::KILL);
        wait_until("another enclave", || {
            server.metric("enclave_starts_total") == 2.0
        });
        phone.authenticate(&ausf.sbi);
    }
}
