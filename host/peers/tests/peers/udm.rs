//! Calls to the UDM: addressing, discovery, failing over and tokens.

use bytes::Bytes;
use corekeep_peers::{
    ApiRoot, Client, InstanceId, Nrf, OAuth2, PeerError, Route, Udm, UdmConfig, UdmLocation,
    limits::NRF_HOLD_OFF,
};
use serde_json::{Value, json};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep, timeout},
};

use crate::{
    mock::{Mock, Reply, Seen, eventually, json, millis, status},
    nrf::{direct, nrf},
};

const SUPI: &str = "imsi-001010000000001";
const BODY: Bytes = Bytes::from_static(b"{}");

fn udm(location: UdmLocation, nrf: Option<Nrf>) -> Udm {
    let config = UdmConfig {
        timeout: millis(1000),
        ..UdmConfig::new(location, nrf)
    };
    Udm::new(Client::default(), config).unwrap()
}

fn discovering(mock: &Mock) -> Udm {
    let location = UdmLocation::Discover {
        skip: vec![InstanceId::from_seed(b"our udm")],
        scp: None,
    };
    udm(location, Some(nrf(direct(mock), OAuth2::Auto)))
}

async fn vector(udm: &Udm) -> Result<u16, PeerError> {
    Ok(udm.generate_auth_data(SUPI, BODY).await?.status().as_u16())
}

async fn many_vectors(udm: &Udm) {
    let mut calls = JoinSet::new();
    for udm in vec![udm.clone(); 50] {
        calls.spawn(async move { vector(&udm).await });
    }
    assert_eq!(calls.join_all().await, vec![Ok(200); 50]);
}

fn profile(udm: &Mock, services: &[&str]) -> Value {
    let end_points = json!([{ "ipv4Address": "127.0.0.1", "port": udm.root.port() }]);
    let service =
        |name| json!({ "serviceName": name, "scheme": "http", "ipEndPoints": end_points });
    json!({ "nfType": "UDM", "nfStatus": "REGISTERED", "nfServices": services.iter().map(service).collect::<Vec<_>>() })
}

fn listing(udms: &[&Mock], validity: u64) -> impl FnMut(&Seen) -> Reply + use<> {
    let profiles: Vec<_> = udms
        .iter()
        .map(|udm| profile(udm, &["nudm-ueau"]))
        .collect();
    move |_| {
        json(
            200,
            json!({ "validityPeriod": validity, "nfInstances": profiles }),
        )
    }
}

/// Issues the tokens "1", "2" and so on.
fn issuing(lifetime: u64) -> impl FnMut(&Seen) -> Reply {
    let mut serials = 1..;
    move |_| {
        json(
            200,
            json!({ "access_token": serials.next().unwrap().to_string(), "expires_in": lifetime }),
        )
    }
}

#[tokio::test]
async fn the_identity_is_one_path_segment() {
    let mock = Mock::start(|_| status(404));
    let root: ApiRoot = format!("{}/core", mock.root).parse().unwrap();
    let udm = udm(UdmLocation::At(Route::Direct(root)), None);
    assert_eq!(vector(&udm).await, Ok(404));
    udm.auth_event("nai-a/../b?c#%é@realm", BODY).await.unwrap();
    for identity in ["", "..", &"1".repeat(5000)] {
        assert!(matches!(
            udm.auth_event(identity, BODY).await,
            Err(PeerError::InvalidRequest(_))
        ));
    }
    let [vector, event] = &mock.seen()[..] else {
        panic!("not two requests")
    };
    assert_eq!(
        vector.path,
        format!("/core/nudm-ueau/v1/{SUPI}/security-information/generate-auth-data")
    );
    assert_eq!(
        event.path,
        "/core/nudm-ueau/v1/nai-a%2F..%2Fb%3Fc%23%25%C3%A9%40realm/auth-events"
    );
    assert_eq!(
        (event.header("content-type"), &*event.body),
        (Some("application/json"), "{}")
    );
}

