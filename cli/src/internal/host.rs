//! The network-facing process.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::net::{SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use corekeep_launcher::control::{Addresses, Attachment, Control, Files, Order, Report};
use corekeep_launcher::sandbox;
use corekeep_sbi::settings::Settings;
use corekeep_sbi::{GrantRequest, Server, Setup};
use corekeep_store::Location;
use corekeep_wire::auth::role_names;
use corekeep_wire::peer::Roles;
use corekeep_wire::protection::Missing;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tracing::{info, warn};

use crate::config::half_of_the_cores;
use crate::deployment::Paths;
use crate::logging::Log;

/// How long a port may stay taken, by a predecessor that is closing, before that is an error.
const PORT_WAIT: Duration = Duration::from_secs(1);
/// Connections that may wait in the kernel to be accepted.
const BACKLOG: i32 = 4096;

/// Everything that the process is told.
#[derive(Serialize, Deserialize)]
pub struct HostSettings {
    pub sbi: Settings,
    pub admin: SocketAddr,
    pub log: Log,
    pub roles: Roles,
    pub serves: Roles,
    pub workers: u8,
    pub require_all_safeguards: bool,
    pub store: String,
    pub deployment: String,
    pub networks: Vec<String>,
}

/// The two listeners, bound.
pub struct Ports {
    listen: TcpListener,
    admin: TcpListener,
    pub addresses: Addresses,
}

impl Ports {
    pub fn bind(wanted: Addresses) -> Result<Self> {
        let (listen, admin) = (
            bind(wanted.listen, "--listen")?,
            bind(wanted.admin, "--admin")?,
        );
        let addresses = Addresses {
            listen: listen.local_addr()?,
            admin: admin.local_addr()?,
        };
        Ok(Self {
            listen,
            admin,
            addresses,
        })
    }
}

fn bind(address: SocketAddr, flag: &str) -> Result<TcpListener> {
    let started = Instant::now();
    let listener = loop {
        match TcpListener::bind(address) {
            Err(error) if error.kind() == ErrorKind::AddrInUse && started.elapsed() < PORT_WAIT => {
                std::thread::sleep(Duration::from_millis(20));
            }
            bound => {
                break bound.with_context(|| format!("cannot listen on {address} ({flag})"))?;
            }
        }
    };
    rustix::net::listen(&listener, BACKLOG)?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

impl HostSettings {
    pub fn threads(&self) -> usize {
        self.sbi
            .sbi
            .threads
            .unwrap_or_else(|| half_of_the_cores(8).into())
    }

    pub fn runtime(threads: usize) -> Result<Runtime> {
        let mut builder = if threads == 1 {
            Builder::new_current_thread()
        } else {
            Builder::new_multi_thread()
        };
        Ok(builder.worker_threads(threads).enable_all().build()?)
    }

    /// Starts both listeners. It must run inside the runtime.
    pub fn start(
        &self,
        ports: Ports,
        store: Location,
        files: Files,
        owner: mpsc::Sender<GrantRequest>,
    ) -> Result<Arc<Server>> {
        let setup = Setup {
            settings: self.sbi.clone(),
            files,
            roles: self.roles,
            serves: self.serves,
            store,
            deployment: self.deployment.clone(),
            networks: self.networks.clone(),
            owner,
        };
        let server = Server::start(setup, tokio::net::TcpListener::from_std(ports.listen)?)?;
        tokio::spawn(corekeep_admin::serve(
            tokio::net::TcpListener::from_std(ports.admin)?,
            server.clone(),
        ));
        Ok(server)
    }
}

pub fn run(paths: &Paths) -> Result<()> {
    let control = Control::from_stdin()?;
    let (
        Order::Start {
            settings,
            files,
            addresses,
        },
        _,
    ) = control.receive()?
    else {
        bail!("the supervisor sent no settings");
    };
    let settings: HostSettings = serde_json::from_value(settings)?;
    settings.log.start();
    let ports = Ports::bind(addresses.unwrap_or(Addresses {
        listen: settings.sbi.sbi.listen,
        admin: settings.admin,
    }))?;
    let files_limit = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: files_limit,
            maximum: files_limit,
        },
    );
    let (store, threads) = (
        Location::parse(&settings.store, &paths.dir)?,
        settings.threads(),
    );

    let unconfined = sandbox::enter(store.directory(), &paths.owner_key()).err();
    if let Some(missing) = unconfined
        .as_ref()
        .filter(|_| settings.require_all_safeguards)
    {
        bail!("{missing}, and enclave.require_all_safeguards is set");
    }
    let runtime = HostSettings::runtime(threads)?;
    let outcome = runtime.block_on(async {
        let (owner, grant_requests) = mpsc::channel(1);
        let addresses = ports.addresses;
        let server = settings.start(ports, store, files, owner)?;
        Host {
            server,
            settings: &settings,
            control,
            addresses,
            unconfined,
        }
        .obey(grant_requests)
        .await
    });
    // A thread may be stuck on a failing disk.
    runtime.shutdown_background();
    outcome
}

