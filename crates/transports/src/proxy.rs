//! Chooses the proxy for an address by the environment, as curl does, and sends requests through it.

use std::env;

use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, NextTimeout, TcpConnector, Transport,
};
use ureq::{Agent, Proxy, ProxyProtocol};

/// The variable's value is left out, since it may hold a password.
#[derive(Debug, thiserror::Error)]
#[error(
    "{variable} names no HTTP proxy; give one as http://host:port, or list the output's host in NO_PROXY"
)]
pub struct UnusableProxy {
    variable: &'static str,
}

pub fn is_secure(address: &Uri) -> bool {
    address.scheme_str() == Some("https")
}

pub fn proxy_for(address: &Uri) -> Result<Option<Proxy>, UnusableProxy> {
    let own_variables = if is_secure(address) {
        ["https_proxy", "HTTPS_PROXY"]
    } else {
        ["http_proxy", "HTTP_PROXY"]
    };
    let Some((variable, value)) =
        first_set(&own_variables).or_else(|| first_set(&["all_proxy", "ALL_PROXY"]))
    else {
        return Ok(None);
    };
    if let Some((_, exceptions)) = first_set(&["no_proxy", "NO_PROXY"])
        && exceptions.split(',').any(|entry| covers(entry, address.host().unwrap_or_default()))
    {
        return Ok(None);
    }
    let proxy = Proxy::new(&value).map_err(|_| UnusableProxy { variable })?;
    match proxy.protocol() {
        ProxyProtocol::Http => Ok(Some(proxy)),
        ProxyProtocol::Https if is_secure(address) => Ok(Some(proxy)),
        _ => Err(UnusableProxy { variable }),
    }
}

fn first_set(variables: &[&'static str]) -> Option<(&'static str, String)> {
    variables.iter().find_map(|&variable| {
        let value = env::var(variable).ok().filter(|value| !value.is_empty())?;
        Some((variable, value))
    })
}

/// Whether an entry of `NO_PROXY` names the host, or a domain above it.
fn covers(entry: &str, host: &str) -> bool {
    let entry = entry.trim();
    let domain = entry.trim_start_matches(['*', '.']).trim_matches(['[', ']']).to_lowercase();
    let host = host.trim_matches(['[', ']']).to_lowercase();
    entry == "*" || !domain.is_empty() && (host == domain || host.ends_with(&format!(".{domain}")))
}

/// An agent that hands plain requests to the proxy, each with its whole address.
///
/// By itself, the library would ask for a tunnel, which most proxies allow only for port 443.
/// `config` must keep no idle connection, since only a connection's first request is rewritten.
pub fn forwarding_agent(config: Config, proxy: &Proxy) -> Agent {
    let connector = ().chain(TcpConnector::default()).chain(ForwardingConnector);
    Agent::with_parts(config, connector, ProxyResolver(proxy.uri().clone()))
}

/// Gives the proxy's addresses for every host.
#[derive(Debug)]
struct ProxyResolver(Uri);

impl Resolver for ProxyResolver {
    fn resolve(
        &self,
        _: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        DefaultResolver::default().resolve(&self.0, config, timeout)
    }
}

#[derive(Debug)]
struct ForwardingConnector;

impl<T: Transport> Connector<T> for ForwardingConnector {
    type Out = ForwardingConnection<T>;

    fn connect(
        &self,
        details: &ConnectionDetails<'_>,
        chained: Option<T>,
    ) -> Result<Option<Self::Out>, ureq::Error> {
        let host = details.uri.host().unwrap_or_default();
        let origin = match details.uri.port() {
            Some(port) => format!("http://{host}:{port}"),
            None => format!("http://{host}"),
        };
        Ok(chained.map(|inner| ForwardingConnection { inner, origin: Some(origin) }))
    }
}

#[derive(Debug)]
struct ForwardingConnection<T> {
    inner: T,
    /// What goes before the path in the request line, until that has been sent.
    origin: Option<String>,
}

impl<T: Transport> Transport for ForwardingConnection<T> {
    fn buffers(&mut self) -> &mut dyn Buffers {
        self.inner.buffers()
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        let Some(origin) = self.origin.take() else {
            return self.inner.transmit_output(amount, timeout);
        };
        let output = self.inner.buffers().output();
        let capacity = output.len();
        let mut head = output[..amount].to_vec();
        let path_start = head.iter().position(|&byte| byte == b' ').map_or(0, |blank| blank + 1);
        head.splice(path_start..path_start, origin.bytes());
        for piece in head.chunks(capacity) {
            self.inner.buffers().output()[..piece.len()].copy_from_slice(piece);
            self.inner.transmit_output(piece.len(), timeout)?;
        }
        Ok(())
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.inner.await_input(timeout)
    }

    fn is_open(&mut self) -> bool {
        self.inner.is_open()
    }
}
