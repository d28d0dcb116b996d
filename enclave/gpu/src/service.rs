//! The GPU enclave. Its grant opens the home network keys and nothing else, and it gives each SUPI
//! only to a UDM enclave of the same owner.

use std::sync::OnceLock;

use corekeep_aka::{HomeKey, Suci, Supi};
use corekeep_curves::Backend;
use corekeep_runtime::process::beside_driver;
use corekeep_runtime::{Instance, Service, Worker};
use corekeep_wire::auth::{self, Call, Outcome, Refusal, Reply, Rules};
use corekeep_wire::codec;
use corekeep_wire::frame::{ItemWriter, Items, MAX_ITEMS};
use corekeep_wire::peer::Roles;
use corekeep_wire::protection::Missing;
use corekeep_wire::seal::{Purpose, Scratch};
use corekeep_wire::unlock::{Grant, KeyUse};
use zeroize::Zeroizing;

use crate::{Api, Crossover, Gpu, Scheduler};

/// Each keeps one frame on the GPU.
pub const WORKERS: u8 = 8;
/// That of "imsi-" and 15 digits. A SUCI does not show whether an IMSI has one digit fewer.
const PADDED_LEN: usize = 20;

/// It outlives each policy.
static SCHEDULER: OnceLock<Scheduler> = OnceLock::new();

/// Becomes the enclave, on the first device of `api`, or else on a GPU that beats the CPU.
/// `confine` runs before any driver is loaded.
///
/// The enclave ends if the GPU fails, so that the keys leave and the host sends its work elsewhere.
pub fn run(api: Option<Api>, confine: impl FnOnce() -> Result<(), Missing>) -> ! {
    beside_driver::run::<Deconcealer>(WORKERS, || {
        let unconfined = confine().err();
        let scheduler = SCHEDULER
            .get_or_init(|| Scheduler::new(Backend::best(), |why| beside_driver::fail(why)));
        let attached = match api {
            Some(api) => Gpu::open(api).map(|gpu| scheduler.attach(gpu, Crossover::ALWAYS)),
            None => scheduler.attach_best(),
        };
        attached.map_err(|error| format!("no GPU to use: {error}"))?;
        match scheduler.gpu() {
            Some((gpu, from)) if from.batch > MAX_ITEMS => Err(format!(
                "no GPU to use: {gpu} wins only from batches of {}, and a server's hold {MAX_ITEMS}",
                from.batch
            )),
            _ => Ok(unconfined),
        }
    })
}

struct Deconcealer {
    scheduler: &'static Scheduler,
    keys: Vec<HomeKey>,
}

impl Service for Deconcealer {
    const NAME: &'static str = auth::SERVICE;

    fn start(roles: Roles, grant: &Grant, rules: &[u8]) -> Result<Self, String> {
        let mut rules = Rules::decode(rules).map_err(|error| error.to_string())?;
        if roles != auth::GPU {
            return Err("a GPU enclave takes no other role".into());
        }
        if !rules.terms.gpu {
            return Err("the policy does not allow a GPU".into());
        }
        Ok(Self {
            scheduler: SCHEDULER.get().ok_or("it has no device")?,
            keys: rules.take_home_keys(&grant.ring(KeyUse::HomeKeys, Purpose::HomeKey))?,
        })
    }

    fn handle(
        &self,
        instance: &Instance,
        _: &mut Worker,
        calls: Items<'_>,
        replies: &mut ItemWriter<'_>,
    ) {
        let calls: Vec<_> = calls.map(|call| codec::decode::<Call>(call).ok()).collect();
        let mut supis = vec![Err(Refusal::MalformedIdentity); calls.len()];
        let (mut places, mut sucis) = (Vec::new(), Vec::new());
        for (place, call) in calls.iter().enumerate() {
            let Some(Call::Deconceal { suci, recipient }) = call else {
                continue;
            };
            if instance.check(recipient, auth::UDM).is_err() {
                supis[place] = Err(Refusal::Stranger);
            } else if let Ok(suci) = Suci::parse(suci) {
                places.push(place);
                sucis.push(suci);
            }
        }
        let pad = |supi: Supi| Zeroizing::new(format!("{:PADDED_LEN$}", supi.as_str()));
        self.scheduler.deconceal(&self.keys, &sucis, |lane, supi| {
            supis[places[lane]] = supi.map(pad).map_err(Refusal::from);
        });

        for (call, supi) in calls.iter().zip(supis) {
            let (mut scratch, name) = (Scratch::default(), &mut String::new());
            let outcome: Outcome = match (call, self.scheduler.gpu()) {
                (Some(Call::Deconceal { recipient, .. }), _) => supi.and_then(|supi| {
                    let sent = instance.send(recipient, auth::UDM, &supi.as_str(), &mut scratch);
                    sent.map(Reply::Deconcealed).map_err(|_| Refusal::BadParcel)
                }),
                (Some(Call::Device), Some((gpu, from))) => {
                    name.extend(gpu.to_string().chars().take(128));
                    let crossover = u16::try_from(from.batch).unwrap_or(u16::MAX);
                    Ok(Reply::Device { name, crossover })
                }
                (Some(_), _) => Err(Refusal::WrongRole),
                (None, _) => Err(Refusal::Malformed),
            };
            replies
                .push(&outcome)
                .expect("the buffer holds a reply to every call");
        }
    }
}
