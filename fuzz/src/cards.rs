//! Card files in every format, and OP files.

use corekeep_simfile::{Options, Reader, SqnBase, read_op};

pub fn run(input: &[u8]) {
    let _ = read_op(input);
    let batch = Options {
        op: read_op(&[b'7'; 32]).ok(),
        sqn_base: Some(SqnBase::Hex),
        ..Options::default()
    };
    for options in [Options::default(), batch] {
        let Ok(reader) = Reader::new(input, options) else {
            continue;
        };
        for (number, card) in reader.enumerate() {
            assert!(number <= 1 << 20, "the reader does not end");
            let _ = card.map_err(|error| error.to_string());
        }
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let (imsi, key) = ("001010000000001", "9b03e157c82df46a11be70d9458c3fa2");
    let files = [
        format!("imsi,k,opc,amf,sqn\n{imsi},{key},{key},8000,0x20\n"),
        format!("\u{feff}IMSI;Ki;OP;method\r\n\"{imsi}\";{key};{key};eap-aka-prime\r\n"),
        format!("imsi\tk\ttopc\talgorithm\n{imsi}\t{key}{key}\t{key}{key}\ttuak\n"),
        format!("Quantity: 1\nVar_Out: IMSI/KI/OPC\n{imsi} {key} {key}\n"),
        format!(r#"[{{"imsi":"{imsi}","security":{{"k":"{key}","opc":"{key}","sqn":64}}}}]"#),
        format!("supi: imsi-{imsi}\nkey: {key}\nop: '{key}'\nopType: OP\n"),
        format!(
            "INSERT INTO AuthenticationSubscription (ueid, encPermanentKey, encOpcKey) \
             VALUES ('{imsi}', '{key}', '{key}');"
        ),
    ];
    let utf16 = files[1].encode_utf16().flat_map(u16::to_le_bytes).collect();
    for file in &files {
        let cards: Vec<_> = Reader::new(file.as_bytes(), Options::default())
            .unwrap()
            .collect();
        assert!(matches!(cards[..], [Ok(_)]), "{file}: {cards:?}");
    }
    files
        .map(String::into_bytes)
        .into_iter()
        .chain([utf16, key.into()])
        .collect()
}
