// The built Worker, with more modes that a header chooses, so that both sides share one runtime and one database.
// @ts-expect-error: it is generated, and is not type-checked.
import Scorecard from "../../build/index.js";

/** @typedef {{ results: Record<string, unknown>[], meta: { rows_read: number, rows_written: number } }} Result */

/** @type {string} The query that the Worker ran last while it was being counted. */
let lastQuery;
/** @type {ReturnType<typeof startCounting> | undefined} Set once every query is being counted. */
let lasting;

/** @type {new () => { env: { DB: any }, fetch(request: Request): Promise<Response> }} */
const Entrypoint = Scorecard;

export default class extends Entrypoint {
  /**
   * @param {Request} request
   * @returns {Promise<Response>}
   */
  async fetch(request) {
    const values = request.headers.get("x-minimal");
    if (values) return Response.json((await this.env.DB.prepare(lastQuery).bind(...JSON.parse(values)).all()).results);
    if (request.headers.has("x-rows-used")) return Response.json((lasting ??= startCounting(this.env.DB)).take());
    if (!request.headers.has("x-count")) return super.fetch(request);
    const counter = startCounting(this.env.DB);
    const response = await super.fetch(request);
    counter.stop();
    return new Response(response.body, { status: response.status, headers: { "x-rows-read": String(counter.take()[0]) } });
  }
}

/**
 * Adds up D1's own `rows_read` and `rows_written` over every query.
 * @param {any} binding
 */
function startCounting(binding) {
  const [database, statement] = [binding, binding.prepare("SELECT 1")].map(Object.getPrototypeOf);
  const [{ prepare, batch }, { all, first, raw }] = [database, statement];
  let rows = [0, 0];
  const count = (/** @type {Result} */ result) => {
    rows = [rows[0] + result.meta.rows_read, rows[1] + result.meta.rows_written];
    return result;
  };
  Object.assign(database, {
    prepare(/** @type {string} */ sql) { return prepare.call(this, (lastQuery = sql)); },
    async batch(/** @type {object[]} */ statements) { return (await batch.call(this, statements)).map(count); },
  });
  Object.assign(statement, {
    async all() { return count(await all.call(this)); },
    async raw() { return (await this.all()).results.map(Object.values); },
    async first(/** @type {string | undefined} */ column) {
      const row = (await this.all()).results[0];
      return (column ? row?.[column] : row) ?? null;
    },
  });
  return {
    take() {
      const taken = rows;
      rows = [0, 0];
      return taken;
    },
    stop() {
      Object.assign(database, { prepare, batch });
      Object.assign(statement, { all, first, raw });
    },
  };
}
