// The files view: transcribing a recording. The server keeps nothing of it.

import { conditionNames, failure, request, session, unreachable } from "./api.js";
import { act, button, clock, el, field, fill, roving, save, say, select } from "./dom.js";
import { marked } from "./lines.js";
import { t, worded } from "./strings.js";

// Small files go side by side, to fill batches. Large ones would hold on to the browser's six
// connections, and an alert could then not be acknowledged.
const [LANES, SMALL_BYTES] = [5, 2 ** 21];

function card(file, model, language) {
  const form = new FormData();
  Object.entries({ model, language, file }).forEach(([name, value]) => form.append(name, value));
  const stem = file.name.replace(/\.[^.]*$/, "");
  const [state, progress, notes, downloads] = [el("span.facts", {}, t("Waiting")), el("progress", { value: 0 }), el("div", {}), el("div.bar", {})];
  const list = roving(el("ol.entries", { ariaLabel: file.name }));
  const upload = new XMLHttpRequest();
  let audio, corrected, about, isRemoved;

  /** Only when it is wanted, since the recording is sent again for it. */
  function correctedAudio() {
    corrected ??= request("unscramble", { method: "POST", body: form }).then(async (response) => {
      const blob = await response.blob();
      list.before((audio = el("audio", { controls: true, src: URL.createObjectURL(blob) })));
      return blob;
    });
    corrected.catch(() => (corrected = undefined));
    return corrected;
  }

  async function play(start) {
    await correctedAudio();
    audio.currentTime = Math.max(start - 0.2, 0);
    await audio.play();
  }

  const note = (text, kind = "") => notes.append(el(`p.note${kind}`, {}, text));

  function take({ duration, channels, segment, details, error, subtitles }) {
    if (channels) {
      about = { duration, channels };
      say(state, t("Transcribing"));
      progress.removeAttribute("value");
    }
    if (details) {
      const place = [t("Channel {}", details.channel), details.time !== null && clock(1000 * details.time)];
      note(`${place.filter(Boolean).join(", ")}: ${worded(details.reason)}`);
    }
    if (error) note(worded(error.reason), ".bad");
    if (segment) {
      if (about.duration) progress.value = segment.end / about.duration;
      list.append(el("li", {}, el("button.line", { tabIndex: -1, onclick: act(() => play(segment.start)) },
        el("time", {}, clock(1000 * segment.start)),
        about.channels > 1 && el("span.where", {}, t("Channel {}", segment.channel)),
        el("span.text", {}, segment.text ? marked(segment.text, segment.words) : el("i", {}, t("not understood"))))));
    }
    if (subtitles && list.children.length) {
      const text = (label, kind, suffix) => button(label, () => save(new Blob([subtitles[kind]]), `${stem}.${suffix}`));
      fill(downloads, button("Play", () => play(0)), text("Subtitles (SRT)", "srt", "srt"), text("Subtitles (VTT)", "vtt", "vtt"), text("Text", "text", "txt"),
        button("Corrected audio", async () => save(await correctedAudio(), `${stem}-corrected.flac`)));
    }
    return Boolean(subtitles);
  }

  function run() {
    let [read, isWhole] = [0, false];
    const drain = () => {
      const end = upload.responseText.lastIndexOf("\n") + 1;
      if (upload.status !== 200 || end <= read) return;
      for (const line of upload.responseText.slice(read, end - 1).split("\n")) isWhole = take(JSON.parse(line));
      read = end;
    };
    const finish = (error) => {
      if (error) note(error.message, ".bad");
      say(state, t(notes.querySelector(".bad") ? "Failed" : "Done"));
      progress.remove();
    };
    if (isRemoved) return;
    if (file.size > session.max_upload_mb * 2 ** 20) return finish(new Error(t("A recording may have up to {} MB.", session.max_upload_mb)));
    say(state, t("Uploading"));
    upload.upload.onprogress = ({ loaded, total }) => (progress.value = loaded / total);
    upload.onprogress = drain;
    upload.open("POST", "api/transcribe");
    upload.send(form);
    return new Promise((resolve) => (upload.onloadend = () => {
      resolve();
      drain();
      const isRefused = upload.getResponseHeader("content-type") === "application/json";
      finish(isRefused ? failure(JSON.parse(upload.responseText)) : !isWhole && unreachable());
    }));
  }

  const remove = button("Close", () => {
    isRemoved = true;
    upload.abort();
    if (audio) URL.revokeObjectURL(audio.src);
    node.remove();
  });
  const node = el("section.card.file", {}, el("header", {}, el("h2", {}, file.name), state, remove), progress, notes, downloads, list);
  return { node, run };
}

export function filesView() {
  const condition = select([["", t("Automatic")]]);
  const language = select([["", t("Automatic")], ["en", "English"], ["zh", "中文"]]);
  const cards = el("div", {});
  const lanes = Array(LANES).fill(Promise.resolve());
  let count = 0;

  function add(files) {
    for (const file of files) {
      const { node, run } = card(file, condition.value, language.value);
      cards.prepend(node);
      const lane = file.size > SMALL_BYTES ? 0 : count++ % LANES;
      lanes[lane] = lanes[lane].then(run);
    }
  }

  const chooser = el("input", { type: "file", multiple: true, hidden: true, onchange: () => (add([...chooser.files]), (chooser.value = "")) });
  const target = el("button.drop", { onclick: () => chooser.click() }, t("Drop a recording here, or choose one"), el("small", {}, t("Up to {} MB. Nothing is kept on the server.", session.max_upload_mb)));
  // Anywhere on the page, or the browser would leave the console to show the file.
  addEventListener("dragover", (event) => event.preventDefault());
  addEventListener("drop", (event) => {
    event.preventDefault();
    if (event.dataTransfer.files.length) location.hash = "files";
    add([...event.dataTransfer.files]);
  });

  async function shown() {
    const { value } = condition;
    fill(condition, condition.firstChild, (await conditionNames()).map((name) => el("option", { value: name, selected: name === value }, name)));
  }

  return { node: el("div.page", {}, el("div.bar", {}, field("Condition", condition), field("Language", language)), target, chooser, cards), shown };
}
