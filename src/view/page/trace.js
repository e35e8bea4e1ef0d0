// Follows the address. `#t=12.5` opens the terminal at that second, and any other names a part of the review.

import { aim, byId, draw, pictures, seconds } from "./film.js";

const [slider, playButton] = ["time", "play"].map(byId);
const end = Number(slider?.max);

/** What an address says of a moment, if it names one. Only the time is needed. */
function momentOf(hash) {
  const given = new URLSearchParams(hash === "#terminal" ? `t=${end / 1000}` : hash.slice(1));
  const number = (name) => (given.has(name) ? Number.parseFloat(given.get(name)) : undefined);
  const ms = Math.round(1000 * number("t"));
  if (!(ms >= 0) || pictures.length === 0) return undefined;
  const picture = number("picture") in pictures ? number("picture") : pictures.findLastIndex(({ at }) => at <= ms);
  return { ms, picture, row: number("row"), column: number("column") };
}

const links = [...byId("timeline").querySelectorAll("a")].map((node) => ({ node, ...momentOf(node.hash) }));
const stepLinks = links.filter(({ node }) => node.dataset.step);

// The moment

let current;
let currentStep;

/** Shows a moment in the terminal, the clock, the timeline and the caption. */
function show({ ms, picture, row, column }, link) {
  draw(picture, row);
  slider.value = ms;
  byId("clock").textContent = `${seconds(Math.min(ms, end))} of ${seconds(end)}`;
  const underWay = stepLinks.includes(link) ? link : (stepLinks.find((step) => step.ms >= ms) ?? stepLinks.at(-1));
  showStep(underWay?.node.dataset.step);
  aim(column);

  current?.node.removeAttribute("aria-current");
  const latest = () => links.findLast((other) => other.ms <= ms && other.picture <= picture);
  current = link ?? (byId("everything").checked ? latest() : underWay);
  current?.node.setAttribute("aria-current", "true");
  current?.node.scrollIntoView({ block: "nearest" });
}

/** Copies the step that was under way from the review. */
function showStep(number) {
  if (currentStep === number) return;
  currentStep = number;
  const parts = [...(byId(`step-${number}`)?.cloneNode(true).children ?? [])];
  byId("detail").replaceChildren(...parts);
  for (const node of byId("detail").querySelectorAll("[id], [data-place]")) {
    node.removeAttribute("id");
    node.removeAttribute("data-place");
  }
}

/** Goes on to another moment, which takes this one's place in the history. */
function moveTo(hash, link) {
  history.replaceState(null, "", hash);
  follow(link);
}

function move(by) {
  const shown = byId("everything").checked ? links : stepLinks;
  const next = shown[shown.indexOf(current) + by];
  if (next) moveTo(next.node.hash, next);
}

// Playing

let timer;

function stop() {
  timer = clearInterval(timer);
  if (playButton) playButton.textContent = "Play";
}

/** The address always leads to the moment at which the page stands still. */
const pause = () => moveTo(`#t=${slider.valueAsNumber / 1000}`);
const showTime = (ms) => show(momentOf(`#t=${ms / 1000}`));

function play() {
  let [position, before] = [slider.valueAsNumber % end || 0, performance.now()];
  playButton.textContent = "Pause";
  timer = setInterval(() => {
    position += (performance.now() - before) * byId("speed").value;
    before = performance.now();
    showTime(Math.min(Math.round(position), end));
    if (position >= end) pause();
  }, 40);
}

// The address

/** The address of the review, which stays as it is under the terminal. */
let reviewHash = "";

export const isInTerminal = () => document.body.classList.contains("tracing");

/** Shows what the address names. `link` is the row of the timeline that has led there. */
function follow(link) {
  const moment = momentOf(location.hash);
  stop();
  document.body.classList.toggle("tracing", Boolean(moment));
  byId("review").inert = Boolean(moment);
  if (moment) return show(moment, link);
  reviewHash = location.hash;
  byId(reviewHash.slice(1))?.closest("details")?.setAttribute("open", "");
}

/** Goes to an address without scrolling, so that Back returns. */
export function go(hash, link) {
  if (hash !== location.hash) history.pushState(null, "", hash || "#");
  follow(link);
}

document.addEventListener("click", (event) => {
  const node = event.target.closest("a[href]");
  if (!node || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (node.id === "back" && isInTerminal()) {
    event.preventDefault();
    go(reviewHash);
  } else if (momentOf(node.hash)) {
    event.preventDefault();
    go(
      node.hash,
      links.find((link) => link.node === node),
    );
  } else {
    // The browser scrolls there, and says nothing if the address stays the same.
    setTimeout(follow);
  }
});
window.addEventListener("popstate", () => follow());

if (pictures.length > 0) {
  const toggle = () => (timer ? pause() : play());
  const keys = { " ": toggle, j: () => move(1), k: () => move(-1), Escape: () => go(reviewHash) };
  document.addEventListener("keydown", (event) => {
    const isTaken = event.key === " " && event.target.matches("button, select, summary, [type=checkbox]");
    if (!isInTerminal() || isTaken || !keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  });
  playButton.onclick = toggle;
  slider.onpointerdown = stop;
  slider.oninput = () => showTime(slider.valueAsNumber);
  slider.onchange = pause;
  byId("everything").onchange = () => showTime(slider.valueAsNumber);
  byId("player").hidden = false;
  document.body.classList.add("plays");
}
follow();
