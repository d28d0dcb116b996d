//! Which operation a method and a path name.

use corekeep_wire::auth::{AMF, AUSF, UDM};
use corekeep_wire::peer::Roles;
use http::Method;

use crate::failure::Kind;

pub(super) const AUTHENTICATIONS: &str = "/nausf-auth/v1/ue-authentications";

/// An operation, with the path segment that it is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Operation<'a> {
    Authenticate,
    Confirm(&'a str),
    Eap(&'a str),
    Forget(&'a str),
    Deregister,
    GenerateAuthData(&'a str),
    AuthEvent(&'a str),
    RemoveAuthEvent(&'a str),
    Ticket,
    NewHandle,
    NasKeys(&'a str),
    Kgnb(&'a str),
    NextHop(&'a str),
    DeleteHandle(&'a str),
}

impl<'a> Operation<'a> {
    /// Finds the operation among the APIs of `serves`.
    pub(super) fn find(serves: Roles, method: &Method, path: &'a str) -> Result<Self, Kind> {
        let (mut segments, mut len) = ([""; 6], 0);
        for segment in path.split('/').skip(1) {
            *segments.get_mut(len).ok_or(Kind::UnknownPath)? = segment;
            len += 1;
        }
        let delete = method == Method::DELETE;
        let (expected, operation) = match segments[..len] {
            ["nausf-auth", "v1", "ue-authentications", ref rest @ ..] if serves.has(AUSF) => {
                match *rest {
                    [] => (Method::POST, Self::Authenticate),
                    ["deregister"] => (Method::POST, Self::Deregister),
                    [id, "5g-aka-confirmation" | "eap-session"] if delete => {
                        (Method::DELETE, Self::Forget(id))
                    }
                    [id, "5g-aka-confirmation"] => (Method::PUT, Self::Confirm(id)),
                    [id, "eap-session"] => (Method::POST, Self::Eap(id)),
                    _ => return Err(Kind::UnknownPath),
                }
            }
            ["nudm-ueau", "v1", who, ref rest @ ..] if serves.has(UDM) => match *rest {
                ["security-information", "generate-auth-data"] => {
                    (Method::POST, Self::GenerateAuthData(who))
                }
                ["auth-events"] => (Method::POST, Self::AuthEvent(who)),
                ["auth-events", _] => (Method::PUT, Self::RemoveAuthEvent(who)),
                _ => return Err(Kind::UnknownPath),
            },
            ["corekeep-amf", "v1", ref rest @ ..] if serves.has(AMF) => match *rest {
                ["tickets"] => (Method::POST, Self::Ticket),
                ["security-contexts"] => (Method::POST, Self::NewHandle),
                ["security-contexts", handle] => (Method::DELETE, Self::DeleteHandle(handle)),
                ["security-contexts", handle, "nas-keys"] => (Method::POST, Self::NasKeys(handle)),
                ["security-contexts", handle, "kgnb"] => (Method::POST, Self::Kgnb(handle)),
                ["security-contexts", handle, "nh"] => (Method::POST, Self::NextHop(handle)),
                _ => return Err(Kind::UnknownPath),
            },
            _ => return Err(Kind::UnknownPath),
        };
        if expected == method {
            Ok(operation)
        } else {
            Err(Kind::WrongMethod)
        }
    }

    /// Its name in logs and metrics.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Authenticate => "authenticate",
            Self::Confirm(_) => "confirm",
            Self::Eap(_) => "eap-session",
            Self::Forget(_) => "delete",
            Self::Deregister => "deregister",
            Self::GenerateAuthData(_) => "generate-auth-data",
            Self::AuthEvent(_) | Self::RemoveAuthEvent(_) => "auth-events",
            Self::Ticket => "ticket",
            Self::NewHandle | Self::DeleteHandle(_) => "security-context",
            Self::NasKeys(_) | Self::Kgnb(_) | Self::NextHop(_) => "derive",
        }
    }

    /// The OAuth2 scope that it needs. No NRF knows the key API, so that takes the AUSF's scope.
    pub(super) fn scope(self) -> &'static str {
        match self {
            Self::GenerateAuthData(_) | Self::AuthEvent(_) | Self::RemoveAuthEvent(_) => {
                "nudm-ueau"
            }
            _ => "nausf-auth",
        }
    }

    /// Whether it begins new work, which an overloaded or stopping server turns away first.
    pub(super) fn begins(self) -> bool {
        matches!(self, Self::Authenticate | Self::GenerateAuthData(_))
    }
}
