//! The kernel on real drivers and on a mock. What a machine lacks is reported as ignored, unless
//! `COREKEEP_REQUIRE_GPU_TOOLS` is set: then OpenCL, NVRTC and valgrind must be there.

mod agreement;
mod faults;
mod mock;
mod reference;

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use corekeep_gpu::{Api, Gpu, GpuError, Nvrtc};
use libtest_mimic::{Arguments, Trial};

/// Names the check that this process, which has the mock driver, is to run.
const UNDER_MOCK: &str = "COREKEEP_TEST_UNDER_MOCK";

fn main() {
    if let Ok(wanted) = std::env::var(UNDER_MOCK) {
        let (.., check) = faults::FAULTS
            .iter()
            .find(|(name, ..)| *name == wanted)
            .unwrap();
        return check();
    }
    let required = std::env::var_os("COREKEEP_REQUIRE_GPU_TOOLS").is_some();
    let trial = |name: String, needs: &str, is_absent: bool, check: Box<dyn FnOnce() + Send>| {
        let run = move || {
            check();
            Ok(())
        };
        Trial::test(name, run)
            .with_kind(format!("needs {needs}"))
            .with_ignored_flag(is_absent)
    };
    let mut trials = Vec::new();

    for api in Api::ALL {
        let gpu = Arc::new(Gpu::open(api));
        let is_absent =
            matches!(*gpu, Err(GpuError::Absent(_))) && !(required && api == Api::OpenCl);
        let million: agreement::Check =
            |gpu| (100..110).for_each(|seed| agreement::random(gpu, seed, 100_000));
        let long =
            (gpu.is_ok() || api == Api::OpenCl).then_some(("every_one_of_a_million", million));
        for (name, check) in agreement::CHECKS.into_iter().chain(long) {
            let (gpu, ignored) = (gpu.clone(), is_absent || name.starts_with("every_one"));
            let check = Box::new(move || check((*gpu).as_ref().unwrap()));
            trials.push(trial(format!("{api}::{name}"), "a device", ignored, check));
        }
    }

    let is_absent = matches!(Nvrtc::load(), Err(GpuError::Absent(_))) && !required;
    trials.push(trial(
        "sm_90_needs_no_local_memory".into(),
        "NVRTC",
        is_absent,
        Box::new(compiles),
    ));

    let is_absent = !Path::new("/usr/include/valgrind/memcheck.h").exists() && !required;
    trials.push(trial(
        "no_branch_or_address_is_secret".into(),
        "valgrind",
        is_absent,
        Box::new(constant_time),
    ));

    for (name, fault, _) in faults::FAULTS {
        let check = Box::new(move || {
            let mut child = Command::new(std::env::current_exe().unwrap());
            child
                .envs(mock::variables())
                .env(UNDER_MOCK, name)
                .env("MOCK_FAULT", fault);
            assert!(child.status().unwrap().success());
        });
        trials.push(trial(format!("mock::{name}"), "cc", false, check));
    }

    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

/// A spill or a stack frame would be slow, and would leave secrets in the device's memory.
fn compiles() {
    let compiled = Nvrtc::load().unwrap().compile(90).unwrap();
    assert!(compiled.cubin.starts_with(b"\x7fELF"));
    let log = compiled.log;
    let frames: Vec<_> = log.lines().filter(|line| line.contains("spill")).collect();
    assert!(
        frames.len() >= 2 && log.contains("'profile_a'") && log.contains("'profile_b'"),
        "{log}"
    );
    let clean = " 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads";
    assert!(frames.iter().all(|line| line.ends_with(clean)), "{log}");
}

fn constant_time() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("taint");
    mock::compile(include_str!("taint.c"), &[], &program);
    let run = |arguments: &[&str]| {
        let mut valgrind = Command::new("valgrind");
        valgrind
            .args(["--quiet", "--error-exitcode=9"])
            .arg(&program)
            .args(arguments)
            .output()
            .unwrap()
    };
    let clean = run(&[]);
    assert!(
        clean.status.success(),
        "{}",
        String::from_utf8_lossy(&clean.stderr)
    );
    assert_eq!(run(&["leak"]).status.code(), Some(9));
}
