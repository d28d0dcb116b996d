//! Fetching and caching, against a mock on loopback.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use corekeep_attest::fetch::{FetchError, Obtained, Origin, Service};
use corekeep_attest::{Check, Collateral, Kind, MAX_COLLATERAL_BYTES, Refusal, verify};
use corekeep_attest_sim::{DAY, Dcap, Mock, NOW, Response, Snp};
use rustls::ServerConfig;
use tempfile::TempDir;

use crate::Case;

const QE_IDENTITY: &str = "/sgx/certification/v4/qe/identity";
const TCB: &str = "blSPL=3&teeSPL=2&snpSPL=20&ucodeSPL=200";

struct Bench {
    case: Case,
    mock: Mock,
    service: Service,
    folder: TempDir,
}

impl Bench {
    fn new(case: Case, tls: Option<Arc<ServerConfig>>) -> Self {
        let mock = Mock::start(tls);
        if case.kind != Kind::Snp {
            mock.serve_intel(&case.sample.files["collateral.json"], "platform");
        }
        let mut service = Service::at(&mock.url()).unwrap();
        service.timeout = Duration::from_secs(60);
        Self {
            case,
            mock,
            service,
            folder: TempDir::new().unwrap(),
        }
    }

    fn sgx() -> Self {
        Self::new(Case::dcap(Dcap::sgx(), |_| ()), None)
    }

    fn obtain(&self) -> Result<Obtained, FetchError> {
        let Case {
            kind,
            sample,
            policy,
            at,
        } = &self.case;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        runtime.block_on(self.service.obtain(
            *kind,
            &sample.evidence,
            self.folder.path(),
            policy.roots,
            *at,
        ))
    }

    /// Verifies with what the folder holds.
    fn verify(&self) -> Result<(), Refusal> {
        let Case {
            kind,
            sample,
            policy,
            at,
        } = &self.case;
        let collateral = Collateral::read(*kind, self.folder.path()).unwrap();
        let accepted = verify(*kind, &sample.evidence, &collateral, policy, *at)?;
        assert!(accepted.claims().revocation_checked);
        Ok(())
    }

    #[track_caller]
    fn fetches(&self, requests: usize) {
        assert!(matches!(self.obtain().unwrap().origin, Origin::Fetched));
        assert_eq!(
            (self.verify(), self.mock.requests().len()),
            (Ok(()), requests)
        );
    }

    #[track_caller]
    fn fails(&self, words: &str) {
        let files = || fs::read_dir(self.folder.path()).unwrap().count();
        let before = files();
        let error = self.obtain().unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
        assert_eq!(files(), before);
    }
}

#[test]
fn intels_collateral_is_fetched_once_and_again_when_it_is_old() {
    for platform in [Dcap::sgx(), Dcap::tdx(4)] {
        let mut bench = Bench::new(Case::dcap(platform, |_| ()), None);
        bench.fetches(4);
        assert!(matches!(bench.obtain().unwrap().origin, Origin::Cached));
        assert!(bench.mock.requests().is_empty());
        bench.service.max_age = Duration::ZERO;
        bench.fetches(4);
    }
}

#[test]
fn the_root_list_may_be_elsewhere_and_in_der() {
    let mut bench = Bench::sgx();
    let bundle: serde_json::Value =
        serde_json::from_slice(&bench.case.sample.files["collateral.json"]).unwrap();
    let der = base16ct::mixed::decode_vec(bundle["root_ca_crl"].as_str().unwrap()).unwrap();
    // Without a length, so the end of the connection ends it.
    bench.mock.route(
        "/root.der",
        Response::Raw([&b"HTTP/1.0 200 OK\r\n\r\n"[..], &der].concat()),
    );
    bench
        .mock
        .route("/sgx/certification/v4/rootcacrl", Response::Raw(Vec::new()));
    bench.service = Service::at(&format!("{}/sgx/certification/v4/", bench.mock.url())).unwrap();
    bench.service.root_crl = Some(format!("{}/root.der", bench.mock.url()));
    bench.fetches(4);
}

#[test]
fn a_vcek_is_fetched_for_its_line_chip_and_tcb() {
    let (long, short) = (
        format!("{}?{TCB}", "c1".repeat(64)),
        format!("{}?fmcSPL=1&{TCB}", "c1".repeat(8)),
    );
    // A report of version 2 does not name its line, so Milan is tried first.
    for (product, version, vcek, requests) in [
        ("Milan", 3, &long, 3),
        ("Genoa", 2, &long, 4),
        ("Turin", 5, &short, 3),
    ] {
        let bench = Bench::new(
            Case::snp(|guest| (guest.product, guest.version) = (product, version)),
            None,
        );
        bench
            .mock
            .serve_amd(&bench.case.sample.files, product, Some(vcek));
        fs::write(bench.folder.path().join("ark.der"), "would hide ark.pem").unwrap();
        bench.fetches(requests);
        assert!(matches!(bench.obtain().unwrap().origin, Origin::Cached));
    }
}

