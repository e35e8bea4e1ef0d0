// Unpacks the terminal's pictures, and draws them. `replay/src/film.rs` has the format.

export const byId = (id) => document.getElementById(id);
export const seconds = (ms) => `${(ms / 1000).toFixed(1)} s`;

export function add(parent, tag, text = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.textContent = text;
  return child;
}

async function unpack(base64) {
  const packed = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate-raw"))).json();
}

const [answer, ...film] = byId("film") ? await unpack(byId("film").textContent) : [];
export const rows = film.filter(Array.isArray);
export const pictures = film.filter((item) => !Array.isArray(item));

/** A span leaves out its trailing spaces. A wide character is a span by itself, of two columns. */
const padded = ([text, width]) => (width === 2 && /[^ -\u10ff]/.test(text) ? text : text.padEnd(width));
export const textOfRow = (number) => rows[number].map(padded).join("");

const BASIC = "000 c33 3b6 cb3 47d b5c 3bc ccc 777 f66 6e8 fe6 7af e8f 6ef fff".split(" ");
function colour(value, otherwise) {
  if (typeof value !== "number") return value ?? otherwise;
  if (value < 16) return `#${BASIC[value]}`;
  const cube = (place) => [0, 95, 135, 175, 215, 255][Math.floor((value - 16) / place) % 6];
  return `rgb(${value < 232 ? [36, 6, 1].map(cube) : Array(3).fill(8 + (value - 232) * 10)})`;
}

/** The screen's rows, each with the number of what it shows. */
const drawn = [];

/** Shows a picture, with the row at `markedPlace` marked. */
export function draw(picture, markedPlace) {
  if (drawn.length === 0) byId("screen").replaceChildren();
  for (const [place, number] of pictures[picture].rows.entries()) {
    drawn[place] ??= { node: add(byId("screen"), "div") };
    const { node } = drawn[place];
    node.classList.toggle("marked", place === markedPlace);
    if (drawn[place].number === number) continue;
    drawn[place].number = number;
    node.classList.toggle("blank", !/[\p{L}\p{N}]/u.test(textOfRow(number)));
    node.replaceChildren();
    for (const [text, width, foreground, background, bold, inverse] of rows[number]) {
      const colours = [colour(foreground, "var(--screen-ink)"), colour(background, "var(--screen)")];
      const [color, backgroundColor] = inverse ? colours.reverse() : colours;
      const style = { color, backgroundColor, width: `${width}ch`, fontWeight: bold ? "bold" : "" };
      Object.assign(add(node, "span", text).style, style);
    }
  }
}

/** Where the screen doesn't fit, moves to the marked row, or else to the latest words. */
export function aim(column) {
  const [stage, screen] = [byId("stage"), byId("screen")];
  const marked = drawn.find(({ node }) => node.classList.contains("marked"));
  const starts = (marked ? [marked] : drawn).map(({ number }) => textOfRow(number).search(/[\p{L}\p{N}]/u));
  const first = column ?? Math.min(...starts.filter((start) => start >= 0));
  const columns = rows[drawn[0].number].reduce((sum, [, width]) => sum + width, 0);
  stage.scrollLeft = ((first - 6) / columns) * screen.offsetWidth;
  stage.scrollTop = marked ? marked.node.offsetTop - stage.clientHeight / 2 : stage.scrollHeight;
}

// The film has the answer exactly as it was given.
if (answer && byId("copy")) {
  const button = byId("copy");
  button.hidden = false;
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(answer);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Not allowed";
    }
  };
}
