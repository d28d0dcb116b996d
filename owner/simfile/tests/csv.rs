//! The card CSV, clean, untidy and damaged.

use corekeep_aka::{Credentials, Method, Milenage, Subscriber};
use corekeep_simfile::{Card, CardError, CsvReader, MAX_ROW_LEN, Options, SqnBase, read_op};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const IMSI: &str = "001010000000042";
const K: &str = "000102030405060708090A0B0C0D0E0F";
const OP: &str = "11111111111111111111111111111111";
const OPC: &str = "24C05F7C2F2B368DE10F252F25F6CFC2";

/// Fills in `$I`, `$K`, `$C` (OPc), `$P` (OP) and `$R`, a whole row.
fn fill(template: &str) -> String {
    template
        .replace("$R", "$I,$K,$C")
        .replace("$I", IMSI)
        .replace("$K", K)
        .replace("$C", OPC)
        .replace("$P", OP)
}

fn read_bytes(file: &[u8], options: Options) -> Result<Vec<Card>, CardError> {
    CsvReader::new(file, options)?.collect()
}

fn read(template: &str, options: Options) -> Result<Vec<Card>, CardError> {
    read_bytes(fill(template).as_bytes(), options)
}

fn expected() -> Subscriber {
    let key = |hex| {
        base16ct::upper::decode_vec(hex)
            .unwrap()
            .try_into()
            .unwrap()
    };
    Subscriber {
        supi: format!("imsi-{IMSI}").parse().unwrap(),
        method: Method::FiveGAka,
        credentials: Credentials::Milenage(Milenage::new(&key(K), &key(OPC))),
        amf: [0x80, 0],
    }
}

fn with_op(op: &str) -> Options {
    Options {
        op: Some(read_op(op.as_bytes()).unwrap()),
        ..Options::default()
    }
}

#[test]
fn untidy_files_give_the_same_card() {
    for (template, line) in [
        ("imsi,k,opc\n$R", 2),
        ("\u{feff}OPC;Ki;IMSI\r\n$C;$K;$I\r\n", 2),
        ("imsi\tk\topc\r$I\t$K\t$C\r\u{1a}", 2),
        ("imsi   k  opc\n  $I $K\t$C \n", 2),
        (
            "| SUPI | K | OPc |\n|---|---|---|\n| imsi-$I | $K | $C |\n",
            3,
        ),
        ("sep=,\n\"Batch 7\n\n,,,\n,imsi,k,opc,\n,,,\n,$R,\n\n", 7),
        (
            "Keys: one, IMSI, Ki, OPc\n# a note\nimsi,k,opc\n# another\n$R\n",
            5,
        ),
        ("\"imsi\", \"k\" ,opc\n=\"$I\", \"0x$K\" ,'$C\u{a0}\n", 2),
        (
            "imsi,k,opc\n001 01 0000000042,00010203 04050607 08090a0b 0c0d0e0f,$C",
            2,
        ),
        (
            "imsi,k,opc,\"old\nIMSI\",KIC1\n$R,\"a, \"\"b\"\"\nc\",$P\n",
            3,
        ),
        ("imsi,k,op,opc,amf,sqn\n$I,$K,$P,NULL\n", 2),
        ("imsi,k,op,opc\n$I,$K,$P,$C\n", 2),
        ("supi,k,op,opType\n$I,$K,$C,OPC\n", 2),
        ("imsi,k,opc,method,algorithm\n$R,5G_AKA,Milenage\n", 2),
    ] {
        let cards = read(template, Options::default())
            .unwrap_or_else(|error| panic!("{template:?}: {error}"));
        assert_eq!(
            cards,
            [Card {
                line,
                subscriber: expected(),
                sqn: None,
                suspended: false
            }],
            "{template:?}"
        );
    }
}

