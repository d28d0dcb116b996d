//! The least that passes for a kernel, a module and OVMF. The fuzzer starts from these too.

pub const RELEASE: &str = "6.12.9+deb13-amd64";

fn put(bytes: &mut [u8], at: usize, field: &[u8]) {
    bytes[at..at + field.len()].copy_from_slice(field);
}

fn words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

pub fn kernel(release: &str) -> Vec<u8> {
    let mut kernel = vec![0; 0x280];
    put(&mut kernel, 0x202, b"HdrS");
    put(&mut kernel, 0x20e, &[0x20]);
    put(&mut kernel, 0x220, format!("{release} (a@b) #1").as_bytes());
    kernel
}

/// An ELF file with one empty segment, and a `.modinfo` that also holds the sections' names.
pub fn module(release: &str, depends: &str) -> Vec<u8> {
    let info = format!("\0.modinfo\0depends={depends}\0vermagic={release} SMP\0");
    let mut elf = vec![0; 248];
    put(&mut elf, 0, b"\x7fELF\x02\x01\x01");
    put(&mut elf, 16, &[1, 0, 62, 0, 1]);
    put(&mut elf, 32, &words(&[64, 0, 120]));
    put(&mut elf, 52, &[64, 0, 56, 0, 1, 0, 64, 0, 2, 0, 1]);
    let len = info.len().try_into().unwrap();
    put(&mut elf, 184, &words(&[1, 3, 0, 0, 0, 0, 248, 0, len]));
    [elf, info.into()].concat()
}

/// One page. `kind` is that of its last SEV section, where AmdSev has the hashes, 0x10.
pub fn firmware(kind: u32) -> Vec<u8> {
    let entry = |data: &[u8], guid: u128| {
        let len = u16::try_from(data.len() + 18).unwrap();
        [data, &len.to_le_bytes(), &guid.to_be_bytes()].concat()
    };
    let entries = [
        entry(
            &words(&[0x80_5c00, 0x400]),
            0x1f375572_3b3a_044b_927b_1da6efa8d454,
        ),
        entry(&words(&[240]), 0x666588dc_4a98_9847_a75e_5585a7bf67cc),
        entry(&words(&[256]), 0x35657ae4_4a98_9847_865e_4685a7bf8ec2),
    ];
    let table = entry(&entries.concat(), 0xde82b596_b21f_f745_baea_a366c55a082d);
    let sections = [
        [0x80_0000, 0x3000, 1],
        [0x80_3000, 0x1000, 2],
        [0x80_4000, 0x1000, 3],
        [0x80_5000, 0x1000, kind],
    ];
    let mut page = vec![0; 4096];
    put(&mut page, 3840, b"TDVF\x10\0\0\0\x01");
    put(&mut page, 3856, b"ASEV");
    put(&mut page, 3860, &words(&[64, 1, 4]));
    put(&mut page, 3872, &words(&sections.concat()));
    put(&mut page, 4064 - table.len(), &table);
    page
}
