//! `subscriber import` with every format. What it stored is read back with `subscriber export`.

use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;

use crate::support::{Deployment, Phone, Run};

/// Placeholders in the files below. OpenSSL computed OPc and the ciphertexts.
const VALUES: [(&str, &str); 8] = [
    ("$I", "001010000000042"),
    ("$K", "3f9a61c07be24d5581d6a0e9c4721b38"),
    ("$P", "d41c7e5a90b3428f6a1e0c57f8b9236d"),
    ("$C", "207b0c475436084638085fca148eed0c"),
    ("$ECB_K", "099757ed512a85cad1369b198916b16d"),
    ("$ECB_C", "991541953c39e3067c37a8c47b9c57f2"),
    ("$SIM_K", "f5c9e53b4ba9de12a2371ea7aeb1ba8d"),
    ("$SIM_C", "cba4190739bba265a1e9cbdac42cb596"),
];
const TRANSPORT_KEY: &str = "5c1f0b7a9e3d42c688a1f4d07b2e6935";
const CHECK_VALUE: &str = "08845a";

const VENDOR: &str = "\
* HEADER DESCRIPTION
Customer : Harbour Works
QUANTITY : 00001
* INPUT VARIABLES
IMSI: $I
* OUTPUT VARIABLES
var_out : ICCID/IMSI/Access Control/PIN 1/KI/OPC/IMSI
8900101000000000421F $I 0004 1234 $K $C 999990000000007
";

const OPEN5GS: &str = r#"{"_id":{"$oid":"65f0c1"},"imsi":"$I","msisdn":[],"slice":[{"sst":1,"session":[{"name":"a}b\""}]}],"security":{"k":"$K","op":null,"opc":"$C","amf":"8000","sqn":{"$numberLong":"100"}}}"#;

const FREE5GC_V4: &str = r#"{"ueId":"imsi-$I","authenticationMethod":"5G_AKA","encPermanentKey":"$K","encOpcKey":"$C","authenticationManagementField":"8000","sequenceNumber":{"sqnScheme":"GENERAL","sqn":"000000000100"}}"#;

const FREE5GC_V3: &str = r#"{"ueId":"imsi-$I","permanentKey":{"encryptionKey":0,"permanentKeyValue":"$K"},"opc":{"opcValue":""},"milenage":{"op":{"opValue":"$P"}},"sequenceNumber":"100"}"#;

const OAI_DUMP: &str = r#"-- MySQL dump 10.13
/*!40101 SET NAMES utf8 */;
DROP TABLE IF EXISTS `AuthenticationSubscription`;
CREATE TABLE `AuthenticationSubscription` (
  `encOpcKey` varchar(50) DEFAULT NULL COMMENT 'a, b',
  `ueid` varchar(20) NOT NULL,
  `encPermanentKey` varchar(50),
  `sequenceNumber` json,
  PRIMARY KEY (`ueid`)
) ENGINE=InnoDB;
INSERT INTO `Other` VALUES ('it''s; (odd)');
LOCK TABLES `AuthenticationSubscription` WRITE;
INSERT INTO `AuthenticationSubscription` VALUES ('$C','$I','$K','{\"sqn\": \"000000000100\", \"lastIndexes\": {\"ausf\": 0}}');
UNLOCK TABLES;
-- Dump completed"#;

const OAI_ROW: &str = r#"{"ueid":"$I","encPermanentKey":"$K","encOpcKey":"$C","encTopcKey":null,"algorithmId":"milenage","sequenceNumber":"{\"sqn\": \"000000000100\"}"}"#;

const UERANSIM: &str = "# A phone\nsupi: 'imsi-$I'\nkey: $K\ngnbSearchList:\n  - 127.0.0.1\nop: '$P' # the batch's\nopType: 'OP'\n";

fn fill(template: &str) -> String {
    (VALUES.iter()).fold(template.into(), |text, (name, value)| {
        text.replace(name, value)
    })
}