#[tokio::test]
async fn an_scp_is_told_the_target_or_what_to_discover() {
    let (scp, behind) = (Mock::start(|_| status(200)), Mock::start(|_| status(200)));
    for target in [Some(behind.root.clone()), None] {
        vector(&udm(
            UdmLocation::At(Route::Scp {
                scp: scp.root.clone(),
                target,
            }),
            None,
        ))
        .await
        .unwrap();
    }
    let names = [
        "user-agent",
        "3gpp-sbi-target-apiroot",
        "3gpp-sbi-discovery-target-nf-type",
        "3gpp-sbi-discovery-service-names",
    ];
    let seen = scp.seen();
    assert_eq!(
        names.map(|name| seen[0].header(name)),
        [Some("AUSF"), Some(&*behind.root.to_string()), None, None]
    );
    assert_eq!(
        names.map(|name| seen[1].header(name)),
        [Some("AUSF"), None, Some("UDM"), Some("nudm-ueau")]
    );
    assert_eq!(behind.accepted(), 0);
}

#[tokio::test]
async fn every_form_of_profile_is_read() {
    // The SCP shows which root was chosen, and nothing connects to it.
    let scp = Mock::start(|_| status(200));
    let service = |mut more: Value| {
        more["serviceName"] = json!("nudm-ueau");
        more
    };
    let point = json!([{ "ipv4Address": "192.0.2.1", "port": 81 }]);
    for (mut profile, root) in [
        (
            json!({ "nfServiceList": { "a": service(json!({ "ipEndPoints": point })) } }),
            "http://192.0.2.1:81",
        ),
        (
            json!({ "fqdn": "udm.example", "nfServices": [service(json!({ "ipEndPoints": point }))] }),
            "http://192.0.2.1:81",
        ),
        (
            json!({ "fqdn": "udm.example", "nfServices": [service(json!({ "scheme": "https", "ipEndPoints": point }))] }),
            "https://udm.example:81",
        ),
        (
            json!({ "ipv6Addresses": ["2001:db8::1"], "nfServices": [service(json!({ "apiPrefix": "/a" }))] }),
            "http://[2001:db8::1]:80/a",
        ),
        (
            json!({ "nfServices": [service(json!({ "apiPrefix": "http://udm:8000", "ipEndPoints": point }))] }),
            "http://udm:8000",
        ),
    ] {
        profile["nfType"] = json!("UDM");
        let odd = json!({ "nfType": "UDM", "nfServices": [7, service(json!({ "ipEndPoints": [{ "ipv4Address": "a b" }] }))] });
        let mock = Mock::start(move |_| json(200, json!({ "nfInstances": [null, odd, profile] })));
        let location = UdmLocation::Discover {
            skip: Vec::new(),
            scp: Some(scp.root.clone()),
        };
        vector(&udm(location, Some(nrf(direct(&mock), OAuth2::Auto))))
            .await
            .unwrap();
        assert_eq!(
            scp.seen().pop().unwrap().header("3gpp-sbi-target-apiroot"),
            Some(root)
        );
    }
}

#[tokio::test]
async fn discovery_runs_once_and_its_result_outlives_the_nrf() {
    let peer = Mock::start(|_| status(200));
    let mock = Mock::start(listing(&[&peer], 1));
    let udm = discovering(&mock);
    many_vectors(&udm).await;
    assert_eq!(
        mock.count("GET /nnrf-disc/v1/nf-instances?target-nf-type=UDM&requester-nf-type=AUSF"),
        1
    );

    mock.set(|_| Reply::Stall);
    sleep(millis(1100)).await;
    many_vectors(&udm).await;
    eventually("one refresh", || mock.count("GET") == 2).await;
}

