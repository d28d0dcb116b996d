//! Registration, and the tokens that it needs.

use corekeep_peers::{
    Client, InstanceId, NfType, Nrf, NrfConfig, OAuth2, PeerError, Profile, Registration,
    RegistrationState::{Registered, Registering, Stopped, Waiting},
    Route,
    limits::{DEREGISTER_TIMEOUT, MAX_EXCERPT_CHARS},
};
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::mock::{Mock, Reply, Seen, eventually, json, millis, status};

pub fn our_id() -> InstanceId {
    InstanceId::from_seed(b"ausf")
}

pub fn nrf(route: Route, oauth2: OAuth2) -> Nrf {
    Nrf::new(
        Client::default(),
        NrfConfig {
            route,
            nf_type: NfType::Ausf,
            instance_id: our_id(),
            oauth2,
        },
    )
}

pub fn direct(mock: &Mock) -> Route {
    Route::Direct(mock.root.clone())
}

fn register(nrf: &Nrf, advertised: &str) -> Registration {
    let plmns = vec!["001-01".parse().unwrap()];
    let registration = nrf.register(Profile {
        advertised: advertised.parse().unwrap(),
        plmns,
    });
    registration.set_ready(true);
    registration
}

async fn registered(nrf: &Nrf, advertised: &str) -> Registration {
    let registration = register(nrf, advertised);
    eventually("registration", || registration.status().state == Registered).await;
    registration
}

const ADDRESS: &str = "http://192.0.2.1:7777";

/// An NRF without OAuth2 that wants a heartbeat every second.
fn plain() -> impl FnMut(&Seen) -> Reply {
    let mut known = false;
    move |seen| {
        if seen.method == "PUT" {
            known = true;
            return json(201, json!({ "heartBeatTimer": 1 }));
        }
        status(if known { 204 } else { 404 })
    }
}

/// Like free5GC's: only a PUT needs no token, and only a registered function gets one.
fn guarded(token: &'static str) -> impl FnMut(&Seen) -> Reply {
    let mut known = false;
    move |seen| match seen.method.as_str() {
        "PUT" => {
            known = true;
            json(
                201,
                json!({ "heartBeatTimer": 1, "customInfo": { "oauth2": true } }),
            )
        }
        "POST" if known => json(200, json!({ "access_token": token, "expires_in": 1000 })),
        "POST" => json(400, json!({ "error": "invalid_client" })),
        _ if seen.header("authorization") == Some(&format!("Bearer {token}")) => status(204),
        _ => status(401),
    }
}

#[tokio::test]
async fn it_registers_when_ready_beats_and_deregisters() {
    let mock = Mock::start(plain());
    let profile = Profile {
        advertised: ADDRESS.parse().unwrap(),
        plmns: Vec::new(),
    };
    let registration = nrf(direct(&mock), OAuth2::Auto).register(profile);
    sleep(millis(50)).await;
    assert_eq!((registration.status().state, mock.accepted()), (Waiting, 0));

    registration.set_ready(true);
    eventually("a heartbeat", || registration.status().heartbeats == 1).await;
    registration.set_ready(false);
    eventually("hiding", || registration.status().state == Waiting).await;
    registration.set_ready(true);
    eventually("returning", || registration.status().state == Registered).await;
    registration.shutdown().await;
    registration.set_ready(true);
    assert_eq!(registration.status().state, Stopped);

    let seen = mock.seen();
    let methods: Vec<_> = seen.iter().map(|seen| seen.method.as_str()).collect();
    assert_eq!(methods, ["PUT", "PATCH", "DELETE", "PUT", "DELETE"]);
    assert!(
        seen.iter()
            .all(|seen| seen.path == format!("/nnrf-nfm/v1/nf-instances/{}", our_id()))
    );
    assert!(seen[0].json().get("plmnList").is_none());
    assert_eq!(
        seen[1].header("content-type"),
        Some("application/json-patch+json")
    );
    assert_eq!(
        seen[1].json(),
        json!([{ "op": "replace", "path": "/nfStatus", "value": "REGISTERED" }])
    );
}