fn import(deployment: &Deployment, file: impl AsRef<[u8]>, options: &[&str]) -> Run {
    let run = deployment.run_with_input(&[&["subscriber", "import", "-"], options].concat(), file);
    let shown = format!("{}{}", run.stdout, run.stderr).to_lowercase();
    assert!(
        VALUES[1..]
            .iter()
            .all(|(_, key)| !shown.contains(&key[4..16])),
        "{shown}"
    );
    run
}

/// The rows of the export.
fn stored(deployment: &Deployment) -> Vec<String> {
    let export = deployment.run(&["subscriber", "export", "-"]).ok().stdout;
    export.lines().skip(1).map(String::from).collect()
}

fn the_card(sqn: u64) -> [String; 1] {
    [fill(&format!(
        "imsi-$I,active,5g-aka,milenage,,,0x8000,0x{sqn:012x},0x$K,0x$C,"
    ))]
}

#[test]
fn every_format_gives_the_same_card_and_its_own_sqn() {
    let array = format!("[\n{OPEN5GS},\n{OPEN5GS}\n]");
    let wrapped = format!(r#"[{{"type":"header"}},{{"type":"table","data":[{OAI_ROW}]}}]"#);
    let opc_in_op = UERANSIM.replace("$P", "$C").replace("'OP'", "OPC");
    let two_phones = format!("---\n{UERANSIM}---\n{opc_in_op}");
    for (file, format, sqn) in [
        ("ICCID,IMSI,Ki,OPC\n89001,$I,$K,$C\n", "csv", 0),
        (
            "Lab,8900101000000000421,001,01,$I,ffffff,$K,$C\r\n",
            "pysim-prog",
            0,
        ),
        (VENDOR, "vendor-out", 0),
        (&VENDOR.repeat(2), "vendor-out", 0),
        (OPEN5GS, "open5gs", 100),
        (&array, "open5gs", 100),
        (
            &format!("2031-01-02T03:04:05\tconnected\r\n{OPEN5GS}\r\n// done"),
            "open5gs",
            100,
        ),
        (
            &format!("Transport_key:\n{VENDOR}END OF FILE"),
            "vendor-out",
            0,
        ),
        ("Lab;89001;1;1;$I;ffffff;$K;$C;", "pysim-prog", 0),
        (
            r#"{"imsi":"$I","security":{"k":"$K","op":"$P","opc":null}}"#,
            "open5gs",
            0,
        ),
        (
            "imsi,security.k,security.opc,security.sqn\n$I,$K,$C,100",
            "open5gs",
            100,
        ),
        (FREE5GC_V4, "free5gc-v4", 0x100),
        (FREE5GC_V3, "free5gc-v3", 0x100),
        (OAI_DUMP, "oai", 0x100),
        (
            "insert into oai_db.AuthenticationSubscription (ueid, encOpcKey, encPermanentKey)\nvalues ('$I', '$C', '$K'), ('$I', '$C', '$K');",
            "oai",
            0,
        ),
        (OAI_ROW, "oai", 0x100),
        (&wrapped, "oai", 0x100),
        (
            "ueid,encPermanentKey,protectionParameterId,sequenceNumber,encOpcKey,supi\n$I,$K,$K,\"{\"\"sqn\"\": \"\"000000000100\"\"}\",$C,$I",
            "oai",
            0x100,
        ),
        (UERANSIM, "ueransim", 0),
        (&two_phones, "ueransim", 0),
    ] {
        let deployment = Deployment::new();
        let report = import(&deployment, fill(file), &["--json"]).json();
        assert_eq!(report["format"], format, "{file}");
        assert_eq!(stored(&deployment), the_card(sqn), "{file}");
    }
}

#[test]
fn the_first_challenge_is_one_seq_above_the_sources_sqn() {
    let deployment = Deployment::new();
    let run = import(&deployment, fill(OPEN5GS), &[]).ok();
    assert_eq!(
        run.stdout,
        "Read as an Open5GS export. 1 added, 0 unchanged.\n"
    );
    let csv = fill("imsi,k,opc\n$I,$K,$C");
    let mut cards = corekeep_simfile::Reader::new(csv.as_bytes(), Default::default()).unwrap();
    let mut phone = Phone::new(&cards.next().unwrap().unwrap().subscriber).at_sqn(100);
    phone.authenticate(&deployment.serve().sbi);
    assert_eq!(phone.sqn() >> 5, (100 >> 5) + 1);
}

#[test]
fn damaged_and_ambiguous_files_are_refused_with_their_place() {
    let deployment = Deployment::new();
    let second = |from: &str, to: &str| format!("{OPEN5GS}\n{}", OPEN5GS.replace(from, to));
    for (file, words) in [
        (
            second("\"$K\"", "null"),
            "line 2, column 1 (k): security.k is missing, null or blank",
        ),
        (second("\"k\":\"$K\",", ""), "security.k is missing"),
        (second("$K", " "), "security.k is missing"),
        (second("$C", ""), "security.opc is missing"),
        (
            second("$K", "$K00"),
            "line 2, column 1 (k): the value has 34 hex digits",
        ),
        (
            second("{\"$numberLong\":\"100\"}", "\"100\""),
            "could be decimal or hex",
        ),
        (second("$numberLong", "low"), "(sqn): an SQN is"),
        (
            second("\"op\":null", "\"k\":\"$C\""),
            "security.k is given twice",
        ),
        (second("\"op\"", "op"), "line 2: this is not valid JSON"),
        (
            format!("{OPEN5GS}\n{{\"name\":1}}"),
            "line 2: this is no subscriber",
        ),
        (
            format!("{{\"a\":\"{}\"}}", "x".repeat(1 << 20)),
            "over the limit",
        ),
        (
            format!("{{\"a\":{}{}}}", "[".repeat(9999), "]".repeat(9999)),
            "not valid JSON",
        ),
        ("[]".into(), "has no cards"),
        (
            format!("{OPEN5GS}\n// more{OPEN5GS}"),
            "line 2: this is not valid JSON",
        ),
        (FREE5GC_V4.replace("$C", ""), "encOpcKey is missing"),
        (
            FREE5GC_V4.replace("\"000000000100\"", "100"),
            "could be decimal or hex",
        ),
        (FREE5GC_V3.replace("$P", ""), "opc.opcValue is missing"),
        (
            OAI_DUMP.replace("'$K'", "NULL"),
            "line 13, column 103 (k): encPermanentKey is missing",
        ),
        (
            OAI_DUMP.replace("'$K',", ""),
            "line 13: the row has 3 values for 4 columns",
        ),
        (
            OAI_DUMP
                .replace("(odd)');", "(odd)')")
                .replace("LOCK TABLES `AuthenticationSubscription` WRITE;", ""),
            "not valid SQL",
        ),
        (
            format!("{OAI_DUMP}\nUPDATE AuthenticationSubscription SET encOpcKey = '$P';"),
            "only a database can follow",
        ),
        ("INSERT INTO users VALUES (1);".into(), "inserts no row"),
        (UERANSIM.replace("opType", "#"), "opType is missing"),
        (
            UERANSIM.replace("$K", "$K0"),
            "line 3, column 6 (k): the value has 33",
        ),
        (UERANSIM.replace("$K", "'$K"), "not valid YAML"),
        (
            format!("{UERANSIM}{}", UERANSIM.replace("$I", "001010000000043")),
            "supi is given twice",
        ),
        (
            VENDOR.replace("00001", "2"),
            "line 3: the Quantity is 2, but the rows that follow number 1",
        ),
        (
            VENDOR.replace(" 1234", ""),
            "line 8: the row has 6 values for 7 columns",
        ),
        (VENDOR.replace("/OPC", "/KIC1"), "--op-file"),
    ] {
        import(&deployment, fill(&file), &[]).fails(words);
    }
    assert!(stored(&deployment).is_empty());
}

#[test]
fn a_file_cut_anywhere_never_gives_fewer_or_other_cards() {
    let read = |file: &[u8]| {
        let cards = corekeep_simfile::Reader::new(file, Default::default());
        cards.and_then(Iterator::collect::<Result<Vec<_>, _>>).ok()
    };
    let (header, row) = VENDOR.trim_end().rsplit_once('\n').unwrap();
    let vendor = format!("{}\n{row}\n{row}", header.replace("00001", "2"));
    let (dump, array) = (
        OAI_DUMP.replace("}}');", "}}'),('$C','$I','$K',NULL);"),
        format!("[{OPEN5GS},{OPEN5GS}]"),
    );
    for file in [vendor, dump, array].map(|file| fill(&file)) {
        let whole = read(file.as_bytes()).unwrap();
        assert_eq!(whole.len(), 2);
        for len in 0..file.len() {
            assert!(
                read(&file.as_bytes()[..len]).is_none_or(|cards| cards == whole),
                "{}",
                &file[..len]
            );
        }
    }
}

#[test]
fn a_vendors_file_takes_the_batchs_op_and_says_what_it_leaves_out() {
    let deployment = Deployment::new();
    let file = fill(&VENDOR.replace("/OPC", "/KIC1").replace("QUANTITY", "Batch"));
    let run = import(
        &deployment,
        file,
        &["--op-file", &deployment.file("op", fill("$P"))],
    )
    .ok();
    assert!(
        run.stderr.contains("second IMSI") && run.stderr.contains("no Quantity"),
        "{run:?}"
    );
    assert_eq!(stored(&deployment), the_card(0));
}

fn encrypted_vendor() -> String {
    let file = VENDOR.replace("* INPUT", "Transport_key: 07\n* INPUT");
    fill(&file.replace("$K $C", "$ECB_K $ECB_C"))
}

#[test]
fn a_file_that_names_a_transport_key_is_never_taken_as_plain_unasked() {
    let deployment = Deployment::new();
    for file in [
        &encrypted_vendor(),
        &format!("* Under transport key 7\n{VENDOR}"),
        "Transport key 7\nimsi,ki,opc\n$I,$ECB_K,$ECB_C",
        "imsi,eKi,opc\n$I,$ECB_K,$C",
        "imsi,ki,opc,transport_key\n$I,$ECB_K,$C,7",
    ] {
        import(&deployment, fill(file), &[]).fails("names a transport key");
    }
    let plain = fill(&format!("Transport_key: 00\n{VENDOR}"));
    import(&deployment, plain, &["--keys-are-plain"]).ok();
    assert_eq!(stored(&deployment), the_card(0));
}

#[test]
fn a_transport_key_must_be_proved() {
    let files = Deployment::empty();
    let (key, wrong) = (
        files.file("key", TRANSPORT_KEY),
        files.file("wrong", fill("$P")),
    );
    let known = files.file("known", fill("imsi,k,opc\n$I,$K,$C"));
    let other = files.file("other", fill("imsi,k,opc\n001010000000043,$K,$C"));
    let (by_value, by_card) = (["--transport-kcv", CHECK_VALUE], ["--known-card", &known]);
    let only_k = [
        &by_value[..],
        &["--transport-cipher", "pysim", "--encrypted-columns", "Ki"],
    ]
    .concat();
    let (vendor, pysim) = (encrypted_vendor(), fill("imsi,ki,opc\n$I,$SIM_K,$SIM_C"));
    let pysim_k = fill("imsi,ki,opc\n$I,$SIM_K,$C");
    for (file, key, proof, refusal) in [
        (&vendor, &key, &by_value[..], None),
        (&vendor, &key, &by_card, None),
        (&pysim, &key, &by_card, None),
        (&pysim_k, &key, &only_k, None),
        (
            &vendor,
            &wrong,
            &by_value,
            Some("does not have this check value"),
        ),
        (
            &vendor,
            &wrong,
            &by_card,
            Some("line 9: the known card decrypts to other keys"),
        ),
        (
            &vendor,
            &key,
            &["--known-card", &other],
            Some("is not in the file"),
        ),
        (
            &vendor,
            &key,
            &["--transport-kcv", &CHECK_VALUE[..2]],
            Some("from 6 to 32 hex digits"),
        ),
        (&pysim, &key, &by_value, Some("not how this file uses it")),
        (&pysim_k, &key, &by_card, Some("--encrypted-columns")),
    ] {
        let deployment = Deployment::new();
        let run = import(
            &deployment,
            file,
            &[&["--transport-key-file", key], proof].concat(),
        );
        match refusal {
            None => assert_eq!(stored(&deployment), the_card(0), "{run:?}"),
            Some(words) => assert!(stored(&deployment).is_empty(), "{:?}", run.fails(words)),
        }
    }
    import(&files, vendor, &["--transport-key-file", &key]).misused("--known-card");
}

/// A workbook with a sheet for each text, whose rows are lines. A cell that starts with = is a number.
fn workbook(sheets: &[&str]) -> Vec<u8> {
    const RELATIONS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, xml: String| {
        archive
            .start_file(name, SimpleFileOptions::default())
            .unwrap();
        archive.write_all(xml.as_bytes()).unwrap();
    };
    let (mut list, mut links) = (String::new(), String::new());
    for (n, text) in sheets.iter().enumerate() {
        let mut rows = String::new();
        for (row, line) in (1..).zip(fill(text).lines()) {
            rows += &format!("<row r=\"{row}\">");
            for (column, cell) in ('A'..)
                .zip(line.split(','))
                .filter(|(_, cell)| !cell.is_empty())
            {
                rows += &match cell.strip_prefix('=') {
                    Some(number) => format!("<c r=\"{column}{row}\"><v>{number}</v></c>"),
                    None => {
                        format!("<c r=\"{column}{row}\" t=\"inlineStr\"><is><t>{cell}</t></is></c>")
                    }
                };
            }
            rows += "</row>";
        }
        add(
            &format!("xl/worksheets/{n}.xml"),
            format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"),
        );
        list += &format!("<sheet name=\"Batch {n}\" r:id=\"r{n}\"/>");
        links += &format!(
            "<Relationship Id=\"r{n}\" Type=\"{RELATIONS}/worksheet\" Target=\"worksheets/{n}.xml\"/>"
        );
    }
    add(
        "xl/workbook.xml",
        format!("<workbook xmlns:r=\"{RELATIONS}\"><sheets>{list}</sheets></workbook>"),
    );
    add(
        "xl/_rels/workbook.xml.rels",
        format!("<Relationships>{links}</Relationships>"),
    );
    add(
        "_rels/.rels",
        format!(
            "<Relationships><Relationship Id=\"r\" Type=\"{RELATIONS}/officeDocument\" Target=\"xl/workbook.xml\"/></Relationships>"
        ),
    );
    archive.finish().unwrap().into_inner()
}

#[test]
fn a_workbook_gives_the_cards_of_its_one_sheet_of_cards() {
    let deployment = Deployment::new();
    let cards = "Batch 7\n\n,IMSI,Ki,OPc,AMF,Note\n,$I,$K,$C,=8000";
    for (sheets, words) in [
        (
            &["imsi,k,opc\n\n=1010000000042,$K,$C"][..],
            "line 3, column 1 (imsi): the IMSI has only 13",
        ),
        (
            &["imsi,k,opc\n$I,=1.2345678901234567e31,$C"],
            "line 2, column 2 (k): a spreadsheet has rewritten",
        ),
        (&[cards, cards], "--sheet NAME"),
    ] {
        import(&deployment, workbook(sheets), &[]).fails(words);
    }
    let file = workbook(&["Read me", cards]);
    import(&deployment, &file[..file.len() - 40], &[]).fails("damaged or cut short");
    assert_eq!(
        import(&deployment, file, &["--json"]).json()["format"],
        "xlsx"
    );
    import(
        &deployment,
        workbook(&[cards, cards]),
        &["--sheet", "Batch 1"],
    )
    .ok();
    assert_eq!(stored(&deployment), the_card(0));
}

#[test]
fn a_workbook_that_unpacks_to_too_much_is_refused() {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let fast = SimpleFileOptions::default().compression_level(Some(1));
    archive.start_file("xl/sharedStrings.xml", fast).unwrap();
    for _ in 0..=corekeep_simfile::MAX_WORKBOOK_MIB {
        archive.write_all(&vec![b' '; 1 << 20]).unwrap();
    }
    let file = archive.finish().unwrap().into_inner();
    assert!(file.len() < 1 << 20);
    import(&Deployment::new(), file, &[]).fails("over the limit");
}
