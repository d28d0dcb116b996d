//! The `corekeep` program. It is also its own enclave, supervisor and network-facing process.

#[global_allocator]
static HEAP: corekeep_runtime::process::SecretHeap = corekeep_runtime::process::SecretHeap;

fn main() -> std::process::ExitCode {
    corekeep::main()
}
