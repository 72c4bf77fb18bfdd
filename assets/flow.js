// Queues an audit and follows it. Whatever a service sends is only ever set as text.

/**
 * @typedef {object} Audit
 * @property {string} audit_id
 * @property {string} server_url
 * @property {"queued" | "running" | "done" | "failed"} status
 * @property {boolean} graded
 * @property {string} grade
 * @property {number} score
 * @property {string} basis
 * @property {{version: string}} [package]
 * @property {string} [note]
 * @property {string | null} hard_fail
 * @property {string | null} failure
 * @property {string | null} withdrawn
 * @property {string[]} worst_failure_modes
 */

const LONGEST_WAIT_MS = 5000;

const flow = /** @type {HTMLElement} */ (document.querySelector("[data-flow]"));
const steps = /** @type {HTMLElement} */ (flow.querySelector(".steps"));
const outcome = /** @type {HTMLElement} */ (flow.querySelector(".outcome"));
const field = flow.querySelector("input");
const api = flow.dataset.api ?? "";
let running = new AbortController();

/** The service's own no, which asking again would not change. */
class Refusal extends Error {}

field?.form?.addEventListener("submit", (event) => {
  event.preventDefault();
  start(async (signal) => {
    const price = await call("/price", { signal }).catch(() => ({ payment_required: true }));
    const body = JSON.stringify({ url: withScheme(field.value.trim()), static_only: price.payment_required });
    const queued = await call("/grade", { method: "POST", body, signal }).catch((error) => {
      throw new Error(`Nothing was queued: ${error.message}`);
    });
    // The address remembers the audit through a reload, and through Back.
    history.replaceState(null, "", `#audit=${encodeURIComponent(queued.audits[0].audit_id)}`);
    show(await follow(queued.audits[0].audit_id, signal));
  });
});

// A grade must never stand under the name of another server.
field?.addEventListener("input", () => {
  history.replaceState(null, "", location.pathname + location.search);
  start(async () => {});
});

const followed = flow.dataset.follow;
const remembered = new URLSearchParams(location.hash.slice(1)).get("audit");
if (followed) {
  start((signal) => follow(followed, signal).then(() => location.reload()));
} else if (remembered) {
  start((signal) => follow(remembered, signal).then(show));
}

/** @param {string} typed */
function withScheme(typed) {
  return /:\/\/|^(npm|pip|pypi|pkg):/i.test(typed) ? typed : `https://${typed}`;
}

/** @param {(signal: AbortSignal) => Promise<void>} job */
function start(job) {
  running.abort();
  const { signal } = (running = new AbortController());
  steps.hidden = true;
  outcome.replaceChildren();
  job(signal).catch((error) => {
    if (!signal.aborted) complain(error.message);
  });
}

/**
 * @param {string} path
 * @param {RequestInit} options
 */
async function call(path, options) {
  const response = await fetch(api + path, options).catch(() => null);
  const body = await response?.json().catch(() => null);
  options.signal?.throwIfAborted();
  if (response?.ok && body) return body;
  const wait = response?.headers.get("retry-after");
  const message = (body?.error?.message ?? "the service could not be reached") + (wait ? `; try again in ${wait} s` : "");
  throw body?.error && response && response.status < 429 ? new Refusal(message) : new Error(message);
}

/**
 * @param {string} id
 * @param {AbortSignal} signal
 * @returns {Promise<Audit>}
 */
async function follow(id, signal) {
  for (let wait = 300; ; wait = Math.min(wait * 1.2, LONGEST_WAIT_MS)) {
    try {
      /** @type {Audit} */
      const audit = await call(`/grade/${encodeURIComponent(id)}`, { signal });
      if (field) field.value = audit.server_url;
      reach(audit.status);
      mention(audit.note ?? "");
      if (audit.status === "done" || audit.status === "failed") return audit;
    } catch (error) {
      if (signal.aborted || error instanceof Refusal) throw error;
      mention("The service cannot be reached just now. The audit goes on, and this page will keep looking.");
    }
    await new Promise((resolve) => setTimeout(resolve, wait));
  }
}

/** @param {string} news */
function mention(news) {
  // A screen reader would say it again at every look.
  if (outcome.textContent !== news) outcome.replaceChildren(...(news ? [element("p", "notice", news)] : []));
}

/** @param {string} status */
function reach(status) {
  const items = [...steps.querySelectorAll("li")];
  const current = items.findIndex((item) => item.dataset.step === status);
  steps.hidden = current < 0;
  items.forEach((item, index) => {
    item.classList.toggle("reached", index <= current);
    item.ariaCurrent = index === current ? "step" : null;
  });
}

/** @param {Audit} audit */
function show(audit) {
  const link = element("a", "", audit.graded ? "See the findings and the evidence" : "See what to do next");
  link.setAttribute("href", `${api}/audit/${encodeURIComponent(audit.audit_id)}`);
  if (window.top !== window) link.setAttribute("target", "_blank");
  if (!audit.graded) {
    complain(audit.withdrawn ? `The operator withdrew this grade: ${audit.withdrawn}` : `The audit failed, so it gives no grade: ${audit.failure}`);
    outcome.append(element("p", "", link));
    return;
  }
  const reasons = audit.hard_fail ? [`Hard fail: ${audit.hard_fail}`] : audit.worst_failure_modes;
  const details = element(
    "div",
    "",
    element("p", "", element("b", "", `${audit.score} out of 100`), ` · ${audit.package ? `version ${audit.package.version}, ` : ""}${audit.basis}`),
    ...reasons.map((reason) => element("p", "quiet", reason)),
    element("p", "", link),
  );
  const band = element("span", `band ${/^[ABCF]$/.test(audit.grade) ? audit.grade : ""}`, audit.grade);
  outcome.replaceChildren(element("div", "verdict", band, details));
}

/** @param {string} message */
function complain(message) {
  steps.hidden = true;
  outcome.replaceChildren(element("p", "notice bad", message));
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}
