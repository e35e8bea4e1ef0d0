// Drives a headless browser that reaches for nothing else. Each line of the input is a call, and gets a line back.

import { createRequire } from "node:module";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

const [modules, name, executablePath] = process.argv.slice(2);
const puppeteer = createRequire(`${modules}/`)("puppeteer-core");

const asRoot = process.getuid?.() === 0 ? ["--no-sandbox"] : [];
const quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
const OFFLINE = {
  chrome: { args: [...quiet, "--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server", ...asRoot] },
  firefox: { extraPrefsFirefox: { "network.dns.disabled": true, "network.proxy.type": 0 } },
};
const browser = await puppeteer.launch({ browser: name, executablePath, ...OFFLINE[name] });

let page = await browser.newPage();
/** Errors, and requests for anything but the page itself. */
const faults = [];

/** Gives the milliseconds until the page's controls work. */
async function open(file, { hash = "", isPhone = false, isDark = false, hasScripts = true }) {
  await page.close();
  page = await browser.newPage();
  const address = pathToFileURL(file).href;
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("request", (request) => /^(file|data):/.test(request.url()) || faults.push(request.url()));
  await page.setViewport(isPhone ? { width: 390, height: 750, isMobile: true } : { width: 1400, height: 800 });
  if (isDark) await page.emulateMediaFeatures([{ name: "prefers-color-scheme", value: "dark" }]);
  if (!hasScripts) await page.setJavaScriptEnabled(false);
  const started = performance.now();
  await page.goto(address + hash);
  if (hasScripts) await page.waitForSelector("#finder:not([hidden])");
  return performance.now() - started;
}

async function clipboard() {
  const client = await browser.target().createCDPSession();
  await client.send("Browser.grantPermissions", { permissions: ["clipboardReadWrite", "clipboardSanitizedWrite"] });
  return page.evaluate(() => navigator.clipboard.readText());
}

const CALLS = {
  open,
  clipboard,
  click: (selector) => page.click(selector),
  press: (key) => page.keyboard.press(key),
  type: (text) => page.keyboard.type(text),
  evaluate: (code) => page.evaluate(code),
  until: async (code) => void (await page.waitForFunction(code)),
};

try {
  for await (const line of createInterface({ input: process.stdin })) {
    const [call, ...values] = JSON.parse(line);
    const value = await CALLS[call](...values).catch((error) => void faults.push(`${line}: ${error}`));
    console.log(JSON.stringify({ value, faults }));
  }
} finally {
  await browser.close();
}