#[test]
fn encodings_give_the_same_cards_across_buffer_boundaries() {
    let text = fill(&format!(
        "imsi,k,opc,note\r\n{}",
        "$R,🔑🔑🔑🔑🔑🔑🔑🔑🔑🔑🔑🔑\r\n".repeat(2000)
    ));
    let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect();
    let marked = format!("\u{feff}{text}");
    let latin1 = text
        .chars()
        .map(|c| u8::try_from(c).unwrap_or(0xe9))
        .collect();
    let files: [Vec<u8>; 4] = [
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        utf16(&text, u16::to_le_bytes),
        latin1,
    ];
    let clean = read(&text, Options::default()).unwrap();
    assert_eq!((clean.len(), clean[1999].line), (2000, 2001));
    for file in files {
        assert_eq!(read_bytes(&file, Options::default()).unwrap(), clean);
    }
}

#[test]
fn faults_are_located_and_never_quoted() {
    let long = format!("imsi,k,opc\n$R,{}", "x".repeat(MAX_ROW_LEN));
    for (template, start) in [
        ("", "the file is empty"),
        (
            "imsi,k,opc,amf\n$R,8000.0",
            "line 2, column 4 (amf): a spreadsheet has rewritten",
        ),
        ("PK\u{3}\u{4}$K", "the file is a spreadsheet"),
        ("imsi,k\0\0$K", "the file holds binary"),
        ("a,b\n1,2\n", "no header"),
        ("$R\nimsi,k,opc\n$R", "line 1: this looks like a card"),
        ("imsi,secret,opc\n$R", "line 1: the header has no k column"),
        ("imsi,k,opc\n", "the file has no cards"),
        (
            "imsi,k,Ki,opc\n",
            "line 1, column 3 (k): column 2 holds the same",
        ),
        (
            "imsi,k,opc\n1.01E+12,$K,$C",
            "line 2, column 1 (imsi): a spreadsheet has rewritten",
        ),
        (
            "imsi,k,opc\n1010000000042,$K,$C",
            "line 2, column 1 (imsi): the IMSI has only 13",
        ),
        (
            "imsi,k,opc\n$K,$I,$C",
            "line 2, column 1 (imsi): an IMSI has",
        ),
        (
            "imsi,k,opc\n$I,0102030405060708090A0B0C0D0E0F,$C",
            "line 2, column 2 (k): the value has 30",
        ),
        (
            "imsi,k,opc\n$I,$Kg,$C",
            "line 2, column 2 (k): the value has a character",
        ),
        (
            "imsi,k,opc\n$I,,$C",
            "line 2, column 2 (k): the cell is empty",
        ),
        ("imsi,k\n$I,$K", "line 2: the card has neither OPc nor OP"),
        (
            "imsi,k,opc,op\n$R,$K",
            "line 2, column 3 (opc): this is not what",
        ),
        (
            "imsi,k,opc,amf\n$R,$K",
            "line 2, column 4 (amf): the value has 32",
        ),
        ("imsi,k,opc,sqn\n$R,$K", "line 2, column 4 (sqn): an SQN is"),
        (
            "imsi,k,opc,method\n$R,$K",
            "line 2, column 4 (method): the method is",
        ),
        (
            "imsi,k,opc,topc\n$R,$K$K",
            "line 2: the card has values for both",
        ),
        (
            "imsi,k,opc,algorithm\n$R,tuak",
            "line 2: the TUAK card has neither",
        ),
        (
            "imsi,k,topc,res_bits\n$I,$K,$K$K,48",
            "line 2, column 4 (res_bits): TUAK's RES",
        ),
        ("imsi,k,opc\n$R,$P", "line 2: the row has 4 cells"),
        ("imsi,k,opc,kic1\n$I,$C,$P", "line 2: the row has 3 cells"),
        ("imsi,k,opc,note\n$R,\"a", "line 2: a quote is never closed"),
        (
            "imsi,k,opc,note\n$R,\"a\n$R,b\"\n",
            "line 2: a quote is never closed",
        ),
        (&long, "line 2: the row is longer"),
    ] {
        let error = read(template, Options::default()).unwrap_err();
        assert!(
            error.to_string().starts_with(start),
            "{template:?}: {error}"
        );
        let shown = format!("{error} {error:?}").to_uppercase();
        assert!(
            [K, OP, OPC].iter().all(|key| !shown.contains(&key[8..16])),
            "{shown}"
        );
    }
}

