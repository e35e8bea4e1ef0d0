// Searches the review, the timeline and every screen. Each part of the review has its name in `data-place`.

import { add, byId, pictures, rows, seconds, textOfRow } from "./film.js";
import { go, isInTerminal } from "./trace.js";

const [search, found] = ["search", "found"].map(byId);
/** The most matches of one kind that are listed. */
const MOST_FOUND = 200;
/** How many rows a text may move down the screen, as when an ad goes, and be the same text. */
const SLIP = 12;

/** Finds the words in any case, and with any space between them. */
function patternFor(query) {
  const words = query.split(/\s+/).map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return new RegExp(words.join("\\s+"), "giu");
}

function* inReview(pattern) {
  for (const part of byId("review").querySelectorAll("[data-place]")) {
    for (const match of part.textContent.matchAll(pattern)) {
      yield {
        match,
        place: part.dataset.place,
        hash: `#${part.closest("[id]").id}`,
        reveal: () => reveal(part, match),
      };
    }
  }
}

function* inTimeline(pattern) {
  for (const link of byId("timeline").querySelectorAll(".event a")) {
    const [match] = link.textContent.matchAll(pattern);
    if (match) yield { match, place: "Timeline", hash: link.hash, reveal: () => revealEvent(link) };
  }
}

let rowTexts;

/** Each match, at the moment when it came onto the screen. */
function* onScreens(pattern) {
  rowTexts ??= rows.map((_, number) => textOfRow(number));
  const matches = rowTexts.map((text) => text.matchAll(pattern).next().value);
  let before = [];
  for (const [picture, { at, rows: numbers }] of pictures.entries()) {
    const now = numbers.flatMap((number, row) =>
      matches[number] ? [{ row, match: matches[number], letters: rowTexts[number].replace(/[^\p{L}]/gu, "") }] : [],
    );
    for (const { row, match, letters } of now) {
      // A row grows while freebuff writes it, and moves up.
      const isSame = (old) =>
        row <= old.row + SLIP && (letters.startsWith(old.letters) || old.letters.startsWith(letters));
      const same = before.findIndex(isSame);
      const hash = `#t=${at / 1000}&picture=${picture}&row=${row}&column=${match.index}`;
      if (same >= 0) before.splice(same, 1);
      else yield { match, place: `Screen at ${seconds(at)}`, hash };
    }
    before = now;
  }
}

/** Opens what hides a match, scrolls to it and marks it. */
function reveal(part, match) {
  const range = new Range();
  const texts = document.createTreeWalker(part, NodeFilter.SHOW_TEXT);
  const [start, stop] = [match.index, match.index + match[0].length];
  for (let offset = 0; offset < stop && texts.nextNode(); offset += texts.currentNode.length) {
    const node = texts.currentNode;
    if (offset <= start) range.setStart(node, Math.min(start - offset, node.length));
    range.setEnd(node, Math.min(stop - offset, node.length));
  }
  const element = range.startContainer.parentElement;
  for (let fold = element.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  element.scrollIntoView({ block: "center" });
  // The element may be a long text, in a box that scrolls by itself.
  const distance = (top, height) => range.getBoundingClientRect().top - top - height / 2;
  const box = element.closest(".output");
  box?.scrollBy(0, distance(box.getBoundingClientRect().top, box.clientHeight));
  window.scrollBy(0, distance(0, window.innerHeight));
  CSS.highlights?.set("match", new Highlight(range));
}

function revealEvent(link) {
  byId("everything").checked = true;
  link.click();
}

function list({ match, place, hash, reveal }) {
  const { input, index } = match;
  const stop = index + match[0].length;
  const link = Object.assign(add(add(found, "p"), "a"), { href: hash });
  add(link, "small", place);
  const line = add(link, "span", /[^\n]*$/.exec(input.slice(Math.max(0, index - 24), index))[0].trimStart());
  add(line, "mark", match[0]);
  line.append(/[^\n]*/.exec(input.slice(stop, stop + 80))[0]);
  link.onclick = (event) => {
    event.preventDefault();
    found.querySelector("[aria-current]")?.removeAttribute("aria-current");
    link.setAttribute("aria-current", "true");
    found.hidden = true;
    go(hash);
    reveal?.();
  };
}

function find() {
  const query = search.value.trim();
  found.replaceChildren();
  found.hidden = query === "";
  CSS.highlights?.delete("match");
  if (query === "") return;
  for (const matchesIn of [inReview, onScreens, inTimeline]) {
    let count = 0;
    for (const match of matchesIn(patternFor(query))) {
      if (++count > MOST_FOUND) break;
      list(match);
    }
    if (count > MOST_FOUND) add(found, "p", "There are more like these. Search for more words.");
  }
  if (found.childElementCount === 0) add(found, "p", `Nothing matches "${query}".`);
}

/** Goes to the next match, or to the one before. */
function next(by) {
  const all = [...found.querySelectorAll("a")];
  const place = all.findIndex((link) => link.hasAttribute("aria-current"));
  all.at(place < 0 ? Math.min(by, 0) : (place + by) % all.length)?.click();
}

search.oninput = find;
search.onfocus = search.onclick = () => {
  found.hidden = search.value.trim() === "";
};
document.addEventListener("click", ({ target }) => {
  if (!target.closest("#finder")) found.hidden = true;
});
document.addEventListener("keydown", (event) => {
  const isTyping = event.target === search;
  if (event.key === "Enter" && (isTyping || event.target === document.body)) {
    next(event.shiftKey ? -1 : 1);
  } else if (event.key === "/" && !isTyping && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    if (isInTerminal()) byId("back").click();
    search.select();
    search.focus();
  }
});
byId("finder").hidden = false;
