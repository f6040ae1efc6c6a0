// Alerts, alarms and a lost connection, above every view until they are dealt with.

import { call, isOperator } from "./api.js";
import { arrange, button, clock, el, say } from "./dom.js";
import { on } from "./feed.js";
import { replay } from "./replay.js";
import { t, worded } from "./strings.js";

const MOST_SHOWN = 30;
const MOST_NAMED = 3;
const SETTLE_MS = 700;
let movedAt = -SETTLE_MS;
const open = new Map();
const cleared = new Set();
const rows = new Map();
const list = el("ul", {});
const more = el("p.more", {});
const lost = el("p.lost", { hidden: true, role: "alert" });
const sound = new AudioContext();

export const soundSwitch = el("button.warn", { onclick: () => sound.resume() }, t("Turn alert sound on"));
export const warnings = el("section.warnings", {}, lost, el("div", { role: "alert" }, list), more);

const acknowledge = async (id) => closed((await call("Acknowledge", { id })).entry.id);

function closed(id) {
  open.delete(id);
  cleared.delete(id);
  draw();
}

/** An alert, or all the alarms of one kind, so that a fault on 16 channels leaves room for them. */
function row(entries) {
  const [entry] = entries;
  const isAlert = entry.kind === "alert";
  const places = [...new Set(entries.toReversed().map((one) => one.channel ?? t("The vessel")))];
  const acknowledgeAll = async (event) => {
    if (event.detail && performance.now() - movedAt < SETTLE_MS) return; // the click was for what lay here before
    for (const { id } of entries) await acknowledge(id);
  };
  return el(`li.${entry.kind}${cleared.has(entry.id) ? ".cleared" : ""}`, {},
    el("time", {}, clock(entry.time)),
    el("strong", {}, isAlert ? entry.topic : t(entry.topic)),
    el("span.where", { title: places.join(", ") }, places.length > MOST_NAMED ? t("{} channels", places.length) : places.join(", ")),
    el("span.what", {}, worded(entry), entry.late && el("em", {}, t("late")), cleared.has(entry.id) && el("em", {}, t("over"))),
    isAlert && button("Replay", () => replay(entry)),
    isOperator() && button("Acknowledge", acknowledgeAll, ".ack"),
  );
}

function draw() {
  const rank = (entry) => (entry.kind === "alert" ? 0 : cleared.has(entry.id) ? 2 : 1);
  const groups = new Map();
  for (const entry of [...open.values()].sort((a, b) => rank(a) - rank(b) || b.id - a.id)) {
    const key = rank(entry) ? `${rank(entry)} ${entry.topic}` : entry.id;
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(entry);
  }
  const shown = new Map([...groups.values()].slice(0, MOST_SHOWN).map((own) => [`${rank(own[0])} ${own.map(({ id }) => id)}`, own]));
  for (const key of rows.keys()) if (!shown.has(key)) rows.delete(key);
  for (const [key, entries] of shown) if (!rows.has(key)) rows.set(key, row(entries));
  const nodes = [...shown.keys()].map((key) => rows.get(key));
  if (nodes.some((node, at) => list.children[at] && list.children[at] !== node)) movedAt = performance.now();
  arrange(list, nodes);
  say(more, groups.size > 2 ? t("{} are waiting to be acknowledged.", open.size) : "");
  const alerts = [...open.values()].filter((entry) => !rank(entry));
  document.body.classList.toggle("alerted", alerts.length > 0);
  dispatchEvent(new CustomEvent("alerted", { detail: alerts }));
}

function beep(hertz, count) {
  for (let at = 0; at < count; at++) {
    const tone = new OscillatorNode(sound, { frequency: hertz, type: "triangle" });
    tone.connect(new GainNode(sound, { gain: 0.3 })).connect(sound.destination);
    tone.start(sound.currentTime + 0.2 * at);
    tone.stop(sound.currentTime + 0.2 * at + 0.12);
  }
}

let ticks = 0;

function remind() {
  const isAlerted = document.body.classList.contains("alerted");
  const isAlarmed = !lost.hidden || [...open.keys()].some((id) => !cleared.has(id));
  ticks++;
  document.title = (isAlerted || isAlarmed) && ticks % 2 ? `⚠ ${t(isAlerted ? "ALERT" : "Alarm")}` : "Helivox";
  soundSwitch.hidden = sound.state === "running";
  if (sound.state !== "running") return;
  if (isAlerted && ticks % 2) beep(988, 3);
  else if (!isAlerted && isAlarmed && ticks % 10 === 1) beep(587, 2);
}

/** Not left to the timer, which a browser runs only once a minute in a hidden tab. */
function remindNow() {
  ticks = 0;
  remind();
}

function take(entries) {
  let isNew = false;
  const own = entries.filter(({ kind }) => ["alert", "alarm", "cleared", "acknowledged"].includes(kind));
  for (const entry of own) {
    if (entry.kind === "cleared" && open.has(entry.about)) cleared.add(entry.about);
    else if (entry.kind === "acknowledged") open.delete(entry.about), cleared.delete(entry.about);
    else if (entry.kind !== "cleared" && !entry.closed_by && !open.has(entry.id)) open.set(entry.id, entry), (isNew = true);
  }
  if (own.length) draw();
  if (isNew) remindNow();
}

/** Of those from before the page was opened, only the channels' statuses tell. */
function compare(statuses) {
  const isOver = (entry) => statuses.length && !statuses.some(
    ({ channel, alarms }) => alarms.includes(entry.topic) && [undefined, channel.name].includes(entry.channel));
  const over = [...open.values()].filter((entry) => entry.isOld && !cleared.has(entry.id) && isOver(entry));
  for (const entry of over) cleared.add(entry.id);
  if (over.length) draw();
}

export function watch() {
  on("start", (entries) => {
    open.clear();
    cleared.clear();
    take(entries.map((entry) => ({ ...entry, isOld: entry.kind === "alarm" })));
    draw();
  });
  on("entries", take);
  on("statuses", compare);
  on("connection", (isUp) => {
    lost.hidden = isUp;
    document.body.classList.toggle("lost", !isUp);
    say(lost, t("CONNECTION LOST at {} UTC. Nothing here is live. Trying again…", clock(Date.now())));
    remindNow();
  });
  for (const gesture of ["pointerdown", "keydown"]) addEventListener(gesture, () => sound.resume());
  setInterval(remind, 1000);
  remind();
}
