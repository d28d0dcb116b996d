//! The logs of the server's processes, on standard error.

use std::io::IsTerminal;

use serde::{Deserialize, Serialize};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// `[log]`.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Log {
    format: LogFormat,
    level: LogLevel,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum LogFormat {
    /// Text on a terminal, and JSON elsewhere.
    #[default]
    Auto,
    Text,
    Json,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum LogLevel {
    Error,
    Warn,
    #[default]
    Info,
}

impl Log {
    /// The same format, at the level that leaves nothing out.
    pub fn with_everything(self) -> Self {
        Self {
            level: LogLevel::Info,
            ..self
        }
    }

    /// Starts logging. Libraries stay silent, because their messages may quote a request.
    pub fn start(self) {
        let level = match self.level {
            LogLevel::Error => Level::ERROR,
            LogLevel::Warn => Level::WARN,
            LogLevel::Info => Level::INFO,
        };
        let json = match self.format {
            LogFormat::Auto => !std::io::stderr().is_terminal(),
            format => format == LogFormat::Json,
        };
        let lines = tracing_subscriber::fmt::layer()
            .with_writer(std::io::stderr)
            .with_target(false)
            .log_internal_errors(false);
        let lines = if json {
            lines.json().flatten_event(true).boxed()
        } else {
            lines.boxed()
        };
        tracing_subscriber::registry()
            .with(lines)
            .with(Targets::new().with_target("corekeep", level))
            .init();
    }
}
