//! The commands that use a GPU, on a mock of NVIDIA's driver and on OpenCL.

#[path = "../../../enclave/gpu/tests/gpu/mock.rs"]
mod mock;

use std::process::Command;

use corekeep_aka::{HomePublicKey, Profile, Subscriber};
use serde_json::Value;

use crate::support::{
    Deployment, Phone, Server, cards, corekeep, run, wait_for, wait_until, with_last_digit_changed,
};

/// The self-test takes launches 1 and 2.
fn with_mock(mut command: Command, fault: &str) -> Command {
    command.envs(mock::variables()).env("MOCK_FAULT", fault);
    command
}

fn allowing() -> (Deployment, Vec<Subscriber>, [HomePublicKey; 2]) {
    let (deployment, cards) = (Deployment::init(&["--allow", "gpu"]), cards(400, 8));
    deployment.import(&cards);
    let keys = [
        deployment.home_key(1, Profile::A),
        deployment.home_key(2, Profile::B),
    ];
    (deployment, cards, keys)
}

fn serve(deployment: &Deployment, gpu: &str, fault: &str) -> Server {
    let command = deployment.serve_command(&["--gpu", gpu, "--backend", "process"]);
    let server = Server::start(with_mock(command, fault), &deployment.dir);
    server.wait_ready();
    server
}

/// The status of a GPU enclave that has the newest policy.
fn current_gpu(server: &Server) -> Value {
    wait_for("a GPU enclave", || {
        let status = server.status();
        (status["gpu"]["policy_version"] == status["enclave"]["policy_version"])
            .then(|| status["gpu"].clone())
    })
}

/// Good and bad SUCIs of both profiles, over several chunks.
fn lines(cards: &[Subscriber], keys: &[HomePublicKey]) -> String {
    let sucis = cards.iter().flat_map(|card| {
        keys.iter()
            .map(|key| Phone::new(card).concealing(key).identity())
    });
    let sucis: String = sucis
        .map(|suci| format!("{suci}\n{}\n", with_last_digit_changed(&suci)))
        .collect();
    (sucis + &"\nnonsense\n".repeat(300)).repeat(5)
}

#[test]
fn deconcealing_gives_the_cpus_lines_whatever_the_card_does() {
    let (deployment, cards, keys) = allowing();
    let input = lines(&cards, &keys);
    let expected = deployment
        .run_with_input(&["suci", "deconceal"], &input)
        .ok()
        .stdout;
    assert_eq!(expected.matches("imsi-00101").count(), 80);
    let deconceal = |fault| {
        let command =
            deployment.command(&["suci", "deconceal", "--backend", "cuda", "--threads", "3"]);
        run(&mut with_mock(command, fault), &input)
    };
    for (fault, warnings) in [("", 0), ("lost 4", 1), ("silent 3", 1)] {
        let run = deconceal(fault).ok();
        assert!(run.stdout == expected);
        assert_eq!(run.stderr.matches("moves to the CPU").count(), warnings);
    }
    assert_eq!(deconceal("wrong 1").fails("self-test").stdout, "");
    let no_driver = deployment.command(&["suci", "deconceal", "--backend", "opencl"]);
    run(&mut with_mock(no_driver, ""), &input).fails("the opencl back end is not available");
}

#[test]
fn a_server_uses_a_gpu_for_as_long_as_the_policy_allows() {
    let (deployment, cards, keys) = allowing();
    let server = serve(&deployment, "cuda", "");
    let attach = |number: usize, key| {
        let before = current_gpu(&server)["deconcealed"].as_u64();
        Phone::new(&cards[number])
            .concealing(key)
            .authenticate(&server.sbi);
        assert_eq!(
            server.status()["gpu"]["deconcealed"].as_u64(),
            before.map(|count| count + 1)
        );
    };
    attach(0, &keys[0]);
    attach(1, &keys[1]);
    let status = server.status();
    assert_eq!(status["gpu"]["device"], "Mock card (cuda)");
    assert!(
        status["gpu"]["exposure"]
            .to_string()
            .contains("outside the CPU's enclave")
    );
    assert!(status["enclave"]["exposed_to"].to_string().contains("GPU"));
    let audit = deployment.run(&["audit", "memory", "--json"]);
    assert!(
        audit.status == Some(1) && audit.stdout.contains("gpu"),
        "{audit:?}"
    );

    let new_key = deployment.home_key(3, Profile::A);
    attach(2, &new_key);
    server.signal(server.enclave(), rustix::process::Signal::KILL);
    wait_until("a new enclave", || {
        server.metric("enclave_starts_total") == 2.0
    });
    attach(3, &new_key);
    deployment.run(&["rotate"]).ok();
    attach(4, &keys[1]);

    deployment.apply("allow = []");
    wait_until("the GPU enclave to go", || server.status()["gpu"].is_null());
    server.wait_for_log("no GPU is used until");
    Phone::new(&cards[5])
        .concealing(&keys[0])
        .authenticate(&server.sbi);
}

