// The settings view: channels, conditions and alert phrases.

import { call, conditionNames, isOperator, session } from "./api.js";
import { act, button, confirmed, dialog, el, field, fill, select, submit, table } from "./dom.js";
import { t } from "./strings.js";
import { describe } from "./training.js";

const CONTROLS = {
  text: () => el("input", {}),
  name: () => el("input", { required: true, autofocus: true }),
  lines: () => el("textarea", { rows: 2 }),
  number: () => el("input", { type: "number", step: "any" }),
  list: () => el("input", {}),
  flag: () => el("input", { type: "checkbox" }),
};

const DIVE = [["depth_m", "Depth, m", "number"], ["o2_pct", "Oxygen, %", "number"], ["n2_pct", "Nitrogen, %", "number"], ["shift", "Fixed shift", "number"]];
const VOCABULARY = ["vocabulary", "Words to expect, with commas", "list"];
const TELEMETRY = [
  ["telemetry", "Telemetry address", "text"], ["telemetry_match", "Lines that match", "text"], ["telemetry_separator", "Separator", "text"],
  ["depth_field", "Depth field", "text"], ["depth_unit", "Depth unit", "text"], ["o2_field", "Oxygen field", "text"], ["n2_field", "Nitrogen field", "text"],
  ["interface", "Multicast interface", "text"], ["silence_alarm_s", "Alarm after silence, s", "number"], ["rtp_out", "Send the voice to (SDP)", "lines"],
];

/** A form of [key, label, kind or choices]. `store` gets all values, and the keys that were changed. */
function editor(title, groups, old, store) {
  const readers = {};

  function control([key, label, kind]) {
    const node = CONTROLS[kind]?.() ?? select(kind);
    if (kind === "flag") node.checked = old[key];
    else node.value = kind === "list" ? (old[key] ?? []).join(", ") : (old[key] ?? "");
    node.name = key.replace("language_code", "language");
    node.readOnly = kind === "name" && Boolean(old[key]);
    const read = {
      flag: () => node.checked,
      number: () => (node.value === "" ? undefined : node.valueAsNumber),
      list: () => node.value.split(/[,，、]/).map((word) => word.trim()).filter(Boolean),
    }[kind] ?? (() => (key === "telemetry_separator" ? node.value : node.value.trim()) || undefined);
    readers[key] = [read, JSON.stringify(read())];
    return field(label, node);
  }

  const [usual, rare] = groups.map((group) => group.map(control));
  const onsubmit = act(async () => {
    const values = Object.fromEntries(Object.entries(readers).map(([key, [read]]) => [key, read()]));
    await store(values, Object.keys(values).filter((key) => JSON.stringify(values[key]) !== readers[key][1]));
    box.close();
  });
  const more = rare && el("details", {}, el("summary", {}, t("Telemetry and more")), el("div.fields", {}, rare));
  const box = dialog(title, el("form.fields", { onsubmit }, usual, more, submit("Save")));
  return box;
}

function section(title, adding, headings, empty, load, row, edit) {
  const body = el("div", {});
  const refresh = () => load().then(
    (items) => fill(body, table([...headings, ""], items.map((item) => row(item, actions(item))), empty)),
    (error) => fill(body, el("p.note.bad", {}, error.message)),
  );
  const actions = (item) => (name, method, request) => isOperator() && el("div.bar", {},
    button("Edit", () => edit(item, refresh)),
    button("Remove", async () => {
      if (await confirmed(t("Remove {}?", name), "Remove")) await call(method, request), await refresh();
    }));
  const head = el("header", {}, el("h2", {}, t(title)), isOperator() && button(adding, () => edit(undefined, refresh)));
  return { node: el("section", {}, head, body), refresh };
}

const yes = (value) => t(value ? "yes" : "no");
const camel = (key) => key.replace(/_(.)/g, (_, letter) => letter.toUpperCase());

