// The live view: a strip for each channel.

import { search } from "./api.js";
import { arrange, clock, el, fill, roving, say } from "./dom.js";
import { SPEECH, on } from "./feed.js";
import { spoken } from "./lines.js";
import { Listener } from "./listener.js";
import { replay } from "./replay.js";
import { t, worded } from "./strings.js";

const MOST_LINES = 60;
const SHOWN = [...SPEECH, "gap", "notice"];
const BEHIND_S = 5;
const [NARROWEST_PX, ROOMY_PX] = [250, 330];

class Strip {
  lines = []; // the newest first
  #isDue = false;

  constructor(name) {
    this.name = name;
    this.listener = new Listener(name);
    this.facts = el("span.facts", {});
    this.health = el("span.health", {});
    this.level = el("meter", { min: -60, max: 0, low: -50, high: -3, optimum: -20, value: -60, ariaLabel: t("Level") });
    this.listen = el("button", { ariaPressed: "false", onclick: () => this.#toggle(this.listen) }, t("Listen"));
    this.raw = el("button", { ariaPressed: "false", onclick: () => this.#toggle(this.raw) }, t("Raw"));
    this.list = roving(el("ol.captions", { ariaLabel: name }), true);
    this.interim = el("p.interim", {});
    this.node = el("section.strip", { ariaLabel: name },
      el("header", {}, el("h2", { title: name }, name), this.listen, this.raw),
      el("div.state", {}, this.facts, this.health),
      this.level, this.list, this.interim,
    );
    this.fetch();
  }

  async fetch() {
    const old = new Set(this.lines);
    try {
      const found = await search({ channels: [this.name], kinds: SHOWN, last: MOST_LINES });
      this.lines = this.lines.filter((line) => !old.has(line));
      found.forEach((entry) => this.add(entry));
      this.#draw();
    } catch {
      if (this.node.isConnected) setTimeout(() => this.fetch(), 2000);
    }
  }

  #toggle(control) {
    const isOn = (one) => one.ariaPressed === "true";
    control.ariaPressed = String(!isOn(control));
    if (control === this.raw) this.listen.ariaPressed = "true";
    if (isOn(this.listen)) return this.listener.play(isOn(this.raw));
    this.raw.ariaPressed = "false";
    this.listener.stop();
  }

  show({ channel, receiving, problem, depth_m, shift, level_dbfs, alarms, behind_s }) {
    const depth = depth_m === undefined ? [] : [`${depth_m.toFixed(depth_m % 1 ? 1 : 0)} m`];
    say(this.facts, [...depth, shift < 1.05 ? t("air") : `${t("shift")} ${shift.toFixed(2)}`].join(" · "));
    const faults = alarms.filter((topic) => topic !== "behind" && (receiving || topic !== "dead")).map((topic) => t(topic));
    if (behind_s > BEHIND_S) faults.unshift(t("captions {} s behind", Math.round(behind_s)));
    if (!receiving) faults.unshift(t("NO AUDIO"));
    const off = [channel.captions === false && t("captions off"), channel.recording === false && t("not recorded")];
    say(this.health, [...(faults.length ? faults : [t("receiving")]), ...off.filter(Boolean)].join(" · "));
    this.health.title = problem ?? "";
    this.node.dataset.health = !receiving ? "dead" : faults.length ? "poor" : "good";
    this.level.value = level_dbfs ?? -60;
  }

  add(entry) {
    if (entry.kind === "interim") return say(this.interim, entry.text && `${entry.text} …`);
    const old = this.lines.find((line) => line.entry.id === entry.about);
    if (entry.kind === "corrected" && old) {
      old.entry = { ...old.entry, original: old.entry.original ?? old.entry.text, text: entry.text, who: entry.who };
      old.node = undefined;
    } else if (entry.kind === "revised" && old) {
      old.entry = { ...old.entry, kind: "caption", text: entry.text, words: entry.words };
      old.node = undefined;
    } else if (SHOWN.includes(entry.kind) && !this.lines.some((line) => line.entry.id === entry.id)) {
      const at = this.lines.findIndex((line) => line.entry.steady <= entry.steady); // a late one goes where it was said
      this.lines.splice(at < 0 ? this.lines.length : at, 0, { entry });
      this.lines.length = Math.min(this.lines.length, MOST_LINES);
    }
    if (!this.#isDue) requestAnimationFrame(() => this.#draw());
    this.#isDue = true;
  }

  #draw() {
    this.#isDue = false;
    arrange(this.list, this.lines.map((line) => (line.node ??= item(line.entry))));
  }
}

function item(entry) {
  const time = el("time", {}, clock(entry.time));
  if (!SPEECH.includes(entry.kind)) return el("li.aside", {}, time, worded(entry));
  return el("li", {}, el("button.line", { tabIndex: -1, onclick: () => replay(entry) }, time, spoken(entry)));
}

export function liveView() {
  const strips = new Map();
  const grid = el("div.strips", {});
  const empty = el("p.empty", { hidden: true }, t("There is no channel yet."), " ", el("a", { href: "#settings" }, t("Add one in Settings.")));

  let alerts = [];
  const markCallers = () => strips.forEach(({ node, name }) => node.classList.toggle("calling", alerts.some((alert) => alert.channel === name)));

  function layOut() {
    const fitting = Math.max(Math.floor(innerWidth / (strips.size > 8 ? NARROWEST_PX : ROOMY_PX)), 1);
    const wanted = strips.size < 4 ? strips.size : Math.ceil(Math.sqrt(strips.size));
    grid.style.setProperty("--columns", Math.min(Math.max(wanted, 1), fitting));
  }

  on("statuses", (statuses) => {
    const names = statuses.map(({ channel }) => channel.name);
    empty.hidden = names.length > 0;
    if (JSON.stringify(names) !== JSON.stringify([...strips.keys()])) {
      const old = new Map(strips);
      strips.clear();
      for (const name of names) strips.set(name, old.get(name) ?? new Strip(name));
      for (const [name, strip] of old) if (!strips.has(name)) strip.listener.stop();
      fill(grid, [...strips.values()].map((strip) => strip.node));
      layOut();
      markCallers();
    }
    for (const status of statuses) strips.get(status.channel.name).show(status);
  });
  on("start", () => strips.forEach((strip) => strip.fetch()));
  on("entries", (entries) => entries.forEach((entry) => strips.get(entry.channel)?.add(entry)));
  on("connection", (isUp) => {
    for (const strip of isUp ? [] : strips.values()) {
      strip.node.dataset.health = "dead";
      strip.level.value = -60;
      say(strip.health, t("unknown"));
      say(strip.interim, "");
    }
  });
  addEventListener("alerted", ({ detail }) => ((alerts = detail), markCallers()));
  addEventListener("resize", layOut);
  return { node: el("div.live", {}, empty, grid) };
}
