//! A phone with its AMF, which authenticates whole or step by step.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use corekeep_aka::sim::{self, AkaAnswer, EapAnswer};
use corekeep_aka::{HomePublicKey, Kseaf, ServingNetwork, Sqn, Subscriber};
use serde_json::{Value, json};

use super::{Caller, HOME, NETWORK, Reply, hex, unhex};

pub const AUTHENTICATIONS: &str = "/nausf-auth/v1/ue-authentications";

#[derive(Clone)]
pub struct Phone {
    pub sim: sim::Phone,
    /// The serving network name.
    pub network: String,
    naming: Naming,
}

#[derive(Clone)]
enum Naming {
    Supi,
    Suci(Option<HomePublicKey>),
}

/// A challenge of either method.
#[derive(Debug, Clone)]
pub struct Challenge {
    /// Where the answer goes.
    pub link: String,
    /// `5gAuthData`, or the `eapPayload` of an exchange that goes on.
    pub data: Value,
}

/// What a phone makes of a challenge.
#[derive(Debug, Clone)]
pub struct Answer {
    /// `ConfirmationData` or `EapSession`; `ResynchronizationInfo` for a 5G-AKA card out of step.
    pub body: Value,
    /// The phone's own key, if it accepted the challenge.
    pub kseaf: Option<Kseaf>,
}

impl Phone {
    /// An unused card in its home network, which names itself with the null scheme.
    pub fn new(card: &Subscriber) -> Self {
        Self {
            sim: sim::Phone::new(card),
            network: NETWORK.into(),
            naming: Naming::Suci(None),
        }
    }

    pub fn concealing(mut self, key: &HomePublicKey) -> Self {
        self.naming = Naming::Suci(Some(*key));
        self
    }

    pub fn by_supi(mut self) -> Self {
        self.naming = Naming::Supi;
        self
    }

    /// With a card that has accepted everything up to `sqn`.
    pub fn at_sqn(mut self, sqn: u64) -> Self {
        self.sim.usim_mut().set_sqn(Sqn::from_u64(sqn).unwrap());
        self
    }

    /// The highest SQN that its card has accepted.
    pub fn sqn(&self) -> u64 {
        self.sim.usim().sqn().to_u64()
    }

    /// Its SUPI, or a fresh SUCI.
    pub fn identity(&self) -> String {
        match &self.naming {
            Naming::Supi => self.sim.supi().to_string(),
            Naming::Suci(key) => (self.sim)
                .suci(&HOME.parse().unwrap(), key.as_ref(), &rand::random())
                .unwrap(),
        }
    }

    /// `AuthenticationInfo`.
    pub fn request(&self) -> Value {
        json!({ "supiOrSuci": self.identity(), "servingNetworkName": self.network })
    }

    /// Asks for a challenge.
    #[track_caller]
    pub fn start(&self, ausf: &Caller) -> Reply {
        ausf.post(AUTHENTICATIONS, &self.request())
    }

    /// Asks for a challenge, which must be given.
    #[track_caller]
    pub fn challenge(&self, ausf: &Caller) -> Challenge {
        Challenge::of(&self.start(ausf).expect(201))
    }

    /// Asks for a challenge with a `ResynchronizationInfo`.
    #[track_caller]
    pub fn resynchronise(&self, ausf: &Caller, info: &Value) -> Reply {
        let mut request = self.request();
        request["resynchronizationInfo"] = info.clone();
        ausf.post(AUTHENTICATIONS, &request)
    }

