// Opens an exported page, works its controls, and prints what it saw as JSON.

import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

const [modules, executablePath, file] = process.argv.slice(2);
const puppeteer = createRequire(`${modules}/`)("puppeteer-core");
const quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
const offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"];
const asRoot = process.getuid?.() === 0 ? ["--no-sandbox"] : [];
const browser = await puppeteer.launch({ executablePath, args: [...quiet, ...offline, ...asRoot] });

try {
  const page = await browser.newPage();
  const seen = { errors: [], requests: 0 };
  page.on("pageerror", (error) => seen.errors.push(String(error)));
  page.on("request", () => seen.requests++);
  await page.setViewport({ width: 1600, height: 800 });
  await page.goto(pathToFileURL(file).href);

  // A span leaves out its trailing spaces, and keeps its width.
  const screen = () =>
    page.$$eval("#screen div", (rows) => {
      const padded = (span) =>
        span.textContent.padEnd(/[\u3000-\u9fff]/.test(span.textContent) ? 0 : parseInt(span.style.width, 10));
      return rows
        .map((row) => [...row.children].map(padded).join(""))
        .join("\n")
        .trim();
    });
  const click = async (rule) => {
    const find = (text) => [...document.querySelectorAll("li button")].find((it) => it.textContent.includes(text));
    await (await page.evaluateHandle(find, rule)).click();
    return screen();
  };

  seen.title = await page.title();
  seen.images = (await page.$$("img")).length;
  seen.summary = await page.$eval("#summary", (summary) => summary.textContent);
  seen.atEnd = await screen();
  seen.colours = await page.$$eval("#screen span", (spans) => new Set(spans.map((span) => span.style.color)).size);
  seen.atPaste = await click("open.paste");
  seen.atEnter = await click("submit.enter");

  await page.focus("#time");
  await page.keyboard.press("Home");
  seen.atStart = await screen();
  await page.click("#play");
  await page.waitForFunction(() => document.getElementById("time").value === document.getElementById("time").max);
  seen.played = await screen();
  seen.afterPlaying = await page.$eval("#play", (button) => button.textContent);
  console.log(JSON.stringify(seen));
} finally {
  await browser.close();
}
