//! Where a server listens, and the links that it hands out.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use crate::support::{AUTHENTICATIONS, Challenge, Deployment, PATIENCE, Phone, cards};

#[test]
fn links_have_the_shape_that_the_callers_core_reads() {
    const FREE5GC: &str = "OpenAPI-Generator/1.0.0/go";
    type Shape = fn(Value) -> Value;
    let object: Shape = |link| json!({ "5g-aka": link });
    let array: Shape = |link| json!({ "5g-aka": [link] });
    let both: Shape = |link| json!({ "5g-aka": link, "5G_AKA": link });
    let cards = cards(80, 1);
    let (deployment, mut phone) = (Deployment::with(&cards), Phone::new(&cards[0]));

    for (dialect, agent, shape) in [
        ("auto", "AMF", object),
        ("auto", FREE5GC, array),
        ("auto", "curl/8", object),
        ("open5gs", FREE5GC, object),
        ("free5gc", "AMF", array),
        ("oai", FREE5GC, both),
        ("oai-legacy", "curl/8", both),
    ] {
        deployment.configure(&format!("sbi.dialect = '{dialect}'"));
        let server = deployment.serve();
        let amf = server.sbi.with_header("user-agent", agent);
        let reply = phone.start(&amf);
        let challenge = Challenge::of(&reply);
        let expected = shape(json!({ "href": challenge.link }));
        assert_eq!(reply.json["_links"], expected, "{dialect} for {agent}");
        let result = challenge.send(&amf, &phone.answer(&challenge).body).json;
        let success = match dialect {
            "oai-legacy" => json!(true),
            _ => json!("AUTHENTICATION_SUCCESS"),
        };
        assert_eq!(result["authResult"], success);
    }
}

#[test]
fn links_name_the_advertised_address() {
    let cards = cards(81, 1);
    let (deployment, mut phone) = (Deployment::with(&cards), Phone::new(&cards[0]));
    let server = deployment.serve_with(&["--advertise", "ausf.example:8443"]);

    let mut challenge = phone.challenge(&server.sbi);
    challenge.link = (challenge
        .link
        .strip_prefix("http://ausf.example:8443")
        .unwrap())
    .into();
    phone.finish(&server.sbi, &challenge);
}

#[test]
fn http_1_1_is_served_too() {
    let cards = cards(82, 1);
    let deployment = Deployment::with(&cards);
    deployment.configure("limits.drain_seconds = 0");
    let server = deployment.serve();

    let body = Phone::new(&cards[0]).request().to_string();
    let request = format!(
        "POST {AUTHENTICATIONS} HTTP/1.1\r\nHost: balancer.example\r\nConnection: close\r\n\
         Content-Length: {}\r\n\r\n{body}",
        body.len()
    );
    let (mut stream, mut reply) = (TcpStream::connect(server.address).unwrap(), String::new());
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    stream.read_to_string(&mut reply).unwrap();
    assert!(reply.starts_with("HTTP/1.1 201"), "{reply}");
    assert!(reply.contains(r#""href":"http://balancer.example/nausf-auth/"#));
}

#[test]
#[ignore = "needs ::1, which containers often lack"]
fn ipv6_is_served() {
    let cards = cards(83, 1);
    let (deployment, mut phone) = (Deployment::with(&cards), Phone::new(&cards[0]));
    let server = deployment.serve_with(&["--listen", "[::1]:0", "--admin", "[::1]:0"]);

    let challenge = phone.challenge(&server.sbi);
    assert!(challenge.link.starts_with("http://[::1]:"));
    phone.finish(&server.sbi, &challenge);
}

#[test]
fn a_taken_port_or_a_bad_address_is_named() {
    let (deployment, taken) = (Deployment::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = taken.local_addr().unwrap().to_string();

    (deployment.try_serve(&["--admin", &address])).fails(&format!("{address} (--admin)"));
    deployment
        .try_serve(&["--listen", "7777"])
        .misused("IP:PORT");
    (deployment.try_serve(&["--advertise", "two words"])).fails("sbi.advertise");
}

#[test]
fn listening_beyond_loopback_needs_protection_or_consent() {
    let deployment = Deployment::new();
    for anywhere in ["0.0.0.0:0", "[::]:0"] {
        (deployment.try_serve(&["--listen", anywhere])).fails("--allow-unprotected");
    }
    let server = deployment.serve_with(&["--listen", "0.0.0.0:0", "--allow-unprotected"]);
    assert!(server.address.ip().is_unspecified());
}
