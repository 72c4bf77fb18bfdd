// What every page is checked for, on a phone and on a desktop. SCREENSHOTS names a folder for pictures.
const assert = require("node:assert/strict");

const axe = require("axe-core");
const { chromium } = require("playwright-core");

async function inspect(page, name) {
  assert.equal(await page.evaluate(() => window.planted), undefined);
  assert.equal(await page.locator("[data-planted]").count(), 0, `${name} holds a server's markup`);
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} scrolls sideways`);
  assert.ok(!(await page.locator("body").textContent()).includes("\u202e"), `${name} holds a direction override`);
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => window.axe.run({ preload: false }));
  assert.deepEqual(violations.map(({ id, nodes }) => `${name}: ${id} at ${nodes[0].html}`), []);
  if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png`, fullPage: true });
}

async function inChromium(tour, more = async () => {}) {
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-quic", "--disable-sync"] });
  await tour(await browser.newPage({ viewport: { width: 360, height: 740 }, colorScheme: "dark" }), "phone");
  await tour(await browser.newPage({ viewport: { width: 1100, height: 800 }, colorScheme: "light" }), "desktop");
  await more(browser);
  await browser.close();
}

module.exports = { inChromium, inspect };