#[test]
fn a_vlek_comes_from_the_folder_and_a_revocation_displaces_the_cache() {
    let mut bench = Bench::new(Case::snp(|guest| guest.vlek = true), None);
    let mut files = bench.case.sample.files.clone();
    bench.mock.serve_amd(&files, "Genoa", None);
    bench.fails("only the guest's host");
    fs::write(bench.folder.path().join("vlek.der"), &files["vlek.der"]).unwrap();
    bench.fetches(2);

    let revoked = Snp {
        revoked: true,
        ..Snp::default()
    }
    .sample();
    files.insert("crl.der".into(), revoked.files["crl.der"].clone());
    bench.mock.serve_amd(&files, "Genoa", None);
    bench.service.max_age = Duration::ZERO;
    assert!(matches!(bench.obtain().unwrap().origin, Origin::Fetched));
    assert_eq!(bench.verify().unwrap_err().check, Check::Revocation);
}

#[test]
fn a_damaged_cache_is_replaced() {
    let bench = Bench::sgx();
    fs::write(bench.folder.path().join("collateral.json"), "{").unwrap();
    bench.fetches(4);
}

#[test]
fn the_cache_outlasts_a_bad_service_but_not_its_own_dates() {
    let mut bench = Bench::sgx();
    bench.fetches(4);
    bench.service.max_age = Duration::ZERO;
    bench
        .mock
        .serve_intel(&Dcap::sgx().sample().files["collateral.json"], "platform");
    assert!(matches!(
        bench.obtain().unwrap().origin,
        Origin::Stale(FetchError::Refused(_))
    ));
    bench.mock.route(QE_IDENTITY, Response::Raw(Vec::new()));
    assert!(matches!(
        bench.obtain().unwrap().origin,
        Origin::Stale(FetchError::Service { .. })
    ));
    assert_eq!(bench.verify(), Ok(()));
    bench.case.at = NOW + 21 * DAY;
    bench.fails("cannot fetch");
}

#[test]
fn bad_replies_are_named_and_nothing_is_stored() {
    let bench = Bench::sgx();
    let raw = |text: &str| Response::Raw(text.into());
    let body = |bytes: &[u8]| Response::Ok(String::new(), bytes.into());
    for (response, words) in [
        (raw("HTTP/1.1 429 Too Many Requests\r\n\r\n"), "429"),
        (
            raw("HTTP/1.1 302 Found\r\nLocation: /elsewhere\r\n\r\n"),
            "302",
        ),
        (
            raw("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{"),
            QE_IDENTITY,
        ),
        (
            raw(&format!(
                "HTTP/1.1 200 OK\r\nLong: {}\r\n\r\n",
                "a".repeat(1 << 20)
            )),
            "too large",
        ),
        (raw("SSH-2.0\r\n"), QE_IDENTITY),
        (body(b"<html>"), "not JSON"),
        (
            body(br#"{"enclaveIdentity": {}, "signature": "00"}"#),
            "Issuer-Chain header",
        ),
        (
            body(&vec![b' '; MAX_COLLATERAL_BYTES + 1]),
            "more than 1048576 bytes",
        ),
    ] {
        bench.mock.route(QE_IDENTITY, response);
        bench.fails(words);
    }
    assert!(!bench.mock.requests().contains(&"/elsewhere".into()));
}

#[test]
fn a_service_that_stalls_is_given_up() {
    let mut bench = Bench::sgx();
    bench.mock.route(QE_IDENTITY, Response::Stall);
    bench.service.timeout = Duration::from_millis(300);
    bench.fails("no whole reply within 300ms");
}

#[test]
fn malformed_evidence_causes_no_request() {
    let mut bench = Bench::sgx();
    bench.case.sample.evidence.truncate(500);
    bench.fails("truncated");
    assert!(bench.mock.requests().is_empty());
}

#[test]
fn https_needs_a_trusted_certificate() {
    let [own, other] =
        [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
    let config =
        ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(
                vec![own.cert.der().clone()],
                own.signing_key.serialize_der().try_into().unwrap(),
            )
            .unwrap();
    let mut bench = Bench::new(Case::dcap(Dcap::sgx(), |_| ()), Some(config.into()));
    let ca_file = bench.folder.path().join("ca.pem");
    bench.service.ca_file = Some(ca_file.clone());
    bench.fails("cannot read");
    for (pem, words) in [
        (String::new(), "PEM certificates"),
        (other.cert.pem(), "invalid peer certificate"),
    ] {
        fs::write(&ca_file, pem).unwrap();
        bench.fails(words);
    }
    fs::write(&ca_file, own.cert.pem()).unwrap();
    bench.fetches(4);
}

#[test]
fn only_plain_urls_name_a_service() {
    for url in [
        "",
        "pccs.test",
        "ftp://pccs.test",
        "http://",
        "http://user:secret@pccs.test",
        "http://pccs.test/?a",
        "http://pccs.test:99999",
    ] {
        assert!(Service::at(url).is_err(), "{url}");
    }
    assert!(Service::at("https://[::1]:8081/cache/").is_ok());
}
