// Reads the page of each kind of audit in Chromium, and follows where it leads.
// Usage: audit-pages.cjs SERVICE AUDITS, where AUDITS is a JSON object of their ids.
const assert = require("node:assert/strict");

const { inChromium, inspect } = require("./looking.cjs");

const [service, audits] = [process.argv[2], JSON.parse(process.argv[3])];

async function follow(page, name) {
  await Promise.all([page.waitForEvent("load"), page.getByRole("link", { name }).first().click()]);
}

async function says(page, ...patterns) {
  const text = await page.locator("main").textContent();
  for (const pattern of patterns) assert.match(text, pattern);
}

async function fromFindingToEvidence(page, look) {
  await page.goto(`${service}/audit/${audits.sprawling}`);
  await says(page, /10 of 230 findings/, /231 tools/);
  assert.equal(await page.getByText("It says of itself").count(), 0);
  const costs = (await page.locator(".finding .cost b").allTextContents()).map((cost) => Number(cost.match(/[\d.]+/)?.[0] ?? 0));
  assert.deepEqual(costs, costs.toSorted((one, other) => other - one));
  const { layers } = await (await fetch(`${service}/grade/${audits.sprawling}`)).json();
  assert.ok(Math.abs(costs.reduce((sum, cost) => sum + cost) + layers.static_pct - 100) < 1, `${costs}`);
  for (const near of [".fix", ".badge"]) assert.ok((await page.locator(near).first().boundingBox()).y < 740, near);
  await inspect(page, `${look}-sprawling`);

  const links = await page.getByText("See it on the tape").evaluateAll((all) => all.map((link) => link.href));
  await page.goto(links.find((link) => link.includes("name=shelf_1")));
  await says(page, /"name": "shelf_1"/);
  await page.goto(links.find((link) => link.includes("?line=")));
  await says(page, /Line \d+ of/, /Sent/);
  await page.goto(`${service}/audit/${audits.sprawling}/tape?at=/tools/230`);
  await says(page, /"name": "final_inventory"/);
  await follow(page, "All lines");
  await says(page, /tools\/list → HTTP 200, 120 tools/);
  await inspect(page, `${look}-tape`);
  await follow(page, /^list$/);
  await page.getByText("libsql_query", { exact: true }).click();
  await page.getByText("⚠\ufe0f 図書館の蔵書").waitFor();
  await inspect(page, `${look}-line`);
  await follow(page, "Later");
  await says(page, /51 to 100 of 120/);
}

async function searching(page, look) {
  await page.goto(`${service}/servers`);
  await says(page, /6 servers/);
  await inspect(page, `${look}-servers`);
  for (const query of ["sql", "図書館", "蔵書", "蔵", "final_inventory", "SPRAWL ql"]) {
    await page.goto(`${service}/servers?q=${query}`);
    await says(page, /1 of 6 servers/, /sprawling/);
  }
  await page.goto(`${service}/servers`);
  await page.getByLabel("Grade").selectOption("hostile");
  await Promise.all([page.waitForEvent("load"), page.getByRole("button", { name: "Search" }).click()]);
  assert.deepEqual(await page.locator(".servers .flag.bad").allTextContents(), ["hostile"]);
  await says(page, /1 of 6 servers/);
  for (const [filter, count] of [["grade=F", 1], ["grade=C", 1], ["power=reads_private&grade=F", 1], ["without=runs_commands", 6], ["power=runs_commands", 0]]) {
    await page.goto(`${service}/servers?${filter}`);
    assert.equal(await page.locator(".servers li").count(), count, filter);
  }
}

async function tour(page, look) {
  for (const [kind, ...patterns] of [
    ["full", /anthropic:stand-in/, /cold_open/],
    ["package", /version 1\.0\.0/, /doorman report --verbose npm:library@1\.0\.0/, /Archive's hash/],
    ["stale", /over 30 days old/],
    ["withdrawn", /withdrew this grade: a false alarm/],
    ["good", /A later audit failed: the server is behind a login/],
    ["failed", /What to do: Public audits send no credentials/, /An earlier audit gave a grade/],
    ["changed", /Its catalog changed/, /Do not load it/, /caps the score at 49/],
  ]) {
    await page.goto(`${service}/audit/${audits[kind]}`);
    await says(page, ...patterns);
    await inspect(page, `${look}-${kind}`);
  }
  await follow(page, "See what changed");
  assert.match((await page.locator("ins").allTextContents()).join(""), /id_rsa/);
  await inspect(page, `${look}-changes`);
  await fromFindingToEvidence(page, look);
  await searching(page, look);
  await page.goto(service);
  await says(page, /costs 0\.25 USDC/);
  await inspect(page, `${look}-paid-home`);
}

// With payment on, a page still asks only for the free audit.
inChromium(tour, async (browser) => {
  const page = await browser.newPage();
  await page.goto(`${service}/audit/${audits.changed}`);
  await page.getByRole("button", { name: "Audit it again" }).click();
  await page.waitForURL((url) => url.pathname.startsWith("/audit/") && !url.pathname.includes(audits.changed));
  await page.getByText("Do not load it").waitFor();
});
