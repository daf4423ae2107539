//! The TLS set-up that all transports share, so that the program holds one TLS stack.

use rustls::crypto::{self, CryptoProvider};

/// The cryptography behind TLS. `ring` builds with any C compiler in seconds, which its successor
/// does not.
#[allow(deprecated)]
pub fn crypto_provider() -> CryptoProvider {
    crypto::ring::default_provider()
}
