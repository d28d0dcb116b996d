//! The types that settings are parsed into.

use corekeep_peers::{ApiRoot, InstanceId, Plmn};

#[test]
fn api_roots_are_normalised() {
    for (text, shown) in [
        ("http://127.0.0.10:7777", "http://127.0.0.10:7777"),
        ("HTTP://NRF.Example/", "http://nrf.example:80"),
        ("https://[2001:DB8:0::1]", "https://[2001:db8::1]:443"),
        ("https://[::1]:8443/core/a/", "https://[::1]:8443/core/a"),
        ("http://open5gs_nrf:7777", "http://open5gs_nrf:7777"),
    ] {
        let root: ApiRoot = text.parse().unwrap();
        assert_eq!(root.to_string(), shown);
        assert_eq!(root.join("/x?y").unwrap(), *format!("{shown}/x?y"));
        assert!(root.join(".example/x").is_err());
    }
}

#[test]
fn bad_api_roots_are_refused_without_being_repeated() {
    let long = format!("http://nrf/{}", "a".repeat(600));
    for text in [
        "",
        "nrf:7777",
        "ftp://nrf",
        "http://",
        "http://:80",
        "http://nrf:",
        "http://nrf:0",
        "http://nrf:+1",
        "http://nrf:65536",
        "http://::1",
        "http://[::1",
        "http://[nrf]",
        "http://1.2.3",
        "http://n rf",
        "http://nrf/a//b",
        "http://nrf/..",
        "http://nrf/é",
        "http://nrf?x",
        "http://nrf#x",
        "http://me:secret@nrf",
        &long,
    ] {
        let error = text.parse::<ApiRoot>().expect_err(text);
        assert!(!error.to_string().contains("secret"));
    }
}

#[test]
fn an_instance_id_is_a_stable_version_4_uuid() {
    let id = InstanceId::from_seed(b"ausf");
    assert_eq!(id.to_string(), "fbad50be-bd9e-4512-8036-a03762c51f1d");
    assert_ne!(id, InstanceId::from_seed(b"udm"));
    assert_eq!(id.to_string().to_uppercase().parse(), Ok(id));
    for text in [
        "",
        "6ba7b810-9dad-11d1-80b4-00c04fd430c8",
        &id.to_string().replace('-', ""),
    ] {
        assert!(text.parse::<InstanceId>().is_err(), "{text}");
    }
}

#[test]
fn a_plmn_keeps_the_length_of_its_mnc() {
    assert_ne!(
        "001-01".parse::<Plmn>().unwrap(),
        "001-001".parse().unwrap()
    );
    for text in ["00101", "01-01", "001-1", "001-0001", "00a-01"] {
        assert!(text.parse::<Plmn>().is_err(), "{text}");
    }
}
