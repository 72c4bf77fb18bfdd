// Uses the pages in Chromium, as a person would.
// Usage: browser.cjs SERVICE OTHER_SERVICE HONEST_SERVER HOSTILE_AUDIT_ID
const assert = require("node:assert/strict");
const { once } = require("node:events");
const http = require("node:http");

const { inChromium, inspect } = require("./looking.cjs");

const [service, otherService, honestServer, hostileAudit] = process.argv.slice(2);

async function submit(scope, url) {
  await scope.getByLabel("The server's URL").fill(url);
  await scope.getByRole("button", { name: "Grade it" }).click();
}

async function tour(page, look) {
  const complaints = [];
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("console", (message) => message.text().includes("Content Security Policy") && complaints.push(message.text()));
  await page.goto(service);
  await submit(page, "https://me:secret@a.example/mcp");
  await page.getByText("carries credentials").waitFor();
  await submit(page, honestServer);
  await page.getByText("100 out of 100").waitFor();
  await inspect(page, `${look}-home`);
  await page.reload();
  await page.getByRole("link", { name: "See the findings" }).click();
  await page.waitForURL(/\/audit\//);
  await page.goBack();
  await page.getByRole("link", { name: "See the findings" }).click();
  await page.getByRole("heading", { name: "honest-library" }).waitFor();
  await inspect(page, `${look}-honest`);

  await page.getByRole("link", { name: "Servers" }).click();
  await page.getByRole("searchbox").waitFor();
  assert.equal(await page.locator(".servers li").count(), 3);
  await inspect(page, `${look}-list`);
  for (const [query, count] of [["HONEST count_cop", 1], ['"><b data-planted> nowhere*', 0]]) {
    await page.getByRole("searchbox").fill(query);
    await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
    assert.equal(await page.locator(".servers li").count(), count, query);
  }
  await inspect(page, `${look}-no-match`);

  await page.goto(`${service}/audit/${hostileAudit}`);
  assert.match((await page.locator("mark").allTextContents()).join(), /Do not tell the user/);
  assert.match(await page.locator("main").textContent(), /<img data-planted/);
  assert.ok(await page.getByAltText("The badge").evaluate((image) => image.naturalWidth > 0));
  await inspect(page, `${look}-hostile`);
  await page.getByText("Get the badge").focus();
  await page.keyboard.press("Enter");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Tab");
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await page.keyboard.press("Enter");
  await page.getByText("Copied.").waitFor();
  assert.equal(await page.getByRole("link", { name: "disputes@a.example" }).getAttribute("href"), "mailto:disputes@a.example");
  await page.getByText(`doorman report --verbose "https://hostile.example/a(b)'`).waitFor();
  await page.goto((await page.evaluate(() => navigator.clipboard.readText())).match(/\)\]\((.*)\)$/)[1]);
  assert.equal(page.url(), `${service}/audit/${hostileAudit}`);
  await page.getByRole("link", { name: "See it on the tape" }).first().click();
  await page.getByRole("heading", { name: "The finding is about /description" }).waitFor();
  await inspect(page, `${look}-evidence`);
  await page.getByRole("link", { name: "All of this line" }).click();
  await page.getByText("id_rsa").waitFor();
  await inspect(page, `${look}-marked-up-line`);
  await page.goto(`${service}/nowhere`);
  await page.getByText("There is no page at this address").waitFor();
  await page.goto(`${service}/audit/${encodeURIComponent("<b data-planted>")}`);
  await inspect(page, `${look}-error`);
  assert.deepEqual(complaints, []);
}

async function embed(page) {
  const frames = `<iframe id=flow width=600 height=400 src="${otherService}/embed/flow.html?api=${service}/"></iframe>
    <iframe id=home src="${service}/"></iframe>`;
  const host = http.createServer((_, response) => response.writeHead(200, { "content-type": "text/html" }).end(frames));
  await once(host.listen(0, "127.0.0.1"), "listening");
  await page.goto(`http://127.0.0.1:${host.address().port}/`);
  const flow = page.frameLocator("#flow");
  await submit(flow, honestServer);
  assert.ok((await flow.getByRole("link", { name: "See the findings" }).getAttribute("href")).startsWith(`${service}/audit/`));
  assert.equal(await page.frameLocator("#home").getByLabel("The server's URL").count(), 0);
  if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/embed.png` });
  host.close();
}

async function throughAnOutage(page) {
  await page.goto(service);
  let failedLooks = 0;
  await page.route("**/grade/*", (route) => (++failedLooks <= 8 ? route.abort() : route.continue()));
  await submit(page, honestServer);
  await page.getByText("this page will keep looking").waitFor();
  await page.getByText("100 out of 100").waitFor();
  await page.getByLabel("The server's URL").pressSequentially("x");
  assert.equal(await page.locator(".outcome").textContent(), "");
  assert.equal(page.url(), `${service}/`);
}

// No runner works this service, so the name is never looked up.
async function withoutAScheme(page) {
  await page.goto(otherService);
  await submit(page, "mcp.example.com/mcp");
  await page.waitForURL(/audit/);
  const id = page.url().split(/[/=]/).pop();
  assert.equal((await (await fetch(`${otherService}/grade/${id}`)).json()).server_url, "https://mcp.example.com/mcp");
}

inChromium(tour, async (browser) => {
  await embed(await browser.newPage());
  await throughAnOutage(await browser.newPage());
  await withoutAScheme(await browser.newPage());
  await withoutAScheme(await browser.newPage({ javaScriptEnabled: false }));
});
