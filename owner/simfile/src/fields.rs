//! From the text of a card's fields to its keys. A reader of any format ends here.

use corekeep_aka::{
    Credentials, Method, Milenage, Sqn, Subscriber, Supi, Tuak, TuakError, TuakParams,
};

use crate::hex::{self, Hex};
use crate::text::{is_blank, unwrap_value};
use crate::{Card, CardError, Cause, Column, Field, Op, Options, SqnBase};

/// What databases and people write for "no value".
const NO_VALUE: [&str; 6] = ["", "-", "null", "none", "n/a", "\\N"];

/// A cause, and the field that it concerns.
pub(crate) type Fault = (Field, Cause);

/// The fields that a file gave for one card.
#[derive(Default)]
pub(crate) struct Fields<'a> {
    texts: [Option<&'a str>; Field::COUNT],
    /// The base of the SQN, if the format has one.
    pub(crate) sqn_base: Option<SqnBase>,
}

impl<'a> Fields<'a> {
    pub(crate) fn set(&mut self, field: Field, text: &'a str) {
        let text = unwrap_value(text);
        let is_absent = NO_VALUE.iter().any(|word| text.eq_ignore_ascii_case(word));
        self.texts[field as usize] = (!is_absent).then_some(text);
    }

    pub(crate) fn has(&self, field: Field) -> bool {
        self.texts[field as usize].is_some()
    }

    /// Follows the cores, which ignore OP where there is an OPc, and know only Milenage by default.
    pub(crate) fn prefer_opc(&mut self) {
        if self.has(Field::Opc) {
            self.texts[Field::Op as usize] = None;
            self.texts[Field::Algorithm as usize].get_or_insert("milenage");
        }
    }

    /// The card in a row of a table, which has each field in `column`.
    pub(crate) fn card(
        &self,
        line: u64,
        options: &Options,
        column: impl Fn(Field) -> Option<Column>,
    ) -> Result<Card, CardError> {
        self.parse(line, options)
            .map_err(|(field, cause)| CardError {
                line: Some(line),
                column: column(field),
                cause,
            })
    }

    pub(crate) fn parse(&self, line: u64, options: &Options) -> Result<Card, Fault> {
        let supi = self.required(Field::Imsi, supi)?;
        let method = self.optional(Field::Method, method)?.unwrap_or_default();
        let credentials = match self.algorithm(options)? {
            Algorithm::Milenage => Credentials::Milenage(self.milenage(options)?),
            Algorithm::Tuak => Credentials::Tuak(self.tuak(options, method)?),
        };
        let amf = self
            .optional(Field::Amf, amf)?
            .unwrap_or(Subscriber::DEFAULT_AMF);
        let base = self.sqn_base.or(options.sqn_base);
        Ok(Card {
            line,
            subscriber: Subscriber {
                supi,
                method,
                credentials,
                amf,
            },
            sqn: self.optional(Field::Sqn, |text| sqn(text, base))?,
            // Other files have columns of this name, with other words in them.
            suspended: self.texts[Field::State as usize]
                .is_some_and(|state| state.eq_ignore_ascii_case("suspended")),
        })
    }

    /// The algorithm that is named, or else the one whose values are given.
    fn algorithm(&self, options: &Options) -> Result<Algorithm, Fault> {
        if let Some(named) = self.optional(Field::Algorithm, algorithm)? {
            return Ok(named);
        }
        let has = |field| self.has(field);
        match (
            has(Field::Op) || has(Field::Opc),
            has(Field::Top) || has(Field::Topc),
            &options.op,
        ) {
            (true, true, _) => Err((Field::Algorithm, Cause::AmbiguousAlgorithm)),
            (false, true, _) | (false, false, Some(Op::Tuak(_))) => Ok(Algorithm::Tuak),
            _ => Ok(Algorithm::Milenage),
        }
    }

    fn milenage(&self, options: &Options) -> Result<Milenage, Fault> {
        let k = self.required(Field::K, |text| key(text, Field::K, options))?;
        let k = sized(&k, "32").map_err(|cause| (Field::K, cause))?;
        let keys_from = |field, derived| {
            let make = if derived {
                Milenage::new
            } else {
                Milenage::from_op
            };
            self.optional(field, |text| {
                Ok(make(k, sized(&key(text, field, options)?, "32")?))
            })
        };
        let op_is_opc = self.optional(Field::OpType, is_opc)?.unwrap_or(false);
        let batch = match &options.op {
            Some(Op::Milenage(op)) => Some(Milenage::from_op(k, op)),
            _ => None,
        };
        reconcile(
            (Field::Opc, keys_from(Field::Opc, true)?),
            (Field::Op, keys_from(Field::Op, op_is_opc)?),
            batch,
        )?
        .ok_or((Field::Opc, Cause::NoOperatorKey))
    }