#[tokio::test]
async fn finding_only_ourselves_or_the_suspended_is_its_own_error() {
    let peer = Mock::start(|_| status(200));
    let (mut ours, mut suspended) = (
        profile(&peer, &["nudm-ueau"]),
        profile(&peer, &["nudm-ueau"]),
    );
    ours["nfInstanceId"] = json!(InstanceId::from_seed(b"our udm").to_string().to_uppercase());
    suspended["nfStatus"] = json!("SUSPENDED");
    let profiles = json!([ours, suspended, profile(&peer, &["nudm-sdm"])]);
    let mock = Mock::start(move |_| json(200, json!({ "nfInstances": profiles })));
    let udm = discovering(&mock);
    for _ in 0..5 {
        assert!(matches!(vector(&udm).await, Err(PeerError::NoUdm { .. })));
    }
    assert_eq!((mock.count("GET"), peer.accepted()), (1, 0));

    mock.set(listing(&[&peer], 100));
    sleep(NRF_HOLD_OFF).await;
    assert_eq!(vector(&udm).await, Ok(200));
}

#[tokio::test]
async fn the_nrfs_failures_never_look_like_the_udms_answer() {
    let mock = Mock::start(|_| status(404));
    assert!(matches!(
        vector(&discovering(&mock)).await,
        Err(PeerError::Refused { .. })
    ));
    mock.set(|_| Reply::Body(200, "[".repeat(100_000)));
    assert!(matches!(
        vector(&discovering(&mock)).await,
        Err(PeerError::Malformed { .. })
    ));
    mock.set(|_| Reply::Stall);
    let start = Instant::now();
    assert!(matches!(
        vector(&discovering(&mock)).await,
        Err(PeerError::Timeout { .. })
    ));
    assert!(start.elapsed() < millis(2500));
}

#[tokio::test]
async fn a_caller_that_cancels_does_not_cancel_the_search() {
    let peer = Mock::start(|_| status(200));
    let mock = Mock::start(listing(&[&peer], 100));
    let udm = discovering(&mock);
    tokio::select! {
        biased;
        _ = vector(&udm) => panic!("finished without waiting"),
        () = std::future::ready(()) => {}
    }
    eventually("the search", || mock.count("GET") == 1).await;
    assert_eq!(vector(&udm).await, Ok(200));
    assert_eq!((mock.count("GET"), peer.count("POST")), (1, 1));
}

#[tokio::test]
async fn calls_fail_over_and_then_avoid_the_failed() {
    let mut absent = Mock::start(|_| status(200));
    absent.stop().await;
    let (stalled, overloaded) = (Mock::start(|_| Reply::Stall), Mock::start(|_| status(503)));
    let (healthy, spare) = (Mock::start(|_| status(404)), Mock::start(|_| status(200)));
    let mock = Mock::start(listing(
        &[&absent, &overloaded, &stalled, &healthy, &spare],
        100,
    ));
    let udm = discovering(&mock);
    for _ in 0..3 {
        assert_eq!(vector(&udm).await, Ok(404));
    }
    assert_eq!(
        [&overloaded, &stalled, &healthy, &spare].map(|udm| udm.count("POST")),
        [1, 1, 3, 0]
    );
}

#[tokio::test]
async fn a_udm_that_moved_is_found_within_the_call() {
    let (mut old, new) = (Mock::start(|_| status(200)), Mock::start(|_| status(201)));
    let mock = Mock::start(listing(&[&old], 100));
    let udm = discovering(&mock);
    assert_eq!(vector(&udm).await, Ok(200));
    old.stop().await;
    mock.set(listing(&[&new], 100));
    assert_eq!(vector(&udm).await, Ok(201));
}

#[tokio::test]
async fn a_dead_udm_neither_floods_the_nrf_nor_waits_for_it() {
    let mut peer = Mock::start(|_| status(200));
    let mock = Mock::start(listing(&[&peer], 100));
    let udm = discovering(&mock);
    vector(&udm).await.unwrap();
    peer.stop().await;
    mock.set(|_| Reply::Stall);
    assert!(matches!(
        vector(&udm).await,
        Err(PeerError::Unreachable { .. })
    ));
    for _ in 0..20 {
        let result = timeout(millis(500), vector(&udm)).await.unwrap();
        assert!(
            matches!(result, Err(PeerError::Unreachable { .. })),
            "{result:?}"
        );
    }
    assert_eq!(mock.count("GET"), 2);
}

