//! A request to audit servers, whether it came over HTTP, MCP or a page's form.

mod plan;

use doorman_api::{
    AuditRef, Depth, ErrorCode, Queued,
    x402::{PaymentRequired, Resource, Settlement},
};
use doorman_safety::ServerId;

pub use self::plan::AWAITS_PAYMENT;
use self::plan::{Situation, Sponsor, plan};
use crate::{
    context::Context,
    error::{ApiError, Result},
    limits::Rate,
    payment::{self, Charge, Charged, Offer, Payment, Terms},
    store::{Asking, AuditState, Enqueued, Entry, Requester, random_id},
};

const QUEUE_WAIT_SECONDS: u32 = 60;
/// A request is planned again when another overtakes it, which then leaves less to be overtaken in.
const MOST_PLANS: usize = 3;
const UNSETTLED: &str = "The payment's outcome is not known yet. Do not pay again: the audit starts once it is.";
const OF_A_PACKAGE: &str = "A package's audit is static and free. It waits for a runner that takes packages.";

pub struct Order<'a> {
    pub servers: Vec<Wanted>,
    pub owner: &'a str,
    /// What the payment is for, in the challenge.
    pub resource: String,
    pub offer: Option<Offer>,
}

pub struct Wanted {
    id: ServerId,
    url: String,
    static_only: bool,
}

impl Wanted {
    /// A package runs with no network and made-up keys, so a model could learn nothing from calling it.
    pub fn new(id: ServerId, static_only: bool) -> Self {
        Self { url: id.to_string(), static_only: static_only || id.package().is_some(), id }
    }
}

pub enum Placed {
    Queued(Queued, Option<Settlement>),
    /// The settlement is there if one was tried and refused.
    Unpaid(PaymentRequired, Option<Settlement>),
}

