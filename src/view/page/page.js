const byId = (id) => document.getElementById(id);
const [slider, playButton, search] = ["time", "play", "search"].map(byId);
const end = Number(slider.max);
const MOST_FOUND = 200;

const packed = Uint8Array.from(atob(byId("film").textContent), (character) => character.charCodeAt(0));
const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate-raw"));
const [answer, ...film] = await new Response(unpacked).json();
const rows = film.filter(Array.isArray);
const pictures = film.filter((item) => !Array.isArray(item));

const seconds = (ms) => `${(ms / 1000).toFixed(3)} s`;
const timeOf = (hash) => Math.round(1000 * Number(/^#t=([\d.]+)s?$/.exec(hash)?.[1]));
const pictureAt = (ms) => pictures.findLastIndex(({ at }) => at <= ms);
const links = [...byId("timeline").querySelectorAll("a")];
const times = links.map((link) => timeOf(link.hash));

function add(parent, tag, text = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.textContent = text;
  return child;
}

// The terminal

const BASIC = "000 c33 3b6 cb3 47d b5c 3bc ccc 777 f66 6e8 fe6 7af e8f 6ef fff".split(" ");
function colour(value, otherwise) {
  if (typeof value !== "number") return value ?? otherwise;
  if (value < 16) return `#${BASIC[value]}`;
  const cube = (place) => [0, 95, 135, 175, 215, 255][Math.floor((value - 16) / place) % 6];
  return `rgb(${value < 232 ? [36, 6, 1].map(cube) : Array(3).fill(8 + (value - 232) * 10)})`;
}

byId("screen").replaceChildren();
const lines = pictures[0].rows.map(() => ({ node: add(byId("screen"), "div"), number: -1 }));
let matchingRows = new Set();

function draw(line, number) {
  line.node.classList.toggle("match", matchingRows.has(number));
  if (line.number === number) return;
  line.number = number;
  line.node.replaceChildren();
  for (const [text, width, foreground, background, bold, inverse] of rows[number]) {
    const colours = [colour(foreground, "var(--ink)"), colour(background, "var(--paper)")];
    const [color, backgroundColor] = inverse ? colours.reverse() : colours;
    const style = { color, backgroundColor, width: `${width}ch`, fontWeight: bold ? "bold" : "" };
    Object.assign(add(line.node, "span", text).style, style);
  }
}

// The moment

let current;

/** Shows a moment in the terminal, the clock and the timeline. */
function show(ms, picture = pictureAt(ms), link = links[times.findLastIndex((at) => at <= ms)]) {
  for (const [place, line] of lines.entries()) draw(line, pictures[picture].rows[place]);
  slider.value = ms;
  byId("clock").textContent = `${seconds(Math.min(ms, end))} of ${seconds(end)}`;
  if (current === link) return;
  current?.removeAttribute("aria-current");
  current = link;
  if (!link) return;
  link.setAttribute("aria-current", "true");
  // `scrollIntoView` would also move the page.
  const list = byId("rows");
  list.scrollTop = Math.max(
    Math.min(list.scrollTop, link.offsetTop),
    link.offsetTop + link.offsetHeight - list.clientHeight,
  );
}

/** Rows of one millisecond can have different screens, so each names its own picture. */
function choose(link) {
  const ms = timeOf(link.hash);
  show(ms, link.dataset.picture ?? pictureAt(ms), link);
  pause();
}

function follow(hash) {
  const link = links[times.lastIndexOf(timeOf(hash))];
  if (link) choose(link);
  else if (timeOf(hash) >= 0) show(timeOf(hash));
}

function move(by) {
  const shown = [...byId("rows").querySelectorAll("li:not([hidden]) a")];
  const next = shown[shown.indexOf(current) + by];
  if (next) choose(next);
}

// Playing

let timer;

/** The address always leads to the moment at which the page stands still. */
function pause() {
  timer = clearInterval(timer);
  playButton.textContent = "Play";
  history.replaceState(null, "", `#t=${slider.valueAsNumber / 1000}`);
}

function play() {
  let [position, before] = [slider.valueAsNumber % end || 0, performance.now()];
  playButton.textContent = "Pause";
  timer = setInterval(() => {
    position += (performance.now() - before) * byId("speed").value;
    before = performance.now();
    show(Math.min(Math.round(position), end));
    if (position >= end) pause();
  }, 40);
}

// Searching

let rowTexts;
const plain = (text) => text.toLowerCase().replace(/\s+/g, " ");

/** Hides the rows without the text, and lists each moment at which one more row of the screen has it. */
function find(wanted) {
  for (const link of links) link.parentNode.hidden = !plain(link.textContent).includes(wanted);
  // A span leaves out its trailing spaces. A wide character is a span by itself, of two columns.
  const padded = ([text, width]) => (width === 2 && /[^ -\u10ff]/.test(text) ? text : text.padEnd(width));
  rowTexts ??= rows.map((row) => row.map(padded).join(""));
  matchingRows = new Set(rowTexts.flatMap((text, number) => (wanted && plain(text).includes(wanted) ? [number] : [])));

  const list = byId("found");
  list.replaceChildren();
  let before = [];
  for (const [number, picture] of pictures.entries()) {
    const matches = picture.rows.filter((row) => matchingRows.has(row));
    if (matches.length > before.length) {
      if (list.childElementCount === MOST_FOUND) return void add(list, "li", "There are more. Search for more words.");
      const link = add(add(list, "li"), "a");
      Object.assign(link, { href: `#t=${picture.at / 1000}` }).dataset.picture = number;
      add(link, "time", seconds(picture.at));
      add(link, "span", rowTexts[matches.findLast((row) => !before.includes(row)) ?? matches[0]].replace(/\s+/g, " "));
      add(link, "small", "on the screen");
    }
    before = matches;
  }
}

// The controls

byId("rows").onclick = (event) => {
  const link = event.target.closest("a");
  if (!link) return;
  event.preventDefault();
  choose(link);
};
slider.oninput = () => show(slider.valueAsNumber);
slider.onpointerdown = slider.onchange = pause;
playButton.onclick = () => (timer ? pause() : play());
search.oninput = () => {
  find(plain(search.value.trim()));
  byId("rows").scrollTop = 0;
};
window.onhashchange = () => follow(location.hash);

const KEYS = { " ": playButton.onclick, j: () => move(1), k: () => move(-1), "/": () => search.focus() };
document.onkeydown = (event) => {
  const isTaken = event.target.matches(event.key === " " ? "#search, button, select, summary" : "#search");
  const action = event.target === search && event.key === "Enter" ? () => move(1) : !isTaken && KEYS[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
};

byId("copy")?.addEventListener("click", async ({ target }) => {
  target.textContent =
    (await navigator.clipboard?.writeText(answer).then(
      () => "Copied",
      () => {},
    )) ?? "Not allowed";
});

for (const hidden of document.querySelectorAll("#controls, #search, #copy")) hidden.hidden = false;
show(end);
follow(location.hash);
// freebuff's latest words are at the bottom.
byId("stage").scrollTop = byId("stage").scrollHeight;