    fn tuak(&self, options: &Options, method: Method) -> Result<Tuak, Fault> {
        let params = self.tuak_params()?;
        if method == Method::EapAkaPrime && params.res_bits() > 128 {
            return Err((Field::ResBits, Cause::ResTooLongForEap));
        }
        let k = self.required(Field::K, |text| key(text, Field::K, options))?;
        let k: &[u8] = match k.exact::<16>() {
            Some(k) => k,
            None => sized::<32>(&k, "32 or 64").map_err(|cause| (Field::K, cause))?,
        };
        let keys_from = |field, derived| {
            let make = if derived { Tuak::new } else { Tuak::from_top };
            self.optional(field, |text| {
                make(k, sized(&key(text, field, options)?, "64")?, params).map_err(Cause::Tuak)
            })
        };
        let batch = match &options.op {
            Some(Op::Tuak(top)) => Tuak::from_top(k, top, params).ok(),
            _ => None,
        };
        reconcile(
            (Field::Topc, keys_from(Field::Topc, true)?),
            (Field::Top, keys_from(Field::Top, false)?),
            batch,
        )?
        .ok_or((Field::Topc, Cause::NoTuakOperatorKey))
    }

    fn tuak_params(&self) -> Result<TuakParams, Fault> {
        let default = TuakParams::default();
        let res_bits = self.optional(Field::ResBits, |text| {
            text.parse().or(Err(Cause::Tuak(TuakError::ResSize)))
        })?;
        let iterations = self.optional(Field::KeccakIterations, |text| {
            text.parse().or(Err(Cause::Tuak(TuakError::Iterations)))
        })?;
        TuakParams::new(
            res_bits.unwrap_or(default.res_bits()),
            default.ck_bits(),
            default.ik_bits(),
            iterations.unwrap_or(default.keccak_iterations()),
        )
        .map_err(|error| match error {
            TuakError::Iterations => (Field::KeccakIterations, Cause::Tuak(error)),
            _ => (Field::ResBits, Cause::Tuak(error)),
        })
    }

    fn optional<T>(
        &self,
        field: Field,
        parse: impl FnOnce(&str) -> Result<T, Cause>,
    ) -> Result<Option<T>, Fault> {
        let Some(text) = self.texts[field as usize] else {
            return Ok(None);
        };
        parse(text).map(Some).map_err(|cause| {
            (
                field,
                if is_formatted_number(text) {
                    Cause::Rounded
                } else {
                    cause
                },
            )
        })
    }

    fn required<T>(
        &self,
        field: Field,
        parse: impl FnOnce(&str) -> Result<T, Cause>,
    ) -> Result<T, Fault> {
        self.optional(field, parse)?
            .ok_or((field, Cause::EmptyCell))
    }
}

/// A card's keys as its derived operator key, its plain one and the batch's give them. Those that
/// are present must agree.
fn reconcile<T: PartialEq>(
    derived: (Field, Option<T>),
    plain: (Field, Option<T>),
    batch: Option<T>,
) -> Result<Option<T>, Fault> {
    let (field, own) = match (derived, plain) {
        ((field, Some(a)), (other, Some(b))) if a != b => {
            return Err((field, Cause::OperatorKeysDisagree(other)));
        }
        ((field, Some(keys)), _) | (_, (field, Some(keys))) => (field, keys),
        _ => return Ok(batch),
    };
    if batch.is_some_and(|batch| batch != own) {
        return Err((field, Cause::DisagreesWithOpFile));
    }
    Ok(Some(own))
}