impl Order<'_> {
    pub async fn place(&self, context: &Context) -> Result<Placed> {
        context.limit(Rate::Orders).await?;
        let sponsor = self.sponsor(context)?;
        let asking = Asking { owner: self.owner, asker: context.asker() };
        let terms = || Terms::read(&context.config);
        // With nothing to pay for, a payment is left alone, and so never spent.
        let offer = self.offer.as_ref().filter(|_| sponsor == Sponsor::Payer);
        let payment = offer.map(|offer| Payment::read(offer, terms()?)).transpose()?;
        for _ in 0..MOST_PLANS {
            // The survey comes first: a payment is recorded with its audits, so if it saw them, this sees the payment.
            let (entries, note) = self.plan(context, sponsor).await?;
            if let Some(payment) = &payment
                && let Some(earlier) = payment.replay(context).await?
            {
                return self.answer_payer(context, earlier, &entries, note);
            }
            let charged = charged(&entries);
            if sponsor == Sponsor::Gateway && charged > 1 {
                return Err(ApiError::invalid("the gateway's key buys one full audit a request; send one server"));
            }
            if !entries.iter().flat_map(|entry| &entry.audit).any(|audit| audit.requester.is_bought()) {
                context.require_storage(Requester::Anonymous).await?;
            }
            let enqueued = match &payment {
                _ if sponsor != Sponsor::Payer || charged == 0 => {
                    context.store.enqueue(&entries, &asking, None, context.config.queue_caps()?, context.now).await?
                }
                None => return self.ask_for_payment(context, &entries, "payment is required".into(), None),
                Some(payment) => match payment.charge(context, &entries, charged, &asking).await? {
                    Charge::Tried(outcome) => return self.answer_payer(context, outcome, &entries, note),
                    Charge::NotRecorded(not_recorded) => not_recorded,
                },
            };
            match enqueued {
                Enqueued::Done(audits) => return Ok(Placed::Queued(self.queued(context, &audits, note), None)),
                Enqueued::QueueIsFull => {
                    return Err(
                        ApiError::new(ErrorCode::QueueFull, "the queue is full").retry_after(QUEUE_WAIT_SECONDS)
                    );
                }
                Enqueued::Overtaken => {}
            }
        }
        Err(ApiError::new(ErrorCode::RateLimited, "other requests for these servers keep coming first").retry_after(1))
    }

    fn sponsor(&self, context: &Context) -> Result<Sponsor> {
        let Context { config, caller, .. } = context;
        let has_sent_key = caller.bearer.is_some() || caller.api_key.is_some();
        let sponsor = if self.servers.iter().all(|server| server.static_only) {
            Sponsor::Nobody
        } else if context.is_gateway() {
            Sponsor::Gateway
        } else if has_sent_key && config.text("GRADE_TOKEN").is_some() {
            // Its gateway would otherwise bill for full audits, and get static ones.
            return Err(ApiError::new(ErrorCode::Unauthorized, "that key is not the service's GRADE_TOKEN"));
        } else if payment::is_on(config)? {
            Sponsor::Payer
        } else if config.audit_depth()? == Depth::Full {
            Sponsor::Operator
        } else {
            Sponsor::Nobody
        };
        if sponsor != Sponsor::Nobody {
            config.require_probe_model()?;
        }
        Ok(sponsor)
    }

    /// One entry for each distinct server.
    async fn plan(&self, context: &Context, sponsor: Sponsor) -> Result<(Vec<Entry<'_>>, Option<&'static str>)> {
        let is_first =
            |(index, server): &(usize, &Wanted)| self.servers[..*index].iter().all(|other| other.url != server.url);
        let distinct: Vec<_> = self.servers.iter().enumerate().filter(is_first).map(|(_, server)| server).collect();
        let surveys = context.store.survey(&distinct.iter().map(|server| &server.id).collect::<Vec<_>>()).await?;
        let model = context.config.probe_model();
        let (mut entries, mut first_note) = (Vec::new(), None);
        for (server, survey) in distinct.into_iter().zip(surveys) {
            let sponsor = if server.static_only { Sponsor::Nobody } else { sponsor };
            let url = server.url.as_str();
            let (entry, note) =
                plan(Situation { url, survey, sponsor, model: model.as_deref(), now: context.now }, random_id()?);
            entries.push(Entry { url, answer: entry.answer, audit: entry.audit });
            first_note = first_note.or(note).or(server.id.package().map(|_| OF_A_PACKAGE));
        }
        Ok((entries, first_note))
    }

    fn answer_payer(
        &self,
        context: &Context,
        outcome: Charged,
        entries: &[Entry<'_>],
        note: Option<&str>,
    ) -> Result<Placed> {
        Ok(match outcome {
            Charged::Paid(audits, receipt) => Placed::Queued(self.queued(context, &audits, note), Some(receipt)),
            Charged::Unknown(audits) => Placed::Queued(self.queued(context, &audits, Some(UNSETTLED)), None),
            Charged::Refused(reason, receipt) => self.ask_for_payment(context, entries, reason, receipt)?,
        })
    }

    fn ask_for_payment(
        &self,
        context: &Context,
        entries: &[Entry<'_>],
        why: String,
        receipt: Option<Settlement>,
    ) -> Result<Placed> {
        let count = charged(entries).max(1);
        let resource = Resource {
            url: self.resource.clone(),
            description: format!("{count} full audit{} of an MCP server", if count == 1 { "" } else { "s" }),
            mime_type: "application/json".into(),
        };
        Ok(Placed::Unpaid(Terms::read(&context.config)?.challenge(count, resource, why), receipt))
    }

    fn queued(&self, context: &Context, audits: &[AuditState], note: Option<&str>) -> Queued {
        let of = |server: &Wanted| audits.iter().find(|audit| audit.server_url == server.url.as_str());
        let to_ref = |audit: &AuditState| AuditRef {
            audit_id: audit.id.clone(),
            server_url: audit.server_url.clone(),
            status: audit.status,
            depth: audit.depth,
            links: context.links(&audit.id, &audit.server_url),
        };
        Queued { audits: self.servers.iter().filter_map(of).map(to_ref).collect(), note: note.map(Into::into) }
    }
}

fn charged(entries: &[Entry<'_>]) -> u64 {
    entries.iter().flat_map(|entry| &entry.audit).filter(|audit| audit.is_charged).count() as u64
}
