//! What a guest's image is made from: OVMF, a kernel, a module, and `image.toml`.

#[path = "../../owner/image/tests/inputs/mod.rs"]
mod inputs;

use corekeep_image::firmware::Firmware;
use corekeep_image::{Manifest, kernel};

pub fn run(input: &[u8]) {
    // Firmware is whole pages, and is read from its end.
    let padding = vec![0; input.len().next_multiple_of(4096) - input.len()];
    if let Ok(firmware) = Firmware::parse(&[&padding, input].concat()) {
        let _ = (firmware.snp(), firmware.check_tdx());
    }
    if let Ok(release) = kernel::release(input) {
        assert!(!release.contains('/'));
    }
    let _ = kernel::dependencies(input, inputs::RELEASE);
    if let Ok(manifest) = Manifest::parse(input) {
        assert_eq!(
            Manifest::parse(manifest.to_string().as_bytes()),
            Ok(manifest)
        );
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    vec![
        inputs::firmware(0x10).split_off(3840),
        inputs::kernel(inputs::RELEASE),
        inputs::module(inputs::RELEASE, "tsm,configfs"),
        b"format = 1\nhardware = \"snp\"\ncpu = \"EPYC-v4\"\ncommand_line = \"acpi=off\"\n".into(),
    ]
}
