//! `corekeep.toml`.

pub fn run(input: &[u8]) {
    if let Err(error) = corekeep::Config::parse(input) {
        assert!(!format!("{error:#}").is_empty());
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let seed = br#"format = 1
id = "0123456789abcdef"
store = "sqlite:store"
[policy]
home_networks = ["001-01"]
serving_networks = ["*"]
allow = ["export-vectors"]
[sbi]
listen = "[::1]:7777"
advertise = "https://ausf.example:443"
dialect = "free5gc"
[nrf]
url = "http://127.0.0.10:7777"
[udm]
auth_events = "off"
[limits]
pending = 10
[enclave]
workers = 2
"#;
    corekeep::Config::parse(seed).unwrap();
    vec![seed.into()]
}
