// Chromium for mod.rs. Each line of input is a command and its arguments, in JSON, and gets one line in answer.

const readline = require("node:readline");
const axe = require("axe-core");
const puppeteer = require("puppeteer-core");

/** @typedef {import("puppeteer-core").Page} Page */

const WIDE = { width: 1280, height: 800 };
const NARROW = { width: 390, height: 800 };

/** The last is how a page is left. */
const LOOKS = /** @type {const} */ ([["dark", NARROW], ["light", NARROW], ["dark", WIDE], ["light", WIDE]]);

/** What axe-core finds, in light and dark, wide and narrow. @param {Page} page @param {string} name */
async function audit(page, name) {
  const [findings, folder] = [/** @type {string[]} */ ([]), process.env.NIGARI_SCREENSHOTS];
  await page.evaluate(axe.source);
  for (const [scheme, size] of LOOKS) {
    await page.emulateMediaFeatures([{ name: "prefers-color-scheme", value: scheme }]);
    await page.setViewport(size);
    const { violations } = /** @type {import("axe-core").AxeResults} */ (
      await page.evaluate("axe.run({ preload: false, resultTypes: ['violations'] })")
    );
    for (const { id, impact, nodes } of violations) {
      if (impact === "serious" || impact === "critical") findings.push(`${scheme}: ${id}: ${nodes[0]?.html}`);
    }
    if (await page.evaluate(() => document.documentElement.scrollWidth > innerWidth)) {
      findings.push(`it scrolls sideways at ${size.width} px`);
    }
    if (folder) await page.screenshot({ path: `${folder}/${name}-${scheme}-${size.width}.png`, fullPage: true });
  }
  return findings;
}

/** Presses Tab until the control with these words has the focus, then Enter. @param {Page} page @param {string} words */
async function choose(page, words) {
  for (let presses = 0; presses < 200; presses++) {
    await page.keyboard.press("Tab");
    const focused = await page.evaluate(() => document.activeElement?.closest("a, button")?.textContent);
    if (focused?.includes(words)) return Promise.all([page.waitForNavigation(), page.keyboard.press("Enter")]);
  }
  throw new Error(`the keyboard does not reach "${words}"`);
}

/** @type {Record<string, (page: Page, first: string, second: string) => Promise<unknown>>} */
const commands = {
  open: async (page, address) => void (await page.goto(address)),
  click: async (page, selector) => void (await Promise.all([page.waitForNavigation(), page.locator(selector).click()])),
  choose: async (page, words) => void (await choose(page, words)),
  fill: (page, selector, text) => page.locator(selector).fill(text),
  evaluate: (page, expression) => page.evaluate(expression),
  audit,
};

async function main() {
  const browser = await puppeteer.launch({
    executablePath: "/usr/bin/chromium",
    pipe: true,
    timeout: 120_000,
    // Chromium's own sandbox refuses root, which entering ours takes.
    args: ["--no-sandbox", "--no-proxy-server", "--disable-gpu", `--host-resolver-rules=${process.argv[2]}`],
  });
  try {
    const page = await browser.newPage();
    page.setDefaultTimeout(90_000);
    await page.setViewport(WIDE);
    for await (const line of readline.createInterface({ input: process.stdin })) {
      const [name, first, second] = JSON.parse(line);
      const answer = await commands[name](page, first, second).then(
        (value) => ({ value }),
        (error) => ({ error: `${error} at ${page.url()}` }),
      );
      console.log(JSON.stringify(answer));
    }
  } finally {
    await browser.close();
  }
}

void main();
