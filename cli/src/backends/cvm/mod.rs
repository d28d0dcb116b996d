//! The `cvm` back end: QEMU runs an image from `cvm build`, with the channel as the guest's one device.

mod host;
mod qemu;

use std::ffi::OsString;
use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, ensure};
use corekeep_image::{Hardware, Image, MANIFEST};
use serde::{Deserialize, Serialize};

use super::Piece;
use crate::deployment::Deployment;

/// Where a deployment keeps its image, unless `cvm.image` says otherwise.
pub const DEFAULT_IMAGE: &str = "cvm";

/// `[cvm]`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    image: Option<PathBuf>,
    qemu: Option<PathBuf>,
    /// Admits an image for an ordinary guest.
    allow_unprotected: bool,
    /// Runs that guest without KVM.
    emulate: bool,
    /// The Unix socket of Intel's quote generation service.
    quote_socket: Option<PathBuf>,
    /// The two sources of `enclave.attest_machine`.
    pub(super) tsm: Option<PathBuf>,
    pub(super) agent: Option<SocketAddr>,
}

impl Settings {
    /// Where a deployment in `dir` keeps its image.
    pub fn image(&self, dir: &Path) -> PathBuf {
        dir.join(self.image.as_deref().unwrap_or(DEFAULT_IMAGE.as_ref()))
    }

    /// That image, if these settings let it run.
    fn usable_image(&self, dir: &Path) -> Result<Image> {
        let image = read_image(&self.image(dir))?;
        let ordinary = image.manifest.hardware == Hardware::None;
        ensure!(
            !ordinary || self.allow_unprotected,
            "the image is for an ordinary VM, whose host can read every key; build one for snp or \
             tdx, or set cvm.allow_unprotected = true"
        );
        ensure!(
            ordinary || !self.emulate,
            "cvm.emulate is set, and {} cannot be emulated",
            image.manifest.hardware
        );
        Ok(image)
    }
}

pub fn read_image(folder: &Path) -> Result<Image> {
    ensure!(
        folder.join(MANIFEST).exists(),
        "there is no image in {}; make one with \"corekeep cvm build\"",
        folder.display()
    );
    Ok(Image::read(folder)?)
}

/// The arguments of a [`Launch`], if this machine can run the deployment's image.
pub fn arguments(Deployment { config, paths }: &Deployment) -> Result<Vec<OsString>> {
    let (settings, dir) = (&config.cvm, &paths.dir);
    let image = settings.usable_image(dir)?;
    let hardware = image.manifest.hardware;
    for Piece { name, found } in host::survey(hardware, settings, dir) {
        found.map_err(|error| anyhow!("the cvm back end needs {name}: {error:#}"))?;
    }
    let mut arguments = paths.command(&["internal", "cvm", "--"]);
    arguments.push(qemu::find(settings, dir)?.into());
    arguments.extend(qemu::arguments(&image, settings, dir));
    Ok(arguments)
}

/// All that a guest on `hardware` needs. The image is left out if there is no deployment.
pub fn survey(hardware: Hardware, deployment: Option<&Deployment>) -> Vec<Piece> {
    let Some(Deployment { config, paths }) = deployment else {
        return host::survey(hardware, &Settings::default(), Path::new(""));
    };
    let found = config.cvm.usable_image(&paths.dir).and_then(|image| {
        let (folder, built_for) = (config.cvm.image(&paths.dir), image.manifest.hardware);
        ensure!(
            built_for == hardware,
            "it was built with --hardware {built_for}, not {hardware}"
        );
        Ok(folder.display().to_string())
    });
    let mut pieces = host::survey(hardware, &config.cvm, &paths.dir);
    pieces.push(Piece {
        name: "image",
        found,
    });
    pieces
}

/// Becomes QEMU.
#[derive(clap::Args)]
pub struct Launch {
    qemu: PathBuf,
    arguments: Vec<OsString>,
}

impl Launch {
    pub fn run(self) -> Result<()> {
        // QEMU uses standard input both ways, so nothing that it prints can pass for a frame.
        let mut command = Command::new(&self.qemu);
        let error = command.args(self.arguments).stdout(Stdio::null()).exec();
        Err(error).with_context(|| format!("cannot run {}", self.qemu.display()))
    }
}
