//! The buffers of one launch, which `kernel/suci.h` reads and writes.
//!
//! The input is the scalars, of 32 bytes each, and then a job for each SUCI: its key's position
//! (1 byte), the ciphertext's length (3), the tag (8), the point (32 or 68) and the ciphertext.
//! A result is a status (4) and the plaintext. Texts are as wide as the longest of the launch.

use corekeep_aka::{DeconcealError, HomeKey, Profile, Suci, Supi};

use crate::GpuError;

/// The most SUCIs in a launch. A few launches at once fill the largest card.
pub(crate) const MAX_JOBS: usize = 1 << 15;
/// The most keys in a call. A job names its key in one byte.
pub(crate) const MAX_KEYS: usize = 256;
/// Sized for a full launch of IMSIs. Longer names make shorter launches.
pub(crate) const INPUT_LEN: usize = MAX_KEYS * KEY_LEN + MAX_JOBS * 88;
pub(crate) const OUTPUT_LEN: usize = MAX_JOBS * 16;

const KEY_LEN: usize = 32;
const HEADER_LEN: usize = 12;

/// A SUCI, by its position in the call, and its key's position.
#[derive(Clone, Copy)]
pub(crate) struct Job {
    pub(crate) index: usize,
    pub(crate) key: u8,
}

/// The sizes of a launch, which fit the buffers.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub(crate) count: usize,
    profile: Profile,
    keys: usize,
    text_width: usize,
}

impl Shape {
    /// For as many of the first `jobs` as fit, which is at least one.
    pub(crate) fn of(profile: Profile, keys: usize, sucis: &[Suci<'_>], jobs: &[Job]) -> Self {
        let jobs = &jobs[..jobs.len().min(MAX_JOBS)];
        let longest = jobs.iter().map(|job| text_len(&sucis[job.index])).max();
        let text_width = longest.unwrap_or(0).next_multiple_of(4);
        let shape = Self {
            count: 0,
            profile,
            keys,
            text_width,
        };
        let room =
            ((INPUT_LEN - shape.keys_len()) / shape.job_len()).min(OUTPUT_LEN / shape.result_len());
        Self {
            count: jobs.len().min(room),
            ..shape
        }
    }

    pub(crate) fn kernel(self) -> usize {
        usize::from(self.profile == Profile::B)
    }

    /// The kernel's parameters after the two buffers.
    pub(crate) fn arguments(self) -> [u32; 4] {
        [self.count, self.keys_len() / 4, self.text_width / 4, 0]
            .map(|number| u32::try_from(number).expect("a launch is small"))
    }

    pub(crate) fn keys_len(self) -> usize {
        self.keys * KEY_LEN
    }

    pub(crate) fn input_len(self) -> usize {
        self.keys_len() + self.count * self.job_len()
    }

    pub(crate) fn output_len(self) -> usize {
        self.count * self.result_len()
    }

    fn point_width(self) -> usize {
        [32, 68][self.kernel()]
    }

    fn job_len(self) -> usize {
        HEADER_LEN + self.point_width() + self.text_width
    }

    fn result_len(self) -> usize {
        4 + self.text_width
    }

    /// Fills the input. Keys of the other profile stay away from the device.
    pub(crate) fn pack(self, keys: &[HomeKey], sucis: &[Suci<'_>], jobs: &[Job], input: &mut [u8]) {
        let (scalars, places) = input[..self.input_len()].split_at_mut(self.keys_len());
        for (scalar, key) in scalars.chunks_exact_mut(KEY_LEN).zip(keys) {
            if key.profile() != self.profile {
                scalar.fill(0);
                continue;
            }
            scalar.copy_from_slice(&*key.secret_bytes());
            match self.profile {
                // Clamping, from RFC 7748, section 5.
                Profile::A => (scalar[0], scalar[31]) = (scalar[0] & 248, scalar[31] & 127 | 64),
                Profile::B => scalar.reverse(),
            }
        }
        for (place, job) in places.chunks_exact_mut(self.job_len()).zip(jobs) {
            let [point, text, tag] = sucis[job.index].scheme_output().unwrap_or_default();
            let [low, high, ..] = (text.len() / 2).to_le_bytes();
            place[..4].copy_from_slice(&[job.key, low, high, 0]);
            unhex(tag, &mut place[4..]);
            unhex(point, &mut place[HEADER_LEN..]);
            unhex(text, &mut place[HEADER_LEN + self.point_width()..]);
        }
    }

    /// Calls `each` for the jobs in order, until one has a status that the kernel never writes.
    pub(crate) fn unpack(
        self,
        sucis: &[Suci<'_>],
        jobs: &[Job],
        output: &[u8],
        each: &mut dyn FnMut(usize, Result<Supi, DeconcealError>),
    ) -> Result<(), GpuError> {
        for (result, job) in output.chunks_exact(self.result_len()).zip(jobs) {
            let suci = &sucis[job.index];
            each(
                job.index,
                match result {
                    [1, 0, 0, 0, text @ ..] => suci.supi_from(&text[..text_len(suci)]),
                    [2, 0, 0, 0, ..] => Err(DeconcealError::BadPoint),
                    [3, 0, 0, 0, ..] => Err(DeconcealError::BadTag),
                    _ => return Err(GpuError::Failed("it left a SUCI without a result".into())),
                },
            );
        }
        Ok(())
    }
}

fn text_len(suci: &Suci<'_>) -> usize {
    suci.scheme_output()
        .map_or(0, |[_, text, _]| text.len() / 2)
}

/// The parser has checked the digits. They are public, and this form vectorises.
fn unhex(hex: &str, bytes: &mut [u8]) {
    let value = |digit: u8| (digit & 0xf).wrapping_add((digit >> 6).wrapping_mul(9));
    for (byte, [high, low]) in bytes.iter_mut().zip(hex.as_bytes().as_chunks().0) {
        *byte = value(*high) << 4 | value(*low);
    }
}
