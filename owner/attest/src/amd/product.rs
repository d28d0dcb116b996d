//! How AMD's processor lines differ, from its VCEK and KDS specification (publication 57230).

use der::asn1::ObjectIdentifier;

pub(crate) struct Product {
    /// As in certificates and in the key service's paths.
    pub name: &'static str,
    /// How much of a report's chip id names the chip.
    pub chip_id_bytes: usize,
    pub tcb: &'static [TcbPart],
}

/// One byte of a `TCB_VERSION`.
pub(crate) struct TcbPart {
    pub name: &'static str,
    pub byte: usize,
    /// The certificate's extension that repeats it.
    pub extension: ObjectIdentifier,
    /// The key service's query parameter for it.
    pub parameter: &'static str,
}

const fn part(name: &'static str, byte: usize, oid: &str, parameter: &'static str) -> TcbPart {
    TcbPart {
        name,
        byte,
        extension: ObjectIdentifier::new_unwrap(oid),
        parameter,
    }
}

const BOOTLOADER: TcbPart = part("bootloader", 0, "1.3.6.1.4.1.3704.1.3.1", "blSPL");
const TEE: TcbPart = part("tee", 1, "1.3.6.1.4.1.3704.1.3.2", "teeSPL");
const SNP: TcbPart = part("snp", 6, "1.3.6.1.4.1.3704.1.3.3", "snpSPL");
const MICROCODE: TcbPart = part("microcode", 7, "1.3.6.1.4.1.3704.1.3.8", "ucodeSPL");

const MILAN: Product = Product {
    name: "Milan",
    chip_id_bytes: 64,
    tcb: &[BOOTLOADER, TEE, SNP, MICROCODE],
};
const GENOA: Product = Product {
    name: "Genoa",
    ..MILAN
};
const TURIN: Product = Product {
    name: "Turin",
    chip_id_bytes: 8,
    tcb: &[
        part("fmc", 0, "1.3.6.1.4.1.3704.1.3.9", "fmcSPL"),
        TcbPart {
            byte: 1,
            ..BOOTLOADER
        },
        TcbPart { byte: 2, ..TEE },
        TcbPart { byte: 3, ..SNP },
        MICROCODE,
    ],
};

impl Product {
    /// The line whose root has this common name.
    pub fn of_root(common_name: &str) -> Option<&'static Self> {
        let name = common_name.strip_prefix("ARK-")?;
        [&MILAN, &GENOA, &TURIN]
            .into_iter()
            .find(|product| product.name == name)
    }

    /// The lines that a report may come from, given the family and model in it.
    pub fn candidates(cpu: Option<[u8; 2]>) -> &'static [Self] {
        match cpu {
            None => &[MILAN, GENOA],
            Some([0x19, 0x00..=0x0f]) => &[MILAN],
            // Bergamo and Siena share Genoa's keys.
            Some([0x19, 0x10..=0x1f | 0xa0..=0xaf]) => &[GENOA],
            Some([0x1a, 0x00..=0x1f]) => &[TURIN],
            Some(_) => &[],
        }
    }
}
