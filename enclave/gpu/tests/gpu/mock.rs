//! A CUDA driver with no card behind it, for the driver's calls and for faults.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

/// Compiles the kernel as C, followed by `more`.
pub fn compile(more: &str, options: &[&str], output: &Path) {
    let source = output.with_extension("c");
    std::fs::write(&source, format!("{}{more}", corekeep_gpu::SOURCE)).unwrap();
    let mut cc = Command::new("cc");
    let status = cc
        .args(["-O2", "-w"])
        .args(options)
        .arg(source)
        .arg("-o")
        .arg(output)
        .status();
    assert!(status.unwrap().success());
}

/// The variables under which a process finds it, and no real driver.
pub fn variables() -> [(&'static str, String); 3] {
    static FOLDER: LazyLock<String> = LazyLock::new(|| {
        let folder = format!(
            "{}/cuda-{}",
            env!("CARGO_TARGET_TMPDIR"),
            env!("CARGO_CRATE_NAME")
        );
        std::fs::create_dir_all(&folder).unwrap();
        let library = Path::new(&folder).join("libcuda.so.1");
        compile(include_str!("mock_cuda.c"), &["-shared", "-fPIC"], &library);
        folder
    });
    [
        ("LD_LIBRARY_PATH", FOLDER.clone()),
        ("OCL_ICD_VENDORS", FOLDER.clone()),
        ("COREKEEP_NVRTC", format!("{}/libcuda.so.1", *FOLDER)),
    ]
}
