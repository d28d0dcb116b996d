//! Nausf_UEAuthentication (TS 29.509 5.2.2).

mod messages;

use std::sync::Arc;
use std::time::Instant;

use corekeep_aka::{Identity, Method, eap};
use corekeep_wire::auth::{self, AnchorKey, Answer, Handover, Prompt, Reply, Verdict};
use corekeep_wire::codec;
use http::StatusCode;

use super::Call;
use super::json::{self, HAL, Hex, JSON, Response};
use super::route::AUTHENTICATIONS;
use crate::enclave::{Enclave, Replied};
use crate::failure::{Failure, Kind};
use crate::settings::Dialect;
use crate::state::{ContextId, EapExchange, Entry, Pending};
use crate::vectors::{ResyncInfo, VectorRequest};
use messages::{AuthData, Conclusion, DeregistrationInfo, Links, UeAuthenticationCtx};
pub(super) use messages::{AuthenticationInfo, ConfirmationData, EapSession};

/// How often a card may resynchronise within one EAP exchange. Once is enough for a sound card.
const MAX_EAP_RESYNCS: u8 = 2;

/// An answer that the enclave has judged, which has spent its context.
struct Judged {
    id: ContextId,
    entry: Entry,
    enclave: Arc<Enclave>,
    replied: Replied,
}

pub(super) fn auth_type(method: Method) -> &'static str {
    match method {
        Method::FiveGAka => "5G_AKA",
        Method::EapAkaPrime => "EAP_AKA_PRIME",
    }
}

