//! A CUDA driver with no card behind it, for the driver's calls and for faults.

use std::path::Path;
use std::process::Command;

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

/// Builds it in `folder`, and gives the variables under which a process finds it.
pub fn install(folder: &Path) -> [(&'static str, String); 2] {
    let library = folder.join("libcuda.so.1");
    compile(include_str!("mock_cuda.c"), &["-shared", "-fPIC"], &library);
    [
        ("LD_LIBRARY_PATH", folder.display().to_string()),
        ("COREKEEP_NVRTC", library.display().to_string()),
    ]
}