#[tokio::test]
async fn the_profile_gives_each_kind_of_address() {
    let mock = Mock::start(plain());
    let nrf = nrf(direct(&mock), OAuth2::Auto);
    for advertised in [
        ADDRESS,
        "http://[2001:db8::1]:7777",
        "https://ausf.example/core",
    ] {
        registered(&nrf, advertised).await.shutdown().await;
    }
    let profiles: Vec<_> = mock.matching("PUT").iter().map(Seen::json).collect();
    let expected = json!({
        "nfInstanceId": our_id().to_string(),
        "nfInstanceName": "corekeep-ausf",
        "nfType": "AUSF",
        "nfStatus": "REGISTERED",
        "heartBeatTimer": 10,
        "plmnList": [{ "mcc": "001", "mnc": "01" }],
        "ipv4Addresses": ["192.0.2.1"],
        "nfServices": [{
            "serviceInstanceId": "nausf-auth",
            "serviceName": "nausf-auth",
            "versions": [{ "apiVersionInUri": "v1", "apiFullVersion": "1.0.0" }],
            "scheme": "http",
            "nfServiceStatus": "REGISTERED",
            "ipEndPoints": [{ "ipv4Address": "192.0.2.1", "transport": "TCP", "port": 7777 }],
        }],
    });
    assert_eq!(profiles[0], expected);
    assert_eq!(profiles[1]["ipv6Addresses"], json!(["2001:db8::1"]));
    assert_eq!(
        profiles[1]["nfServices"][0]["ipEndPoints"][0]["ipv6Address"],
        "2001:db8::1"
    );
    let service = &profiles[2]["nfServices"][0];
    assert_eq!(
        [&profiles[2]["fqdn"], &service["fqdn"]],
        ["ausf.example"; 2]
    );
    assert_eq!(
        [&service["scheme"], &service["apiPrefix"]],
        ["https", "/core"]
    );
    assert_eq!(service["ipEndPoints"][0]["port"], 443);
}

#[tokio::test]
async fn a_name_with_its_own_port_comes_with_an_address() {
    let mock = Mock::start(plain());
    let _registration =
        registered(&nrf(direct(&mock), OAuth2::Auto), "http://localhost:7777").await;
    let service = &mock.seen()[0].json()["nfServices"][0];
    assert_eq!(service["fqdn"], "localhost");
    assert_eq!(
        service["ipEndPoints"],
        json!([{ "ipv4Address": "127.0.0.1", "transport": "TCP", "port": 7777 }])
    );
}

#[tokio::test]
async fn free5gc_gets_a_name_as_a_whole_url() {
    let mock = Mock::start(guarded("one"));
    let _registration =
        registered(&nrf(direct(&mock), OAuth2::Auto), "http://localhost:8000").await;
    let profile = mock.seen().pop().unwrap().json();
    assert_eq!(
        profile["nfServices"][0]["apiPrefix"],
        "http://localhost:8000"
    );
    assert!(!profile.to_string().contains("fqdn"));
    assert_eq!((mock.count("PUT"), mock.count("DELETE")), (2, 1));
}

#[tokio::test]
async fn it_waits_for_a_late_nrf_and_returns_to_one_that_forgot() {
    let mut mock = Mock::start(plain());
    mock.stop().await;
    let registration = register(&nrf(direct(&mock), OAuth2::Auto), ADDRESS);
    eventually("two failures", || registration.status().failures >= 2).await;
    assert_eq!(registration.status().state, Registering);
    assert!(matches!(
        registration.status().last_error,
        Some(PeerError::Unreachable { .. })
    ));

    mock.resume();
    eventually("registration", || registration.status().state == Registered).await;
    assert_eq!(registration.status().last_error, None);
    mock.set(plain());
    eventually("a second registration", || {
        registration.status().registrations == 2
    })
    .await;
}

