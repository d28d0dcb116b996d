//! Keeps a collateral folder current from a vendor's service, a PCCS or a mirror.
//!
//! The service is not trusted. What it sends is stored only once it has led to a pinned root.

mod client;
mod kds;
mod pcs;

use std::path::{Path, PathBuf};
use std::time::Duration;

use http::Uri;

use crate::amd::{Product, Report};
use crate::collateral::INTEL_FILE;
use crate::refusal::refusal;
use crate::{Check, Collateral, FileError, Kind, Refusal, Roots, authenticate};
use client::Client;

const INTEL_SERVICE: &str = "https://api.trustedservices.intel.com";
/// A PCCS serves this list itself, but Intel's service does not.
const INTEL_ROOT_CRL: &str = "https://certificates.trustedservices.intel.com/IntelSGXRootCA.der";
const AMD_SERVICE: &str = "https://kdsintf.amd.com";

/// Where collateral comes from.
#[derive(Debug, Clone)]
pub struct Service {
    base: String,
    /// Where Intel's root revocation list is, if not where a PCCS has it.
    pub root_crl: Option<String>,
    /// The PEM file of the authorities trusted for HTTPS, in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// The most time for one request, from looking up the name to the last byte. There are at most six.
    pub timeout: Duration,
    /// How long a folder is used without asking again, so how late a revocation may be noticed.
    pub max_age: Duration,
}

/// Collateral for some evidence, and how it was come by.
#[derive(Debug)]
pub struct Obtained {
    /// What to pass to [`verify`](crate::verify).
    pub collateral: Collateral,
    /// Whether it is new.
    pub origin: Origin,
}

/// Where [`Obtained`] collateral came from.
#[derive(Debug)]
pub enum Origin {
    /// The service. It is now in the folder too.
    Fetched,
    /// The folder, which is recent.
    Cached,
    /// The folder, which is old but still valid, since the service failed in this way.
    Stale(FetchError),
}

/// Why there is no collateral.
#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    /// The service failed or made no sense.
    #[error("cannot fetch {url}: {reason}")]
    Service {
        /// What was asked for.
        url: String,
        /// What went wrong.
        reason: String,
    },
    /// The evidence is malformed, or what was fetched does not vouch for it.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The folder cannot be read or written.
    #[error(transparent)]
    File(#[from] FileError),
}

/// Runs a fetch to its end, on a thread that is not asynchronous.
pub fn wait_for(
    fetch: impl Future<Output = Result<Obtained, FetchError>>,
) -> std::io::Result<Result<Obtained, FetchError>> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(fetch);
    // A name lookup that timed out may still hold a thread.
    runtime.shutdown_background();
    Ok(outcome)
}

impl Service {
    /// The vendor's own service.
    pub fn of_vendor(kind: Kind) -> Self {
        Self::new(match kind {
            Kind::Snp => AMD_SERVICE,
            Kind::Sgx | Kind::Tdx => INTEL_SERVICE,
        })
    }

    /// The service at `url`. Intel's `/sgx/certification/v4/`, as a quote provider's settings have it, may end it.
    pub fn at(url: &str) -> Result<Self, &'static str> {
        let plain = url.parse::<Uri>().is_ok_and(|uri| {
            matches!(uri.scheme_str(), Some("http" | "https"))
                && uri.authority().is_some_and(|authority| {
                    let has_port = authority.as_str() != authority.host();
                    !authority.host().is_empty() && has_port == authority.port().is_some()
                })
        });
        if !plain || url.contains(['?', '#', '@']) {
            return Err("expected http[s]://HOST[:PORT][/PATH], without a user or a query");
        }
        let base = url.trim_end_matches('/');
        Ok(Self::new(
            base.strip_suffix("/sgx/certification/v4").unwrap_or(base),
        ))
    }

    fn new(base: &str) -> Self {
        Self {
            base: base.into(),
            root_crl: (base == INTEL_SERVICE).then(|| INTEL_ROOT_CRL.into()),
            ca_file: None,
            timeout: Duration::from_secs(20),
            max_age: Duration::from_secs(24 * 60 * 60),
        }
    }

    /// Collateral for `evidence`: from `folder` if that is recent and fits, or else from the service.
    ///
    /// A folder holds one platform's collateral. A failure of the service leaves it as it was.
    pub async fn obtain(
        &self,
        kind: Kind,
        evidence: &[u8],
        folder: &Path,
        roots: Roots,
        at: u64,
    ) -> Result<Obtained, FetchError> {
        let held = Collateral::read_if_any(kind, folder)?;
        self.complete(held, kind, evidence, folder, roots, at).await
    }

    /// As [`Service::obtain`], for a caller that has read the folder and may have added to it.
    pub async fn complete(
        &self,
        held: Collateral,
        kind: Kind,
        evidence: &[u8],
        folder: &Path,
        roots: Roots,
        at: u64,
    ) -> Result<Obtained, FetchError> {
        let fits =
            |collateral: &Collateral| match authenticate(kind, evidence, collateral, roots, at) {
                Err(refusal) if !is_verdict(refusal.check) => Err(refusal),
                _ => Ok(()),
            };
        let usable = match fits(&held) {
            Err(refusal) if matches!(refusal.check, Check::Size | Check::Format) => {
                return Err(refusal.into());
            }
            outcome => outcome.is_ok(),
        };
        let (collateral, origin) = if usable && self.is_recent(kind, folder) {
            (held, Origin::Cached)
        } else {
            match self.download(kind, evidence, &held, fits).await {
                Ok(fetched) => {
                    fetched.write(folder)?;
                    (fetched, Origin::Fetched)
                }
                Err(error) if usable => (held, Origin::Stale(error)),
                Err(error) => return Err(error),
            }
        };
        Ok(Obtained { collateral, origin })
    }

    fn is_recent(&self, kind: Kind, folder: &Path) -> bool {
        let list = folder.join(if kind == Kind::Snp {
            kds::CRL_FILE
        } else {
            INTEL_FILE
        });
        let written = list.metadata().and_then(|metadata| metadata.modified());
        written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age < self.max_age))
    }

    async fn download(
        &self,
        kind: Kind,
        evidence: &[u8],
        held: &Collateral,
        fits: impl Fn(&Collateral) -> Result<(), Refusal>,
    ) -> Result<Collateral, FetchError> {
        let client = Client(self);
        let checked = |fetched: Collateral| Ok(fits(&fetched).map(|()| fetched)?);
        if kind != Kind::Snp {
            return pcs::download(&client, kind, evidence)
                .await
                .and_then(checked);
        }
        let report = Report::parse(evidence)?;
        let mut first_error = None;
        for product in Product::candidates(report.cpu) {
            match kds::download(&client, &report, product, held)
                .await
                .and_then(checked)
            {
                Ok(fetched) => return Ok(fetched),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        Err(first_error.unwrap_or_else(|| {
            refusal!(Format, "the report is from an unknown line of processors").into()
        }))
    }
}

/// Whether a refusal is the vendor's own word. Collateral that says so must displace any that does not.
fn is_verdict(check: Check) -> bool {
    matches!(
        check,
        Check::Revocation | Check::TcbStatus | Check::QuotingEnclave | Check::Attributes
    )
}
