"use strict";
const byId = (id) => document.getElementById(id);
const { summary, entries, endMs, rows, changes } = JSON.parse(byId("data").textContent);
const [slider, playButton] = [byId("time"), byId("play")];
const seconds = (ms) => `${(ms / 1000).toFixed(2)} s`;

function add(parent, tag, text = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.textContent = text;
  return child;
}

const BASIC = "000 c33 3b6 cb3 47d b5c 3bc ccc 777 f66 6e8 fe6 7af e8f 6ef fff".split(" ");
function colour(value, otherwise) {
  if (typeof value !== "number") return value ?? otherwise;
  if (value < 16) return `#${BASIC[value]}`;
  const cube = (place) => [0, 95, 135, 175, 215, 255][Math.floor((value - 16) / place) % 6];
  return `rgb(${value < 232 ? [36, 6, 1].map(cube) : Array(3).fill(8 + (value - 232) * 10)})`;
}

const lines = Array.from({ length: 48 }, () => ({ node: add(byId("screen"), "div"), number: -1 }));
function draw(line, number) {
  if (line.number === number) return;
  line.number = number;
  line.node.replaceChildren();
  for (const [text, width, foreground, background, bold, inverse] of rows[number] ?? []) {
    const colours = [colour(foreground, "var(--ink)"), colour(background, "var(--paper)")];
    const [color, backgroundColor] = inverse ? colours.reverse() : colours;
    const style = { color, backgroundColor, width: `${width}ch`, fontWeight: bold ? "bold" : "" };
    Object.assign(add(line.node, "span", text).style, style);
  }
}

let current;
function seek(ms, chosen = entries.findLastIndex((entry) => entry.atMs <= ms)) {
  const numbers = [];
  for (const [at, changed] of changes) {
    if (at > ms) break;
    for (const [place, number] of changed) numbers[place] = number;
  }
  for (const [place, line] of lines.entries()) draw(line, numbers[place]);
  slider.value = ms;
  byId("clock").textContent = `${seconds(ms)} of ${seconds(endMs)}`;

  if (current === buttons[chosen]) return;
  current?.removeAttribute("aria-current");
  current = buttons[chosen];
  current?.setAttribute("aria-current", "true");
  current?.scrollIntoView({ block: "nearest" });
}

let timer;
function pause() {
  timer = clearInterval(timer);
  playButton.textContent = "Play";
}

function play() {
  const zero = performance.now() - (slider.valueAsNumber % endMs || 0);
  playButton.textContent = "Pause";
  timer = setInterval(() => {
    seek(Math.min(Math.round(performance.now() - zero), endMs));
    if (slider.valueAsNumber >= endMs) pause();
  }, 40);
}

for (const [label, text] of summary) {
  add(byId("summary"), "dt", label);
  add(byId("summary"), "dd", text);
}
const buttons = entries.map(({ atMs, what, rule, evidence }, index) => {
  const item = add(byId("timeline"), "li");
  const button = add(item, "button");
  item.className = rule ? "decision" : "input";
  add(button, "time", seconds(atMs));
  add(button, "span", what);
  if (rule) add(button, "small", evidence ? `${rule}: ${evidence}` : rule);
  button.onclick = () => {
    pause();
    seek(atMs, index);
  };
  return button;
});

slider.max = endMs;
slider.oninput = () => {
  pause();
  seek(slider.valueAsNumber);
};
playButton.onclick = () => (timer ? pause() : play());
seek(endMs);