#[tokio::test]
async fn tokens_start_when_the_nrf_says_so_and_survive_its_restart() {
    let mock = Mock::start(guarded("one"));
    let nrf = nrf(direct(&mock), OAuth2::Auto);
    assert!(!nrf.uses_tokens());
    let registration = registered(&nrf, ADDRESS).await;
    assert!(nrf.uses_tokens());
    eventually("two heartbeats", || registration.status().heartbeats == 2).await;
    let [request] = &mock.matching("POST /oauth2/token")[..] else {
        panic!("not one token request")
    };
    let id = our_id();
    assert_eq!(
        request.body,
        format!(
            "grant_type=client_credentials&nfInstanceId={id}&nfType=AUSF&targetNfType=NRF&scope=nnrf-nfm"
        ),
    );

    mock.set(guarded("two"));
    eventually("a second registration", || {
        registration.status().registrations == 2
    })
    .await;
    registration.shutdown().await;
    assert_eq!(
        mock.matching("DELETE")[0].header("authorization"),
        Some("Bearer two")
    );
}

#[tokio::test]
async fn a_registration_gets_a_token_if_it_needs_one_unless_they_are_off() {
    let mock = Mock::start(|seen| match seen.method.as_str() {
        "POST" => json(200, json!({ "access_token": "one" })),
        _ if seen.header("authorization").is_some() => status(201),
        _ => status(401),
    });
    let off = register(&nrf(direct(&mock), OAuth2::Off), ADDRESS);
    eventually("a failure", || off.status().failures > 0).await;
    assert_eq!(mock.count("POST"), 0);
    let auto = nrf(direct(&mock), OAuth2::Auto);
    registered(&auto, ADDRESS).await;
    assert!(auto.uses_tokens());
}

#[tokio::test]
async fn a_refusal_is_reported_escaped_and_cut() {
    let mock = Mock::start(|_| {
        json(
            400,
            json!({ "title": "PLMN-ID not allowed\n\u{1b}", "detail": "x".repeat(9000) }),
        )
    });
    let registration = register(&nrf(direct(&mock), OAuth2::Auto), ADDRESS);
    eventually("a failure", || registration.status().failures > 0).await;
    let Some(PeerError::Refused { detail, .. }) = registration.status().last_error else {
        panic!("not refused")
    };
    assert!(
        detail.starts_with(r"PLMN-ID not allowed\n\u{1b}; xx"),
        "{detail}"
    );
    assert_eq!(detail.len(), MAX_EXCERPT_CHARS);
}

#[tokio::test]
async fn odd_heartbeat_periods_cause_no_flood() {
    for period in [json!(0), json!(-1), json!(u64::MAX), json!("1")] {
        let mock = Mock::start(move |_| json(201, json!({ "heartBeatTimer": period })));
        let registration = registered(&nrf(direct(&mock), OAuth2::Auto), ADDRESS).await;
        sleep(millis(50)).await;
        assert_eq!(
            (mock.seen().len(), registration.status().state),
            (1, Registered)
        );
    }
}

#[tokio::test]
async fn shutdown_is_bounded_when_the_nrf_stalls() {
    let mock = Mock::start(|_| Reply::Stall);
    let registration = register(&nrf(direct(&mock), OAuth2::Auto), ADDRESS);
    eventually("the PUT", || mock.count("PUT") == 1).await;
    let start = Instant::now();
    registration.shutdown().await;
    assert!(start.elapsed() < DEREGISTER_TIMEOUT * 2);
    assert_eq!(mock.count("DELETE"), 1);
}

#[tokio::test]
async fn it_works_through_an_scp_and_deregisters_when_dropped() {
    let scp = Mock::start(plain());
    drop(
        registered(
            &nrf(
                Route::Scp {
                    scp: scp.root.clone(),
                    target: None,
                },
                OAuth2::Auto,
            ),
            ADDRESS,
        )
        .await,
    );
    eventually("the DELETE", || scp.count("DELETE") == 1).await;
    for seen in scp.seen() {
        assert_eq!(seen.header("user-agent"), Some("AUSF"));
        assert_eq!(
            seen.header("3gpp-sbi-discovery-target-nf-type"),
            Some("NRF")
        );
        assert_eq!(
            seen.header("3gpp-sbi-discovery-service-names"),
            Some("nnrf-nfm")
        );
    }
}