const channels = () => section("Channels", "Add a channel", ["Name", "Source", "Captions", "Recording"], "There is no channel yet.",
  async () => (await call("ListChannels")).channels,
  ({ channel, problem }, actions) => [
    channel.name, [channel.source, problem && el("small.bad", {}, problem)], yes(channel.captions), yes(channel.recording),
    actions(channel.name, "RemoveChannel", { name: channel.name }),
  ],
  async (status, refresh) => {
    // Both are shown in a short form, with no path and no password, which must not be stored.
    const { source, rtp_out, ...old } = status?.channel ?? { recording: true, captions: true };
    const saved = [...new Set([...(await conditionNames()), old.condition].filter(Boolean))];
    const usual = [
      ["name", "Name", "name"], ["source", "Source: an SDP's text, rtsp://…, alsa:CARD or grpc", "lines"], ["track", "Track", "number"], ...DIVE,
      ["language", "Language code", "text"], ["condition", "Condition", [["", t("Automatic")], ...saved.map((name) => [name, name])]],
      VOCABULARY, ["captions", "Captions", "flag"], ["recording", "Recording", "flag"],
    ];
    const box = editor(old.name ?? t("Add a channel"), [usual, TELEMETRY], old, async (channel, changed) => {
      if (!status) await call("AddChannel", { channel });
      else if (changed.length) await call("UpdateChannel", { channel, update_mask: changed.map(camel).join() });
      await refresh();
    });
    box.querySelectorAll("textarea").forEach((area, at) => {
      const present = [source, rtp_out][at];
      if (present) area.placeholder = t("Now {}. Leave this empty to keep it, or give it whole.", present);
    });
  });

const conditions = () => section("Conditions", "Add a condition", ["Name", "Dive", "Promoted"], "There is no condition yet.",
  async () => (await call("ListConditions")).conditions,
  ({ name, condition, adapters }, actions) => [name, describe(condition), adapters.at(-1) ?? "", actions(name, "DeleteCondition", { name })],
  ({ name: known, condition: old = {} } = {}, refresh) => {
    const frontEnds = [["", t("Automatic")], ...["envelope", "amgan", "physspeed", "soft-das", "none"].map((one) => [one, one])];
    const fields = [["name", "Name", "name"], ...DIVE, ["language_code", "Language code", "text"], ["front_end", "Front end", frontEnds], VOCABULARY];
    editor(known ?? t("Add a condition"), [fields], { ...old, ...old.condition, name: known }, async ({ name, language_code, vocabulary, ...dive }, changed) => {
      if (!known && (await conditionNames()).includes(name)) {
        throw Object.assign(new Error(t("There is already a condition of that name.")), { field: "name" });
      }
      const kept = changed.includes("front_end") ? { air_channels: old.condition?.air_channels } : old.condition;
      await call("SaveCondition", { name, condition: { task: old.task, language_code, vocabulary, condition: { ...kept, ...dive } } });
      await refresh();
    });
  });

const phrases = () => section("Alert phrases", "Add a phrase", ["Phrase", "Holds the audio", "Only when called out"], "There is no phrase, so no alert is raised.",
  async () => (await call("ListPhrases")).phrases,
  ({ text, hold, everyday }, actions) => [text, yes(hold), yes(everyday), actions(text, "DeletePhrase", { text })],
  (old, refresh) => {
    const fields = [["text", "Phrase", "name"], ["hold", "Holds the audio", "flag"], ["everyday", "Only when called out", "flag"]];
    editor(old?.text ?? t("Add a phrase"), [fields], old ?? { hold: true }, async (phrase) => {
      await call("SavePhrase", { phrase });
      await refresh();
    });
  });

export function settingsView() {
  const sections = session.live ? [channels(), conditions(), phrases()] : [conditions()];
  return { node: el("div.page", {}, sections.map((one) => one.node)), shown: () => Promise.all(sections.map((one) => one.refresh())) };
}