impl Call<'_> {
    pub(super) async fn authenticate(&self) -> Result<Response, Failure> {
        let server = self.server;
        let info: AuthenticationInfo = json::parse(&self.body)?;
        let request = info.check()?;
        let enclave = server.enclave()?;
        // Asked now to spare the work, and again below, since a burst passes here together.
        drop(server.room_for_a_challenge()?);
        let eap_id = rand::random();
        let replied = server.challenge(&enclave, &request, eap_id).await?;
        let Reply::Challenge(challenge) = replied.read()? else {
            return Err(Kind::Internal.into());
        };

        let (method, auth_data, relation, resource) = match &challenge.prompt {
            Prompt::Aka { autn, hxres_star } => {
                let (rand, autn, hxres_star) = (Hex(&challenge.rand), Hex(autn), Hex(hxres_star));
                (
                    Method::FiveGAka,
                    AuthData::Aka {
                        rand,
                        autn,
                        hxres_star,
                    },
                    "5g-aka",
                    "5g-aka-confirmation",
                )
            }
            Prompt::Eap(packet) => (
                Method::EapAkaPrime,
                AuthData::Eap(json::to_base64(packet)),
                "eap-session",
                "eap-session",
            ),
        };
        let eap = (method == Method::EapAkaPrime).then(|| {
            Box::new(EapExchange {
                identity: request.identity.into(),
                id: eap_id,
                resyncs: 0,
            })
        });
        let pending = Pending {
            context: challenge.context.into(),
            network: request.network.into(),
            eap,
        };
        let (serial, token) = server
            .room_for_a_challenge()?
            .insert(pending, Instant::now());
        let (replica, worker, boot) = (server.peers.replica, challenge.worker, enclave.boot);
        let id = ContextId {
            replica,
            worker,
            boot,
            serial,
            token,
        };
        server.metrics.challenged(method.as_str());

        let href = self.url(format_args!("{AUTHENTICATIONS}/{id}/{resource}"));
        let body = UeAuthenticationCtx {
            auth_type: auth_type(method),
            auth_data,
            links: Links {
                relation,
                href: &href,
                dialect: self.dialect(),
            },
            serving_network_name: request.network,
        };
        Ok(json::created(
            HAL,
            &href[..href.len() - resource.len() - 1],
            &body,
        ))
    }

    pub(super) async fn confirm(&self, id: &str) -> Result<Response, Failure> {
        let data: ConfirmationData = json::parse(&self.body)?;
        let res_star = data.check()?;
        let judged = self
            .judge(
                id,
                Answer::ResStar(res_star),
                data.corekeep_ticket.as_deref(),
            )
            .await?;
        let Reply::Verdict(verdict) = judged.replied.read()? else {
            return Err(Kind::Internal.into());
        };
        let conclusion = match &verdict {
            Verdict::Success { supi, key } => {
                self.succeed(Method::FiveGAka, &judged, supi, key).await?
            }
            _ if res_star.is_none() => self.fail(Method::FiveGAka, Kind::NoResponse.into()),
            _ => self.fail(Method::FiveGAka, Kind::WrongResponse.into()),
        };
        // OAI's AMF 1.x parses `authResult` as a boolean and then ignores it. A failure keeps the
        // standard string, which that AMF cannot parse and so rejects.
        if self.dialect() == Dialect::OaiLegacy && conclusion.supi.is_some() {
            let mut legacy = serde_json::json!(conclusion);
            legacy["authResult"] = true.into();
            return Ok(json::respond(StatusCode::OK, JSON, &legacy));
        }
        Ok(json::respond(StatusCode::OK, JSON, &conclusion))
    }

    pub(super) async fn eap_session(&self, id: &str) -> Result<Response, Failure> {
        const EAP: Method = Method::EapAkaPrime;
        let session: EapSession = json::parse(&self.body)?;
        let packet = session.check()?;
        let judged = self
            .judge(id, Answer::Eap(&packet), session.corekeep_ticket.as_deref())
            .await?;
        let eap_id = judged
            .entry
            .pending
            .eap
            .as_ref()
            .map_or(0, |exchange| exchange.id);
        let Reply::Verdict(verdict) = judged.replied.read()? else {
            return Err(Kind::Internal.into());
        };
        let failure = match &verdict {
            Verdict::Success { supi, key } => {
                let mut conclusion = self.succeed(EAP, &judged, supi, key).await?;
                conclusion.k_seaf = conclusion.kseaf.take();
                conclusion.eap_payload = Some(json::to_base64(&eap::success(eap_id)));
                return Ok(json::respond(StatusCode::OK, JSON, &conclusion));
            }
            &Verdict::Resync { rand, auts } => match self
                .challenge_again(judged, ResyncInfo { rand, auts })
                .await
            {
                Err(failure)
                    if matches!(
                        failure.kind,
                        Kind::BadAuts | Kind::UdmRejected | Kind::EapResyncLoop
                    ) =>
                {
                    failure
                }
                outcome => return outcome,
            },
            Verdict::EapFailure(failure) => Kind::from(*failure).into(),
            Verdict::WrongResponse => Kind::EapOutOfOrder.into(),
        };
        let eap_payload = Some(json::to_base64(&eap::failure(eap_id)));
        Ok(json::respond(
            StatusCode::OK,
            JSON,
            &Conclusion {
                eap_payload,
                ..self.fail(EAP, failure)
            },
        ))
    }

    /// An AMF deletes long after the confirmation, when nothing of the phone is left here. So any
    /// id that a Corekeep issued is deleted successfully.
    pub(super) fn forget(&self, id: &str) -> Result<Response, Failure> {
        let id = ContextId::parse(id).ok_or(Kind::UnknownContext)?;
        let mut pending = self.server.pending();
        if pending.take(id).is_some() {
            pending.settle(id);
        }
        Ok(json::no_content())
    }

    /// Notes that the caller is being given the result. Only then is a repeat a replay.
    pub(super) fn settle(&self, id: &str) {
        if let Some(id) = ContextId::parse(id) {
            self.server.pending().settle(id);
        }
    }

    /// Asks that the phone's KAUSF be dropped, which happened when its challenge was made.
    pub(super) fn deregister(&self) -> Result<Response, Failure> {
        let info: DeregistrationInfo = json::parse(&self.body)?;
        match Identity::parse(json::required("supi", info.supi.as_deref())?)? {
            Identity::Supi(_) => Ok(json::no_content()),
            Identity::Suci(_) => Err(Kind::BadIdentity.with("supi must not be a SUCI")),
        }
    }

    async fn judge(
        &self,
        id: &str,
        answer: Answer<'_>,
        ticket: Option<&str>,
    ) -> Result<Judged, Failure> {
        let ticket = ticket
            .map(|text| json::base64_member("corekeepTicket", text))
            .transpose()?;
        let recipient = ticket
            .as_deref()
            .map(|bytes| json::opaque("corekeepTicket", bytes))
            .transpose()?;
        let enclave = self.server.enclave()?;
        let id = ContextId::parse(id).ok_or(Kind::UnknownContext)?;
        if (id.replica, id.boot) != (self.server.peers.replica, enclave.boot) {
            return Err(Kind::LostContext.into());
        }
        let entry = {
            let mut pending = self.server.pending();
            pending.take(id).ok_or_else(|| match pending.is_unsettled(id) {
                true => Kind::LostContext.with("an earlier confirmation is still running, or broke off; start the authentication again"),
                false => Kind::UnknownContext.into(),
            })?
        };
        let call = auth::Call::Confirm {
            context: &entry.pending.context,
            answer,
            recipient,
        };
        match enclave
            .call(&call)
            .await
            .and_then(|replied| replied.read().map(drop).map(|()| replied))
        {
            Ok(replied) => Ok(Judged {
                id,
                entry,
                enclave,
                replied,
            }),
            Err(failure) => {
                // The enclave has not spent it, so the caller may try again.
                self.server.pending().put_back(id, entry);
                Err(failure)
            }
        }
    }

    /// Answers a synchronisation failure with a new challenge in the same exchange.
    async fn challenge_again(
        &self,
        judged: Judged,
        resync: ResyncInfo,
    ) -> Result<Response, Failure> {
        let Judged {
            id,
            mut entry,
            enclave,
            ..
        } = judged;
        let Pending {
            context,
            network,
            eap: Some(exchange),
        } = &mut entry.pending
        else {
            return Err(Kind::Internal.into());
        };
        if exchange.resyncs == MAX_EAP_RESYNCS {
            return Err(Kind::EapResyncLoop.into());
        }
        (exchange.id, exchange.resyncs) = (exchange.id.wrapping_add(1), exchange.resyncs + 1);
        let request = VectorRequest::new(&exchange.identity, network, Some(resync))?;
        let replied = self
            .server
            .challenge(&enclave, &request, exchange.id)
            .await?;
        let Reply::Challenge(auth::Challenge {
            context: next,
            prompt: Prompt::Eap(packet),
            ..
        }) = replied.read()?
        else {
            return Err(Kind::LostContext
                .with("the subscriber's method changed; start the authentication again"));
        };
        *context = next.into();
        self.server.pending().put_back(id, entry);
        self.server.metrics.challenged(Method::EapAkaPrime.as_str());

        let href = self.url(format_args!("{AUTHENTICATIONS}/{id}/eap-session"));
        let ongoing = Conclusion {
            auth_result: "AUTHENTICATION_ONGOING",
            eap_payload: Some(json::to_base64(packet)),
            links: Some(Links {
                relation: "eap-session",
                href: &href,
                dialect: self.dialect(),
            }),
            ..Conclusion::default()
        };
        Ok(json::respond(StatusCode::OK, JSON, &ongoing))
    }

    async fn succeed<'k>(
        &self,
        method: Method,
        judged: &Judged,
        supi: &'k str,
        key: &'k Handover<'k, AnchorKey<'k>>,
    ) -> Result<Conclusion<'k>, Failure> {
        let network = &judged.entry.pending.network;
        self.server
            .report_success(self.dialect(), supi, auth_type(method), network)
            .await?;
        self.server.metrics.judged(method.as_str(), true);
        let success = Conclusion {
            auth_result: "AUTHENTICATION_SUCCESS",
            supi: Some(supi),
            ..Conclusion::default()
        };
        Ok(match key {
            Handover::Clear(key) => Conclusion {
                kseaf: Some(Hex(&key.kseaf)),
                ..success
            },
            Handover::Sealed(parcel) => Conclusion {
                corekeep_sealed_kseaf: Some(json::to_base64(&codec::encode(parcel))),
                ..success
            },
        })
    }

    fn fail(&self, method: Method, failure: Failure) -> Conclusion<'static> {
        self.server.metrics.judged(method.as_str(), false);
        self.server.record(
            if method == Method::FiveGAka {
                "confirm"
            } else {
                "eap-session"
            },
            &failure,
        );
        Conclusion {
            auth_result: "AUTHENTICATION_FAILURE",
            ..Conclusion::default()
        }
    }
}
