//! Serves `input.listen`: it stores each request as an input, and only then answers.
//!
//! `intake` stores a body, `post` takes plain requests, and `as2` takes AS2 messages and MDNs. The job's
//! own thread finds what they have stored in the journal.

#[cfg_attr(not(feature = "as2"), path = "no_as2.rs")]
mod as2;
mod intake;
mod post;

use std::io;
use std::sync::Arc;

use recordmill_settings::Settings;
use recordmill_transports::inbound::{Access, Handler, Request, Response, Server, ServerPlan};

use crate::context::JobContext;
use crate::error::{JobError, JobProfileError, JobResult};
use crate::event::EventName;
use as2::{As2Partners, MdnWorkers};
use intake::Intake;

pub struct Listener {
    plan: ServerPlan,
    access: Access,
    partners: Arc<As2Partners>,
    running: Option<(Server, MdnWorkers)>,
}

impl Listener {
    /// Checks the settings, and reads their keys. There is none for a job that does not listen.
    pub fn plan(settings: &Settings) -> JobResult<Option<Self>> {
        let Some(listen) = &settings.input.listen else { return Ok(None) };
        let wrong = |cause: &dyn ToString| JobProfileError::Connection(cause.to_string());
        let access = Access::load(&settings.all_connections(), &settings.folder)
            .map_err(|cause| wrong(&cause))?;
        let plan = ServerPlan::new(&listen.text, &settings.input.http, &access, &settings.folder);
        let plan = plan.map_err(|cause| wrong(&cause))?;
        let partners = As2Partners::load(settings)?;

        // AS2 that is signed and encrypted needs no more. Nothing else may be open to all, or travel in the clear.
        let is_open_to_all = access.is_empty() && partners.is_empty()
            || partners.unsigned().any(|connection| !access.guards(connection));
        let needs_tls = !access.is_empty() || partners.has_unencrypted();
        if !plan.is_loopback() && (is_open_to_all || needs_tls && !plan.has_tls()) {
            return Err(JobProfileError::UnguardedListener.into());
        }
        Ok(Some(Self { plan, access, partners: partners.into(), running: None }))
    }

    /// Says whether the address is free, without serving.
    pub fn try_address(&self) -> io::Result<()> {
        self.plan.bind().map(drop)
    }

    pub fn start(&mut self, context: &JobContext) -> JobResult<()> {
        let workers = MdnWorkers::start(&self.partners, context)?;
        let requests = Requests {
            intake: Intake::new(context)?,
            access: self.access.clone(),
            partners: self.partners.clone(),
        };
        let server = self.plan.clone().start(requests).map_err(JobError::Listen)?;
        context.log(EventName::Listening, None, format!("inputs can be posted to {}", server.url));
        self.running = Some((server, workers));
        Ok(())
    }
}

struct Requests {
    intake: Intake,
    access: Access,
    partners: Arc<As2Partners>,
}

impl Requests {
    fn respond(&self, request: &mut Request<'_>) -> JobResult<Response> {
        if !matches!(request.method, "POST" | "PUT") {
            return Ok(Response::text(405, "send each input as the body of a POST"));
        }
        if request.header("as2-from").is_some() {
            return self.partners.receive(request, &self.access, &self.intake);
        }
        // A partner that has agreed on AS2 must not go round it.
        let connection = self
            .access
            .connections_of(&request.credentials)
            .find(|connection| !self.partners.has(connection))
            .map(String::from);
        let is_open = self.access.is_empty() && self.partners.is_empty();
        match connection {
            Some(connection) => post::receive(request, &connection, &self.intake),
            // Any web page can make a browser post to this machine.
            None if is_open && request.header("origin").is_some() => {
                Ok(Response::text(403, "a request from a web page needs a token"))
            }
            None if is_open => {
                post::receive(request, recordmill_settings::HTTP_CONNECTION, &self.intake)
            }
            None => {
                Ok(Response::text(401, "the token or the client certificate is missing or wrong"))
            }
        }
    }
}

impl Handler for Requests {
    fn handle(&self, mut request: Request<'_>) -> Response {
        let mut cause = None;
        let response = self.respond(&mut request).unwrap_or_else(|error| {
            if let JobError::Io(error) = &error
                && let Some(response) = Response::for_unread_body(error)
            {
                return response;
            }
            cause = Some(error.to_string());
            Response::text(503, "the request cannot be stored now")
        });
        if response.status >= 400 && response.status != 405 {
            let cause =
                cause.unwrap_or_else(|| String::from_utf8_lossy(&response.body).trim_end().into());
            self.intake.log_refusal(&format!("{} gets {}: {cause}", request.peer, response.status));
        }
        response
    }
}
