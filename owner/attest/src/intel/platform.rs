//! What a PCK certificate says of its platform, from Intel's PCK certificate and CRL profile.

use der::asn1::ObjectIdentifier;

use crate::refusal::refusal;
use crate::x509::{Certificate, Elements, Malformed};
use crate::{Hex, Refusal};

const SGX_EXTENSION: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113741.1.13.1");
const TCB: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113741.1.13.1.2");

pub(crate) struct Platform {
    pub ppid: Hex,
    pub components: [u8; 16],
    pub pce_svn: u16,
    pub pce_id: Hex,
    /// The family, model, stepping and platform type, for which Intel publishes TCB levels.
    pub fmspc: Hex,
}

impl Platform {
    pub fn of(pck: &Certificate) -> Result<Self, Refusal> {
        Self::parse(pck).map_err(|_| refusal!(Chain, "{pck} is not a PCK certificate"))
    }

    fn parse(pck: &Certificate) -> Result<Self, Malformed> {
        let entries = Elements(pck.extension(SGX_EXTENSION).ok_or(Malformed)?).sequence()?;
        let octets = |arc| entry(entries, SGX_EXTENSION, arc)?.octets().map(Hex::from);
        let tcb = entry(entries, SGX_EXTENSION, 2)?.sequence()?;
        let mut components = [0; 16];
        for (arc, component) in (1..).zip(&mut components) {
            *component = entry(tcb, TCB, arc)?.decode()?;
        }
        Ok(Self {
            ppid: octets(1)?,
            components,
            pce_svn: entry(tcb, TCB, 17)?.decode()?,
            pce_id: octets(3)?,
            fmspc: octets(4)?,
        })
    }
}

/// The value that a list of pairs gives to `parent.arc`.
fn entry(mut pairs: Elements, parent: ObjectIdentifier, arc: u32) -> Result<Elements, Malformed> {
    let id = parent.push_arc(arc).map_err(|_| Malformed)?;
    loop {
        let mut pair = pairs.sequence()?;
        if pair.decode::<ObjectIdentifier>()? == id {
            return Ok(pair);
        }
    }
}