#[test]
fn no_phone_notices_a_card_that_fails() {
    let (deployment, cards, keys) = allowing();
    for (fault, cards) in ["lost 4", "wrong 4"].into_iter().zip(cards.chunks(4)) {
        let server = serve(&deployment, "cuda", fault);
        current_gpu(&server);
        for card in cards {
            Phone::new(card)
                .concealing(&keys[0])
                .authenticate(&server.sbi);
        }
        if fault.starts_with("lost") {
            server.wait_for_log("its work moves to the CPU");
        }
    }
}

#[test]
fn a_gpu_that_was_asked_for_must_work_and_one_that_was_not_need_not() {
    let (deployment, cards, keys) = allowing();
    let server = serve(&deployment, "auto", "wrong 1");
    server.wait_for_log("failed its self-test");
    server.wait_for_log("no GPU is used until");
    Phone::new(&cards[0])
        .concealing(&keys[0])
        .authenticate(&server.sbi);
    assert!(server.status()["gpu"].is_null());
    drop(server);

    let refused = |more: &[&str], words| {
        let command = deployment.serve_command(&[&["--gpu", "cuda", "--backend"], more].concat());
        run(&mut with_mock(command, "wrong 1"), "").fails(words);
    };
    refused(&["process"], "failed its self-test");
    refused(&["gramine"], "only the process back end");
    refused(&["process", "--role", "amf"], "only the udm role");
    deployment.configure("enclave.require_all_safeguards = true");
    refused(&["process"], "require_all_safeguards");
    deployment.configure("policy.allow = []");
    refused(&["process"], "policy.allow");
    std::fs::rename(
        deployment.dir.join("owner.key"),
        deployment.scratch().join("owner.key"),
    )
    .unwrap();
    refused(&["process"], "a remote owner");
}

#[test]
fn the_benchmarks_check_and_time_it() {
    let scratch = tempfile::tempdir().unwrap();
    let bench = |words: &str, fault| {
        let mut command = with_mock(corekeep(), fault);
        run(
            command
                .arg("bench")
                .args(words.split(' '))
                .arg("--json")
                .current_dir(&scratch),
            "",
        )
    };
    let value = |report: &Value, name: &str| {
        let figure = report["figures"]
            .as_array()
            .unwrap()
            .iter()
            .find(|figure| figure["name"] == name);
        figure
            .and_then(|figure| figure["value"].as_f64())
            .unwrap_or_else(|| panic!("{name}: {report:#}"))
    };
    let report = bench("gpu --count 50 --rounds 1", "").json();
    assert!(value(&report, "a_ms") > 0.0 && value(&report, "b_ms") > 0.0);
    bench("gpu --count 50", "wrong 3").fails("deconcealed wrongly");

    let sweep = "sidf --sweep --backend portable,cuda --profile a --threads 1,2 --max-batch 200 --rounds 1 --plot p.svg";
    let report = bench(sweep, "").json();
    assert!(value(&report, "a_cuda_speedup") > 0.0 && value(&report, "a_portable_2_threads") > 0.0);
    let series = report["sweep"].as_array().unwrap();
    let alone = series
        .iter()
        .find(|series| series["backend"] == "cuda")
        .unwrap();
    let batches: Vec<_> = alone["points"]
        .as_array()
        .unwrap()
        .iter()
        .map(|point| &point["batch"])
        .collect();
    assert_eq!(batches, [1, 4, 16, 64, 200]);
    let plot = std::fs::read_to_string(scratch.path().join("p.svg")).unwrap();
    assert!(plot.matches("<polyline").count() == series.len() && !plot.contains("NaN"));
    bench("sidf --sweep --plot absent/p.svg", "").fails("absent/p.svg");
    bench("sidf --plot p.svg", "").misused("--sweep");

    let report = bench("auth --storm 300 --scratch .", "").json();
    assert_eq!(
        [value(&report, "attached"), value(&report, "failed")],
        [300.0, 0.0]
    );
}

#[test]
#[ignore = "needs an OpenCL driver, such as PoCL"]
fn serving_and_deconcealing_on_opencl() {
    let (deployment, cards, keys) = allowing();
    let deconceal = |backend| {
        let arguments = ["suci", "deconceal", "--backend", backend];
        deployment
            .run_with_input(&arguments, lines(&cards, &keys))
            .ok()
            .stdout
    };
    assert!(deconceal("opencl") == deconceal("portable"));
    let server = deployment.serve_with(&["--gpu", "opencl"]);
    current_gpu(&server);
    for (card, key) in cards.iter().zip(&keys) {
        Phone::new(card).concealing(key).authenticate(&server.sbi);
    }
    assert_eq!(server.status()["gpu"]["deconcealed"], 2);
    assert!(!server.log().contains("runs without it"));
}
