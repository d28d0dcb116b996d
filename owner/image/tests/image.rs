//! Images from made-up inputs. `interop/cvm` builds them from real ones, and boots and measures those.

mod inputs;

use std::fs;
use std::path::PathBuf;

use corekeep_image::firmware::Firmware;
use corekeep_image::{Cpu, Hardware, Image, Manifest, Recipe, kernel};
use inputs::RELEASE;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// An unpacked kernel package, with the program and the firmware beside it.
struct Package(tempfile::TempDir);

impl Package {
    fn new() -> Self {
        let package = Self(tempfile::tempdir().unwrap());
        package.put("boot/vmlinuz", inputs::kernel(RELEASE));
        package.put("program", inputs::module(RELEASE, ""));
        package.put("ovmf", inputs::firmware(0x10));
        let modules = [
            ("sev-guest", "tsm"),
            ("tsm", "configfs"),
            ("configfs", ""),
            ("aesni-intel", "configfs"),
            ("virtio_console", ""),
            ("unwanted", ""),
        ];
        for (name, depends) in modules {
            package.put_module(&format!("k/{name}.ko"), inputs::module(RELEASE, depends));
        }
        let order = modules.map(|(name, _)| format!("k/{name}.ko\n"));
        package.put_module("modules.order", order.concat());
        package.put_module("modules.builtin", "k/virtio_pci.ko\n");
        package
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn put(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    fn put_module(&self, name: &str, contents: impl AsRef<[u8]>) {
        self.put(&format!("usr/lib/modules/{RELEASE}/{name}"), contents);
    }

    fn build(&self, hardware: Hardware) -> Result<Image, String> {
        Image::build(Recipe {
            hardware,
            cpu: Cpu::default(),
            kernel: &self.path("boot/vmlinuz"),
            modules: None,
            program: &self.path("program"),
            firmware: Some(&self.path("ovmf")),
        })
        .map_err(|error| error.to_string())
    }
}

#[test]
fn an_image_is_the_same_from_any_folder_and_after_reading_it_back() {
    let (first, second) = (Package::new(), Package::new());
    let image = first.build(Hardware::Snp).unwrap();
    assert!(image.measurement().is_some());
    assert_eq!(image, second.build(Hardware::Snp).unwrap());
    image.write(&first.path("out")).unwrap();
    assert_eq!(image, Image::read(&first.path("out")).unwrap());
    let again = image.write(&first.path("out")).unwrap_err();
    assert!(again.to_string().contains("not empty"), "{again}");
}

#[test]
fn each_needed_module_comes_once_and_after_what_it_depends_on() {
    let image = Package::new().build(Hardware::Snp).unwrap();
    let initramfs = String::from_utf8_lossy(image.parts().last().unwrap().1);
    let names = initramfs.split("modules/").skip(1);
    let names: Vec<_> = names.filter_map(|rest| rest.split('.').next()).collect();
    let expected = "00-virtio_console 01-configfs 02-aesni_intel 03-tsm 04-sev_guest";
    assert_eq!(names.join(" "), expected);
}

#[test]
fn only_a_guest_whose_acpi_tables_are_measured_uses_them() {
    let package = Package::new();
    package.put_module("modules.builtin", "k/virtio_pci.ko\nk/tdx-guest.ko\n");
    for (hardware, off) in [(Hardware::Snp, true), (Hardware::Tdx, false)] {
        let line = package.build(hardware).unwrap().manifest.command_line;
        assert_eq!(line.contains("acpi=off"), off);
        assert!(line.ends_with(&format!(" COREKEEP_HARDWARE={hardware}")));
    }
}

#[test]
fn each_unfit_input_is_named() {
    let module = format!("usr/lib/modules/{RELEASE}/k/tsm.ko");
    let mut dynamic = inputs::module(RELEASE, "");
    // Its segment becomes PT_INTERP.
    dynamic[64] = 3;
    for (name, contents, words) in [
        (
            "boot/vmlinuz",
            inputs::kernel("6.1.0-50-amd64"),
            "needs 6.12",
        ),
        ("boot/vmlinuz", inputs::kernel("7.0.1"), "--modules"),
        ("boot/vmlinuz", Vec::new(), "not a Linux kernel"),
        ("program", b"#!/bin/sh\n".into(), "not a Linux program"),
        ("program", dynamic, "shared libraries"),
        ("ovmf", vec![0; 4096], "not OVMF"),
        ("ovmf", inputs::firmware(1), "would start any kernel"),
        ("ovmf", inputs::firmware(9), "does not know"),
        (&module, inputs::module("6.12.1", ""), "not for the kernel"),
        (
            &module,
            inputs::module(RELEASE, "absent"),
            "no module \"absent\"",
        ),
        (&module, vec![0; 100], "not a kernel module"),
    ] {
        let package = Package::new();
        package.put(name, contents);
        let error = package.build(Hardware::Snp).unwrap_err();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_manifest_is_refused_if_it_is_newer_or_contradicts_itself() {
    let good = "format = 1\nhardware = \"snp\"\ncpu = \"EPYC-v4\"\ncommand_line = \"a b\"\n";
    assert_eq!(Manifest::parse(good.as_bytes()).unwrap().to_string(), good);
    for (old, new, words) in [
        ("format = 1", "format = 2\nnew = 1", "format = 1"),
        ("\"snp\"", "\"tdx\"", "cpu"),
        ("\"snp\"", "\"sgx\"", "sgx"),
        ("a b", "a\\u0000b", "printable"),
        ("a b", &"a".repeat(2001), "at most 2000"),
    ] {
        let error = Manifest::parse(good.replace(old, new).as_bytes()).unwrap_err();
        assert!(error.contains(words), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damage_to_an_input_is_never_a_panic(
        changes in prop::collection::vec((1..260_usize, any::<u8>()), 1..4),
    ) {
        let damaged = |mut bytes: Vec<u8>| {
            let len = bytes.len();
            changes.iter().for_each(|(back, byte)| bytes[len - back] = *byte);
            bytes
        };
        let bytes = damaged(inputs::firmware(0x10));
        if let Ok(firmware) = Firmware::parse(&bytes) {
            prop_assert!(firmware.snp().is_err() || bytes.windows(4).any(|word| word == b"ASEV"));
        }
        if let Ok(release) = kernel::release(&damaged(inputs::kernel(RELEASE))) {
            prop_assert!(!release.contains('/'));
        }
        if let Ok(names) = kernel::dependencies(&damaged(inputs::module(RELEASE, "a,b")), RELEASE) {
            prop_assert!(!names.contains(&""));
        }
    }
}