fn supi(text: &str) -> Result<Supi, Cause> {
    let after = |prefix: &str| {
        let (start, rest) = text.split_at_checked(prefix.len())?;
        start.eq_ignore_ascii_case(prefix).then_some(rest)
    };
    if let Some(nai) = after("nai-").or(text.contains('@').then_some(text)) {
        let (user, realm) = nai.split_once('@').unwrap_or((nai, ""));
        return Supi::from_nai(user, realm).map_err(Cause::Identity);
    }

    let prefixed = after("imsi-");
    let imsi = prefixed.unwrap_or(text);
    let supi = Supi::from_imsi(imsi)
        .or_else(|_| Supi::from_imsi(&imsi.replace(is_blank, "")))
        .map_err(Cause::Identity)?;
    // No country code begins with 1 (ITU-T E.212), but the test code 001 does without its zeros.
    let digits = supi.bare();
    if prefixed.is_none() && digits.len() < 15 && digits.starts_with('1') {
        return Err(Cause::LostZeros(digits.len()));
    }
    Ok(supi)
}

fn amf(text: &str) -> Result<[u8; 2], Cause> {
    // What a spreadsheet leaves of 0000.
    if text == "0" {
        return Ok([0; 2]);
    }
    sized(&digits(text)?, "4").copied()
}

fn sqn(text: &str, base: Option<SqnBase>) -> Result<Sqn, Cause> {
    let prefixed = hex::strip_prefix(text);
    let digits = prefixed.unwrap_or(text);
    if !digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(Cause::BadSqn);
    }
    let has_letters = !digits.bytes().all(|byte| byte.is_ascii_digit());
    let radix = match base {
        _ if prefixed.is_some() => 16,
        Some(SqnBase::Hex) => 16,
        Some(SqnBase::Dec) if has_letters => return Err(Cause::SqnNotDecimal),
        Some(SqnBase::Dec) => 10,
        None if has_letters || (digits.len() == 12 && digits.starts_with('0')) => 16,
        None if digits.trim_start_matches('0').len() <= 1 => 10,
        None => return Err(Cause::AmbiguousSqn),
    };
    u64::from_str_radix(digits, radix)
        .ok()
        .and_then(Sqn::from_u64)
        .ok_or(Cause::BadSqn)
}

#[derive(Clone, Copy)]
enum Algorithm {
    Milenage,
    Tuak,
}

fn algorithm(text: &str) -> Result<Algorithm, Cause> {
    let names = [("milenage", Algorithm::Milenage), ("tuak", Algorithm::Tuak)];
    lookup(text.as_bytes(), &names).ok_or(Cause::UnknownAlgorithm)
}

fn method(text: &str) -> Result<Method, Cause> {
    // Without its prime, EAP-AKA is another method.
    let names = [
        ("5gaka", Method::FiveGAka),
        // OAI's other name for it.
        ("authenticationvector", Method::FiveGAka),
        ("eapakaprime", Method::EapAkaPrime),
    ];
    lookup(text.as_bytes(), &names).ok_or(Cause::UnknownMethod)
}

fn is_opc(text: &str) -> Result<bool, Cause> {
    lookup(text.as_bytes(), &[("op", false), ("opc", true)]).ok_or(Cause::UnknownOpType)
}

/// Finds a name by its ASCII letters and digits alone, in either case.
pub(crate) fn lookup<T: Copy>(text: &[u8], names: &[(&str, T)]) -> Option<T> {
    let letters = || {
        text.iter()
            .filter(|byte| byte.is_ascii_alphanumeric())
            .map(u8::to_ascii_lowercase)
    };
    names
        .iter()
        .find(|(name, _)| letters().eq(name.bytes()))
        .map(|(_, value)| *value)
}

fn digits(text: &str) -> Result<Hex, Cause> {
    Hex::parse(text).ok_or(Cause::NotHex)
}

/// A key, without the transport key's encryption.
fn key(text: &str, field: Field, options: &Options) -> Result<Hex, Cause> {
    let mut hex = digits(text)?;
    if let (Some(transport), Some(value)) = (&options.transport, hex.bytes_mut()) {
        transport.decrypt(field, value);
    }
    Ok(hex)
}

fn sized<'a, const N: usize>(hex: &'a Hex, expected: &'static str) -> Result<&'a [u8; N], Cause> {
    hex.exact().ok_or(Cause::HexLength {
        found: hex.digits(),
        expected,
    })
}

/// Whether the text is like `1.01E+12`, `8,000` or `8000.0`.
fn is_formatted_number(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
        && text.contains(['.', ',', '+'])
        && text
            .chars()
            .all(|c| c.is_ascii_digit() || ".,+eE".contains(c))
}