#[tokio::test]
async fn an_event_goes_to_the_udm_that_the_amf_uses() {
    let udms = [(); 3].map(|()| Mock::start(|_| status(201)));
    let full = ["nudm-ueau", "nudm-uecm"];
    let profiles = json!([
        profile(&udms[0], &["nudm-ueau"]),
        profile(&udms[1], &full),
        profile(&udms[2], &full)
    ]);
    let mock = Mock::start(move |_| json(200, json!({ "nfInstances": profiles })));
    let udm = discovering(&mock);
    for _ in 0..3 {
        udm.auth_event(SUPI, BODY).await.unwrap();
    }
    vector(&udm).await.unwrap();
    assert_eq!(udms.each_ref().map(|udm| udm.count("POST")), [1, 3, 0]);
}

#[tokio::test]
async fn one_token_serves_all_until_it_is_refused() {
    let (peer, mock) = (Mock::start(|_| status(200)), Mock::start(issuing(1000)));
    let udm = udm(
        UdmLocation::At(direct(&peer)),
        Some(nrf(direct(&mock), OAuth2::On)),
    );
    many_vectors(&udm).await;
    assert_eq!(mock.count("POST"), 1);
    assert!(
        mock.seen()[0]
            .body
            .ends_with("&targetNfType=UDM&scope=nudm-ueau")
    );

    peer.set(|seen| {
        status(if seen.header("authorization") == Some("Bearer 2") {
            200
        } else {
            401
        })
    });
    many_vectors(&udm).await;
    assert_eq!(mock.count("POST"), 2);

    peer.set(|_| status(401));
    for _ in 0..20 {
        assert_eq!(vector(&udm).await, Ok(401));
    }
    assert!(mock.count("POST") <= 4);
}

#[tokio::test]
async fn a_token_is_renewed_early_and_never_used_late() {
    let (peer, mock) = (Mock::start(|_| status(200)), Mock::start(issuing(2)));
    let udm = udm(
        UdmLocation::At(direct(&peer)),
        Some(nrf(direct(&mock), OAuth2::On)),
    );
    let token_sent = async || {
        vector(&udm).await.unwrap();
        peer.seen()
            .pop()
            .unwrap()
            .header("authorization")
            .unwrap()
            .to_owned()
    };
    assert_eq!(token_sent().await, "Bearer 1");
    sleep(millis(1050)).await;
    assert_eq!(token_sent().await, "Bearer 1");
    eventually("the renewal", || mock.count("POST") == 2).await;
    sleep(millis(50)).await;
    assert_eq!(token_sent().await, "Bearer 2");

    mock.set(|_| json(200, json!({ "access_token": "a\r\nb" })));
    sleep(millis(2000)).await;
    assert!(matches!(
        vector(&udm).await,
        Err(PeerError::Malformed { .. })
    ));
}

#[tokio::test]
async fn discovery_and_the_udm_each_get_their_own_token() {
    let peer = Mock::start(|_| status(200));
    let mut list = listing(&[&peer], 100);
    let mock = Mock::start(move |seen| match seen.body.split_once("scope=") {
        Some((_, scope)) => json(200, json!({ "access_token": scope })),
        None if seen.header("authorization") == Some("Bearer nnrf-disc") => list(seen),
        None => status(401),
    });
    assert_eq!(vector(&discovering(&mock)).await, Ok(200));
    assert_eq!(
        peer.seen()[0].header("authorization"),
        Some("Bearer nudm-ueau")
    );
}

#[test]
fn discovery_needs_an_nrf() {
    let config = UdmConfig::new(
        UdmLocation::Discover {
            skip: Vec::new(),
            scp: None,
        },
        None,
    );
    assert!(
        Udm::new(Client::default(), config)
            .unwrap_err()
            .to_string()
            .contains("without an NRF")
    );
}
