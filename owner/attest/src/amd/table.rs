//! The certificate table of an extended guest request (GHCB specification, 4.1.8.1).

/// An entry is a GUID, then the offset and length of its certificate, little-endian.
const ENTRY_LEN: usize = 24;
/// The most entries that are read. Real tables have up to four.
const MAX_ENTRIES: usize = 16;
const STEMS: [(u128, &str); 4] = [
    (0x63da758d_e664_4564_adc5_f4b93be8accd, "vcek"),
    (0xa8074bc2_a25a_483e_aae6_39c045a0b8a1, "vlek"),
    (0x4ab7b379_bbac_4fe4_a02f_05aef327c782, "ask"),
    (0xc0b406a4_a803_4952_9743_3fb6014cd0ae, "ark"),
];

/// The known certificates that lie within the table, by the stems of their files.
pub(crate) fn certificates(table: &[u8]) -> impl Iterator<Item = (&'static str, &[u8])> {
    let entries = table.as_chunks::<ENTRY_LEN>().0.iter().take(MAX_ENTRIES);
    entries
        .take_while(|entry| **entry != [0; ENTRY_LEN])
        .filter_map(|entry| {
            let [guid @ .., o0, o1, o2, o3, l0, l1, l2, l3] = *entry;
            let guid = u128::from_be_bytes(guid);
            let (_, stem) = STEMS.into_iter().find(|(known, _)| *known == guid)?;
            let [offset, len] = [[o0, o1, o2, o3], [l0, l1, l2, l3]].map(u32::from_le_bytes);
            Some((stem, table.get(offset as usize..)?.get(..len as usize)?))
        })
}
