//! Card files in every format, and the files of operator and transport keys.

use std::io::{Cursor, Write};

use corekeep_simfile::{Options, Proof, Reader, SqnBase, Transport, read_op};
use zip::write::{SimpleFileOptions, ZipWriter};

const IMSI: &str = "001010000000001";
const KEY: &str = "9b03e157c82df46a11be70d9458c3fa2";
/// For `KEY` as the transport key.
const PROOF: Proof = Proof::CheckValue("b7e31f");

/// A workbook with this sheet. No mutation of an archive would get past its checksums.
fn workbook(sheet: &[u8]) -> Vec<u8> {
    let kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |kind, target| {
        format!(
            r#"<Relationships><Relationship Id="r1" Type="{kinds}/{kind}" Target="{target}"/></Relationships>"#
        )
    };
    let book = format!(
        r#"<workbook xmlns:r="{kinds}"><sheets><sheet name="S" sheetId="1" r:id="r1"/></sheets></workbook>"#
    );
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, part) in [
        (
            "_rels/.rels",
            link("officeDocument", "xl/workbook.xml").as_bytes(),
        ),
        (
            "xl/_rels/workbook.xml.rels",
            link("worksheet", "worksheets/sheet1.xml").as_bytes(),
        ),
        ("xl/workbook.xml", book.as_bytes()),
        ("xl/worksheets/sheet1.xml", sheet),
    ] {
        let stored =
            SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        archive.start_file(name, stored).unwrap();
        archive.write_all(part).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// How many cards the file has, or why it is refused. `variant` picks the options.
fn count(file: &[u8], variant: usize) -> Result<usize, String> {
    let mut options = Options::default();
    match variant {
        0 => (options.op, options.sqn_base) = (read_op(KEY.as_bytes()).ok(), Some(SqnBase::Hex)),
        1 => options.transport = Transport::new(KEY.as_bytes(), PROOF).map(Some).unwrap(),
        _ => options.keys_are_plain = variant == 2,
    }
    let cards = Reader::new(file, options).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    cards
        .map(|cards| cards.len())
        .map_err(|error| error.to_string())
}

pub fn run(input: &[u8]) {
    let _ = (read_op(input), Transport::new(input, PROOF));
    let wrapped = input.starts_with(b"<worksheet").then(|| workbook(input));
    if let Err(message) = count(wrapped.as_deref().unwrap_or(input), input.len() % 4) {
        assert!(!message.contains(KEY), "an error quotes a key");
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let row = |cells: [&str; 3]| {
        cells
            .map(|text| format!(r#"<c t="inlineStr"><is><t>{text}</t></is></c>"#))
            .concat()
    };
    let (names, values) = (row(["imsi", "k", "opc"]), row([IMSI, KEY, KEY]));
    let sheet = format!(
        "<worksheet><sheetData><row>{names}</row><row>{values}</row></sheetData></worksheet>"
    );
    let spreadsheet =
        format!("\u{feff}IMSI;Ki;OP;method\r\n\"{IMSI}\";{KEY};{KEY};eap-aka-prime\r\n");
    let utf16 = spreadsheet
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let texts = [
        spreadsheet,
        format!("imsi,k,opc,amf,sqn\n{IMSI},{KEY},{KEY},8000,0x20\n"),
        format!("imsi\tk\ttopc\talgorithm\n{IMSI}\t{KEY}{KEY}\t{KEY}{KEY}\ttuak\n"),
        format!("Quantity: 1\nVar_Out: IMSI/KI/OPC\n{IMSI} {KEY} {KEY}\n"),
        format!(
            r#"{{"imsi":"{IMSI}","security":{{"k":"{KEY}","opc":"{KEY}","amf":"8000","sqn":{{"$numberLong":"64"}}}}}}"#
        ),
        format!(
            r#"[{{"ueId":"imsi-{IMSI}","encPermanentKey":"{KEY}","encOpcKey":"{KEY}","sequenceNumber":{{"sqn":"000000000020"}}}}]"#
        ),
        format!(
            "INSERT INTO `AuthenticationSubscription` (`ueid`, `encPermanentKey`, `encOpcKey`) VALUES\n('{IMSI}', '{KEY}', '{KEY}');\n"
        ),
        format!("supi: 'imsi-{IMSI}'\nkey: '{KEY}'\nop: '{KEY}'\nopType: 'OPC'\namf: '8000'\n"),
    ];
    let mut seeds = Vec::from(texts.map(String::into_bytes));
    seeds.extend([utf16, workbook(sheet.as_bytes())]);
    for file in &seeds {
        assert_eq!(count(file, 3), Ok(1), "{}", file.escape_ascii());
    }
    seeds.extend([sheet.into(), KEY.into()]);
    seeds
}
