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
 * @property {string | null} hard_fail
 * @property {string | null} failure
 * @property {string | null} withdrawn
 * @property {string[]} worst_failure_modes
 */

const LONGEST_WAIT_MS = 5000;
const MOST_FAILED_LOOKS = 5;

const flow = /** @type {HTMLElement} */ (document.querySelector("[data-flow]"));
const steps = /** @type {HTMLElement} */ (flow.querySelector(".steps"));
const outcome = /** @type {HTMLElement} */ (flow.querySelector(".outcome"));
const form = flow.querySelector("form");
const api = flow.dataset.api ?? "";
let running = new AbortController();

form?.addEventListener("submit", (event) => {
  event.preventDefault();
  start(async (signal) => {
    const price = await call("/price", { signal }).catch(() => ({ payment_required: true }));
    const body = JSON.stringify({ url: new FormData(form).get("url"), static_only: price.payment_required });
    const queued = await call("/grade", { method: "POST", body, signal });
    show(await follow(queued.audits[0].audit_id, signal));
  });
});

const followed = flow.dataset.follow;
if (followed) start((signal) => follow(followed, signal).then(() => location.reload()));

/** @param {(signal: AbortSignal) => Promise<void>} job */
function start(job) {
  running.abort();
  const { signal } = (running = new AbortController());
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
  if (response?.ok && body) return body;
  const wait = response?.headers.get("retry-after");
  throw new Error((body?.error?.message ?? "the service could not be reached") + (wait ? `; try again in ${wait} s` : ""));
}

/**
 * @param {string} id
 * @param {AbortSignal} signal
 * @returns {Promise<Audit>}
 */
async function follow(id, signal) {
  for (let wait = 300, failures = 0; ; wait = Math.min(wait * 1.2, LONGEST_WAIT_MS)) {
    try {
      /** @type {Audit} */
      const audit = await call(`/grade/${encodeURIComponent(id)}`, { signal });
      failures = 0;
      reach(audit.status);
      if (audit.status === "done" || audit.status === "failed") return audit;
    } catch (error) {
      if (signal.aborted || ++failures === MOST_FAILED_LOOKS) throw error;
    }
    await new Promise((resolve) => setTimeout(resolve, wait));
  }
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
  const link = element("a", "", "See the findings and the evidence");
  link.setAttribute("href", `${api}/audit/${encodeURIComponent(audit.audit_id)}`);
  if (window.top !== window) link.setAttribute("target", "_blank");
  if (!audit.graded) {
    complain(audit.withdrawn ? `the operator withdrew this grade: ${audit.withdrawn}` : `the audit failed: ${audit.failure}`);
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
  outcome.replaceChildren(element("p", "notice bad", `No grade: ${message}`));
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