    /// Gives a challenge to the card. One of 5G-AKA must be genuine.
    #[track_caller]
    pub fn answer(&mut self, challenge: &Challenge) -> Answer {
        let network = ServingNetwork::parse(&self.network).unwrap();
        if let Some(packet) = challenge.eap_packet() {
            let answer = self.sim.answer_eap(&packet, &network).unwrap();
            let body = json!({ "eapPayload": STANDARD.encode(answer.packet()) });
            let kseaf = match answer {
                EapAnswer::Response { kseaf, .. } => Some(kseaf),
                _ => None,
            };
            return Answer { body, kseaf };
        }
        let (rand, autn) = (challenge.member("rand"), challenge.member("autn"));
        match self.sim.answer_5g_aka(&rand, &autn, &network) {
            AkaAnswer::Response {
                res_star, kseaf, ..
            } => {
                assert_eq!(res_star.hash(&rand), challenge.member("hxresStar"));
                Answer {
                    body: json!({ "resStar": hex(res_star.as_bytes()) }),
                    kseaf: Some(kseaf),
                }
            }
            AkaAnswer::SyncFailure { auts } => Answer {
                body: json!({ "rand": hex(&rand), "auts": hex(&auts) }),
                kseaf: None,
            },
            refusal => panic!("the card answered {refusal:?}"),
        }
    }

    /// Answers a challenge that the card must accept, and checks the AUSF's SUPI and KSEAF.
    #[track_caller]
    pub fn finish(&mut self, ausf: &Caller, challenge: &Challenge) -> Kseaf {
        let answer = self.answer(challenge);
        let kseaf = answer.kseaf.expect("the card accepts the challenge");
        let result = challenge.send(ausf, &answer.body).expect(200).json;
        let member = if challenge.data.is_string() {
            "kSeaf"
        } else {
            "kseaf"
        };
        assert_eq!(result["authResult"], "AUTHENTICATION_SUCCESS");
        assert_eq!(result["supi"], self.sim.supi().as_str());
        assert_eq!(result[member], hex(kseaf.as_bytes()));
        kseaf
    }

    /// A whole authentication, which must succeed without a resynchronisation.
    #[track_caller]
    pub fn authenticate(&mut self, ausf: &Caller) -> Kseaf {
        self.finish(ausf, &self.challenge(ausf))
    }

    /// A whole authentication, which must succeed after exactly one resynchronisation.
    #[track_caller]
    pub fn authenticate_out_of_step(&mut self, ausf: &Caller) -> Kseaf {
        let first = self.challenge(ausf);
        let answer = self.answer(&first);
        assert!(answer.kseaf.is_none(), "the card is in step");
        let second = match first.eap_packet() {
            Some(_) => first.send(ausf, &answer.body).expect(200),
            None => self.resynchronise(ausf, &answer.body).expect(201),
        };
        self.finish(ausf, &Challenge::of(&second))
    }
}

impl Challenge {
    /// The one in a reply, in any dialect.
    #[track_caller]
    pub fn of(reply: &Reply) -> Self {
        let body = &reply.json;
        let data = body.get("5gAuthData").unwrap_or(&body["eapPayload"]);
        let link = &body["_links"][if data.is_string() {
            "eap-session"
        } else {
            "5g-aka"
        }];
        let href = link.get(0).unwrap_or(link)["href"].as_str();
        assert!(href.is_some(), "no challenge in {}", reply.text);
        Self {
            link: href.unwrap().into(),
            data: data.clone(),
        }
    }

    /// Sends an answer to the link.
    #[track_caller]
    pub fn send(&self, ausf: &Caller, body: &Value) -> Reply {
        let method = if self.data.is_string() { "POST" } else { "PUT" };
        ausf.send(method, &self.link, body.to_string())
    }

    pub fn eap_packet(&self) -> Option<Vec<u8>> {
        Some(STANDARD.decode(self.data.as_str()?).unwrap())
    }

    /// The SQN in a 5G-AKA challenge for this card, whether or not the card would accept it.
    pub fn sqn(&self, card: &Subscriber) -> u64 {
        let (rand, autn) = (self.member("rand"), self.member("autn"));
        let ak = card.credentials.functions(&rand).f2345().ak;
        Sqn::from_bytes(std::array::from_fn(|i| autn[i] ^ ak.as_bytes()[i])).to_u64()
    }

    fn member(&self, name: &str) -> [u8; 16] {
        unhex(self.data[name].as_str().unwrap()).try_into().unwrap()
    }
}
