// The log view: searching, correcting, holding and exporting.

import { call, isOperator, search } from "./api.js";
import { act, button, confirmed, dialog, el, field, fill, roving, select, stamp, submit, table, toast } from "./dom.js";
import { SPEECH, on } from "./feed.js";
import { spoken } from "./lines.js";
import { replay } from "./replay.js";
import { t, worded } from "./strings.js";
import { corpusOfCorrections } from "./training.js";

const PAGE = 200;
const HOUR_MS = 3600e3;
const KINDS = { "": [], speech: SPEECH, warnings: ["alert", "alarm", "cleared", "acknowledged"], gaps: ["gap"] };

const moment = (value = "") => el("input", { type: "datetime-local", step: 1, value });
const utc = (input) => (input.value ? new Date(`${input.value}Z`).toISOString() : undefined);

function item(entry) {
  const node = el(`li.${entry.kind}`, {});
  const where = [el("time", {}, stamp(entry.time)), el("span.where", {}, entry.channel ?? "")];

  function show() {
    const line = el("button.line", { tabIndex: -1, onclick: () => replay(entry) }, where, spoken(entry));
    const correct = isOperator() && Object.assign(button("Correct", edit), { tabIndex: -1 });
    line.addEventListener("keydown", (event) => event.key.toLowerCase() === "e" && isOperator() && act(edit)(event));
    fill(node, line, correct);
    return line;
  }

  function edit() {
    const input = el("input", { value: entry.text, ariaLabel: t("What was said") });
    const onsubmit = act(async () => {
      if (input.value !== entry.text) ({ entry } = await call("CorrectCaption", { id: entry.id, text: input.value }));
      show().focus();
    });
    input.addEventListener("keydown", (event) => event.key === "Escape" && !event.isComposing && show().focus());
    const own = [button("Replay", () => replay(entry)), submit("Save"), button("Cancel", () => show().focus())];
    fill(node, el("form.line", { onsubmit }, where, input, own));
    input.focus();
  }

  if (SPEECH.includes(entry.kind)) show();
  else {
    const words = [el("b", {}, t(entry.kind)), entry.kind === "alert" && `${entry.topic}: `, worded(entry), entry.kind === "revised" && el("em", {}, t("was: {}", entry.original || t("not understood"))), entry.who && el("em", {}, entry.who)];
    fill(node, el("div.line", {}, where, el("span.text", {}, words)));
  }
  return node;
}

export function logView() {
  const text = el("input", { type: "search", placeholder: t('Words, or "a phrase"') });
  const channel = select([["", t("All")]]);
  const kind = select([["", t("Everything")], ["speech", t("Speech")], ["warnings", t("Alerts and alarms")], ["gaps", t("Gaps")], ["corrected", t("Corrected lines")]]);
  const [since, until] = [moment(), moment()];
  const list = roving(el("ol.entries", { ariaLabel: t("Log") }));
  const foot = el("p.foot", {});
  const holds = el("div", {});
  const scope = () => ({ channels: channel.value ? [channel.value] : [], since: utc(since), until: utc(until) });
  let asked = 0;

  async function find(last = PAGE) {
    const own = ++asked;
    const entries = await search({ ...scope(), text: text.value, kinds: KINDS[kind.value], only_corrected: kind.value === "corrected", last });
    if (own !== asked) return;
    fill(list, entries.reverse().map(item));
    fill(foot, !entries.length && el("span.empty", {}, t("Nothing was found.")), entries.length === last && button("Show older", () => find(last + 2 * PAGE)));
  }

  async function showHolds() {
    const release = (hold) => button("Release", async () => {
      if (!(await confirmed(t("Its audio will be deleted once it is old. {}", hold.text), "Release"))) return;
      await call("ReleaseHold", { id: hold.id });
      await showHolds();
    });
    const rows = (await search({ kinds: ["hold"], only_open: true })).reverse().map((hold) => [hold.text, hold.who ?? "", isOperator() && release(hold)]);
    fill(holds, rows.length > 0 && el("details", { open: holds.firstChild?.open }, el("summary", {}, t("Held incidents: {}", rows.length)), table(["Reason", "By", ""], rows)));
  }

  /** A dialog with a range, which starts as that of the search or else as the last hour. */
  function ranged(title, note, more, work) {
    const [from, to] = [moment(since.value || stamp(Date.now() - HOUR_MS)), moment(until.value)];
    const onsubmit = act(async () => {
      await work({ since: utc(from), until: utc(to) });
      box.close();
    });
    const box = dialog(t(title), el("form.fields", { onsubmit }, more, field("From (UTC)", from), field("To (UTC)", to), el("p.note", {}, t(note)), submit(title)));
  }

  function hold() {
    const reason = el("input", { required: true, autofocus: true });
    ranged("Hold an incident", "Its audio is kept until you release it. With no end, so is all that follows.", field("Reason", reason), async (range) => {
      await call("SetHold", { reason: reason.value, ...range });
      toast(t("The audio is held."));
      await showHolds();
    });
  }

  function download() {
    ranged("Export", "Raw and corrected audio, subtitles and the log, as a ZIP file.", null, async (range) => {
      const query = { ...scope(), ...range };
      await search({ ...query, last: 1 }); // so that a bad range is said here, and not saved as a file
      el("a", { href: `api/export?${new URLSearchParams({ query: JSON.stringify(query) })}`, download: "" }).click();
    });
  }

  const onsubmit = (event) => act(() => find())(event); // each anew, since a later search replaces one under way
  const filters = el("form.bar", { onsubmit, onchange: ({ target }) => target !== text && filters.requestSubmit() },
    field("Search", text), field("Channel", channel), field("Show", kind), field("From (UTC)", since), field("To (UTC)", until), submit("Search"));
  const actions = el("div.bar", {}, isOperator() && button("Hold an incident", hold), button("Export", download), isOperator() && button("Make a corpus of the corrections", corpusOfCorrections));

  // One that has been removed stays a choice, since its log does.
  on("statuses", (statuses) => {
    const known = new Set([...channel.options].map((option) => option.value));
    for (const { channel: { name } } of statuses) if (!known.has(name)) channel.append(el("option", { value: name }, name));
  });
  const shown = () => Promise.all([find(), showHolds()]);
  return { node: el("div.page", {}, filters, actions, holds, list, foot), shown };
}