#[test]
fn reading_goes_on_after_a_bad_row_and_under_a_new_header() {
    let file = fill("imsi,k,opc\nx,$K,$C\n$R\nopc;k;imsi\n$C;$K;$I\n");
    let rows = CsvReader::new(file.as_bytes(), Options::default()).unwrap();
    let rows: Vec<_> = rows
        .map(|row| row.map(|card| card.subscriber).map_err(|error| error.line))
        .collect();
    assert_eq!(rows, [Err(Some(2)), Ok(expected()), Ok(expected())]);
}

#[test]
fn the_base_of_an_sqn_is_never_guessed() {
    let (dec, hex) = (Some(SqnBase::Dec), Some(SqnBase::Hex));
    for (text, sqn_base, value) in [
        ("7", None, Some(7)),
        ("0x40", None, Some(64)),
        ("0x40", dec, Some(64)),
        ("4A", None, Some(74)),
        ("000000000040", None, Some(64)),
        ("000000000040", dec, Some(40)),
        ("40", dec, Some(40)),
        ("40", hex, Some(64)),
        ("40", None, None),
        ("100000000040", None, None),
        ("4a", dec, None),
        ("0x1000000000000", None, None),
        ("+7", dec, None),
        ("0x", None, None),
    ] {
        let cards = read(
            &format!("imsi,k,opc,sqn\n$R,{text}"),
            Options {
                sqn_base,
                ..Options::default()
            },
        );
        assert_eq!(
            cards.ok().map(|cards| cards[0].sqn.unwrap().to_u64()),
            value,
            "{text} {sqn_base:?}"
        );
    }
}

#[test]
fn the_batchs_op_fills_in_and_must_agree() {
    for template in ["imsi,k\n$I,$K", "imsi,k,opc\n$R", "imsi,k,op\n$I,$K,$P"] {
        assert_eq!(
            read(template, with_op(OP)).unwrap()[0].subscriber,
            expected()
        );
    }
    let error = read("imsi,k,opc\n$R", with_op(K)).unwrap_err();
    assert!(
        error
            .to_string()
            .contains("does not agree with the key in --op-file")
    );
}

#[test]
fn tuak_cards_take_top_topc_or_the_batchs_top() {
    // TS 35.232 test set 1.
    let (k, top) = ("ab".repeat(16), "55".repeat(32));
    let topc = "bd04d9530e87513c5d837ac2ad954623a8e2330c115305a73eb45d1f40cccbff";
    let file = format!(
        "supi,k,top,topc,method,res_bits\n\
         nai-a@b.org,{k},{top},,eap-aka-prime,32\n\
         a@b.org,{k},,{topc},EAP_AKA_PRIME,32\n\
         a@b.org,{k},,,eap-aka-prime,32\n"
    );
    let cards = read(&file, with_op(&top)).unwrap();
    let first = &cards[0].subscriber;
    assert_eq!(
        base16ct::lower::encode_string(first.credentials.operator_key()),
        topc
    );
    assert_eq!(
        (first.supi.as_str(), first.method),
        ("nai-a@b.org", Method::EapAkaPrime)
    );
    assert!(
        matches!(&first.credentials, Credentials::Tuak(keys) if keys.params().res_bits() == 32)
    );
    assert_eq!([&cards[1].subscriber, &cards[2].subscriber], [first; 2]);
}

proptest! {
    #![proptest_config(Config {
        cases: 2000,
        rng_seed: RngSeed::Fixed(4180),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn a_stray_byte_never_changes_a_key(at: prop::sample::Index, byte: u8) {
        let mut file = fill("imsi,k,opc,note\n$R,\"a\"\n$R,b\n").into_bytes();
        file.insert(at.index(file.len()), byte);
        for card in CsvReader::new(&file[..], Options::default()).into_iter().flatten().flatten() {
            prop_assert_eq!(card.subscriber.credentials, expected().credentials);
        }
    }
}
