//! The shape that every secret value shares: wiped on drop, compared in constant time, and
//! absent from `Debug` output.

/// Defines a secret of a fixed length.
macro_rules! secret {
    ($(#[$doc:meta])* $name:ident[$len:literal]) => {
        $(#[$doc])*
        #[derive(Clone, zeroize::ZeroizeOnDrop)]
        pub struct $name([u8; $len]);

        impl $name {
            /// Copies the value in.
            pub fn from_bytes(bytes: &[u8; $len]) -> Self {
                Self(*bytes)
            }

            /// The secret itself.
            pub fn as_bytes(&self) -> &[u8; $len] {
                &self.0
            }
        }

        $crate::secret::opaque!($name);
    };
}

/// Defines a secret whose length, at most 32 bytes, is one of those that the pattern matches.
macro_rules! sized_secret {
    ($(#[$doc:meta])* $name:ident[$lengths:pat]) => {
        $(#[$doc])*
        #[derive(Clone, zeroize::ZeroizeOnDrop)]
        pub struct $name {
            bytes: [u8; 32],
            len: u8,
        }

        impl $name {
            /// Copies the value in, or returns `None` if it cannot have that length.
            pub fn from_bytes(value: &[u8]) -> Option<Self> {
                matches!(value.len(), $lengths).then(|| Self::collect(value.iter().copied()))
            }

            /// The secret itself.
            pub fn as_bytes(&self) -> &[u8] {
                &self.bytes[..usize::from(self.len)]
            }

            /// For callers that know the length to be valid.
            pub(crate) fn collect(value: impl IntoIterator<Item = u8>) -> Self {
                let mut secret = Self { bytes: [0; 32], len: 0 };
                for (slot, byte) in secret.bytes.iter_mut().zip(value) {
                    *slot = byte;
                    secret.len += 1;
                }
                secret
            }
        }

        $crate::secret::opaque!($name);
    };
}

/// Gives a type that has `as_bytes` a constant-time `==` and a `Debug` that shows only its name.
macro_rules! opaque {
    ($name:ident) => {
        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                subtle::ConstantTimeEq::ct_eq(&self.as_bytes()[..], &other.as_bytes()[..]).into()
            }
        }

        impl Eq for $name {}

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(concat!(stringify!($name), "(..)"))
            }
        }
    };
}

pub(crate) use {opaque, secret, sized_secret};

/// The `N` bytes of `source` that start at `START`. The bounds are checked at compile time.
pub(crate) fn part<const START: usize, const N: usize, const LEN: usize>(
    source: &[u8; LEN],
) -> [u8; N] {
    const { assert!(START + N <= LEN) };
    std::array::from_fn(|i| source[START + i])
}

pub(crate) fn xor<const N: usize>(a: &[u8; N], b: &[u8; N]) -> [u8; N] {
    std::array::from_fn(|i| a[i] ^ b[i])
}
