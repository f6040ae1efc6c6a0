// One entry of the log, as a line.

import { el } from "./dom.js";
import { t } from "./strings.js";

const DOUBTFUL = 0.5;

/** The text, with the words marked of which the recogniser was unsure. */
export function marked(text, words) {
  const parts = [];
  let done = 0;
  let position = 0;
  for (const { text: own, word = own, confidence } of words) {
    const at = text.indexOf(word, position);
    if (at < 0) continue;
    position = at + word.length;
    if (confidence >= DOUBTFUL) continue;
    parts.push(text.slice(done, at), el("mark", { title: t("Doubtful") }, word));
    done = position;
  }
  return [...parts, text.slice(done)];
}

export function spoken(entry) {
  const isCorrected = entry.original !== undefined;
  return el("span.text", {},
    entry.text ? marked(entry.text, isCorrected ? [] : entry.words) : el("i", {}, t(isCorrected ? "no speech" : "not understood")),
    entry.lost_s > 0 && el("em", { title: t("{} s of this speech never came, so words may be missing", entry.lost_s) }, t("audio missing")),
    entry.late && el("em", {}, t("late")),
    isCorrected && el("em", { title: `${entry.who}: ${entry.original}` }, t("corrected")),
  );
}