struct Host<'a> {
    server: Arc<Server>,
    settings: &'a HostSettings,
    control: Control,
    addresses: Addresses,
    unconfined: Option<Missing>,
}

impl Host<'_> {
    /// Follows the supervisor's orders until it is time to stop, then drains.
    async fn obey(self, mut grant_requests: mpsc::Receiver<GrantRequest>) -> Result<()> {
        let (mut terminate, mut interrupt) = (
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
        );
        let mut orders = self.control.incoming::<Order>()?;
        let (mut links, mut awaiting_grants) = (JoinSet::new(), VecDeque::new());
        let patient = loop {
            tokio::select! {
                _ = terminate.recv() => break true,
                _ = interrupt.recv() => break true,
                order = orders.recv() => match order {
                    // The supervisor was killed, and its successor will want the ports.
                    None => break false,
                    Some((Order::Attach(attachment), Some(channel))) => {
                        links.spawn(self.attach(attachment, channel)?);
                        self.report(&Report::Ready(self.addresses));
                    }
                    Some((Order::Files(files), _)) => self.server.reload(&files),
                    Some((Order::Grant(grant), _)) => {
                        let reply: Option<tokio::sync::oneshot::Sender<_>> = awaiting_grants.pop_front();
                        let _ = reply.map(|reply| reply.send(grant));
                    }
                    Some(_) => bail!("the supervisor sent an unexpected order"),
                },
                Some(Ok(run)) = links.join_next() => self.report(&Report::Lost(run)),
                Some(GrantRequest { policy, reply }) = grant_requests.recv() => {
                    awaiting_grants.push_back(reply);
                    self.report(&Report::NeedGrant(policy));
                }
            }
        };
        info!("draining");
        self.server.drain(patient).await;
        Ok(())
    }

    /// The future runs the enclave's channel, and gives the number of its run when it is lost.
    fn attach(
        &self,
        attachment: Attachment,
        channel: OwnedFd,
    ) -> Result<impl Future<Output = u32> + use<>> {
        let channel = std::os::unix::net::UnixStream::from(channel);
        channel.set_nonblocking(true)?;
        let Attachment { run, unlocked } = attachment;
        let mut protection = unlocked.protection;
        protection.missing.extend(self.unconfined.clone());
        for missing in &protection.missing {
            warn!(
                "{missing}; running without it (enclave.require_all_safeguards makes this fatal)"
            );
        }
        info!(
            listen = %self.addresses.listen,
            admin = %self.addresses.admin,
            roles = role_names(self.settings.roles).join(","),
            backend = %protection.backend,
            evidence = if protection.backend.is_hardware() { "from hardware" } else { "not from hardware" },
            protects_from = protection.protects_from().join("; "),
            exposed_to = protection.exposed_to().join("; "),
            "ready",
        );
        let channel = tokio::net::UnixStream::from_std(channel)?;
        let link = self
            .server
            .attach(channel, self.settings.workers, protection, &unlocked.policy);
        Ok(async move {
            let reason = link.await;
            warn!(%reason, "lost the enclave");
            run
        })
    }

    /// If the supervisor is gone, the end of its orders says so.
    fn report(&self, report: &Report) {
        let _ = self.control.send(report, None);
    }
}
